/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Recognising a user stack that was unwound a moment ago. See struct stack_memo. */
#pragma once

#include "bpf/user_stacks/read.h"

/* Code can be replaced at the same addresses, so a memo expires after 2^N jiffies. */
#define MEMO_JIFFIES_SHIFT 6

#define MEMO_REACH (MEMO_WORD_MOVES * sizeof(__u64))

ARRAY_MAP(stack_memos, struct stack_memo);

/* The same for a process's threads and its forked workers, until one of them maps more code. */
static __always_inline __u64 hash_code_layout(__u64 mm)
{
	__u64 hash = hash_mix(peek_field(mm, struct mm_struct, exe_file),
			      peek_field(mm, struct mm_struct, mmap_base));

	return hash_mix(hash, peek_field(mm, struct mm_struct, exec_vm));
}

/* Call it once @unwinder has the task's registers. */
static __always_inline void set_memo_key(struct user_unwinder *unwinder, __u64 mm)
{
	const struct user_regs *regs = &unwinder->regs;
	__u64 hash = hash_mix(hash_code_layout(mm), regs->pc);

	if (HAS_LINK_REGISTER)
		hash = hash_mix(hash, regs->lr);
	unwinder->key = hash_mix(hash, regs->sp % MIN_PAGE_SIZE);
	unwinder->first_sp = regs->sp;
	unwinder->first_fp = regs->fp.value;
}

/* Different memos expire at different times. */
static __always_inline __u32 memo_tag(__u64 key)
{
	return (key >> 32) + ((bpf_jiffies64() + (__u8)key) >> MEMO_JIFFIES_SHIFT);
}

/* A memo is in one of two places, by the lowest bit of @way. */
static __always_inline struct stack_memo *memo_at(__u64 key, __u32 way)
{
	return array_at(&stack_memos, (key >> 16 ^ (way & 1)) % NR_STACK_MEMOS);
}

static __always_inline __u64 add_to_checksum(__u64 checksum, __u64 value, __u32 offset, __u64 sp)
{
	return hash_mix(checksum, value - sp * (offset / MEMO_WORD_MOVES));
}

static __always_inline __u64 finish_checksum(__u64 checksum, const struct user_unwinder *unwinder,
					     const struct stack_memo *memo, __u64 hash)
{
	if (memo->used_first_fp)
		checksum = hash_mix(checksum, unwinder->first_fp - unwinder->first_sp);
	if (memo->is_private)
		checksum = hash_mix(checksum, bpf_get_current_pid_tgid() >> 32);
	return hash_mix(checksum, hash);
}

/* If the current task's stack is the one that @memo is of, sets the unwinder's hash to its. */
__noinline int memo_matches(struct user_unwinder *unwinder, const struct stack_memo *memo)
{
	__u64 checksum;

	if (!settings.user.nr_frames || !unwinder || !memo)
		return false;
	checksum = unwinder->key;
	start_reading(unwinder, unwinder->first_sp + (memo->last_offset + 1) * sizeof(__u64));
	for (__u32 i = 0; i < MAX_MEMO_WORDS && i < memo->nr_words; i++) {
		__u32 offset = memo->offsets[i];
		__u64 value = user_stack_word(
			unwinder, unwinder->first_sp + offset % MEMO_WORD_MOVES * sizeof(__u64));

		checksum = add_to_checksum(checksum, value, offset, unwinder->first_sp);
	}
	unwinder->hash = READ_ONCE(memo->hash);
	return finish_checksum(checksum, unwinder, memo, unwinder->hash) == memo->checksum;
}

static __always_inline bool find_memo(struct user_unwinder *unwinder)
{
	__u32 tag = memo_tag(unwinder->key);

	for (__u32 way = 0; way < 2; way++) {
		const struct stack_memo *memo = memo_at(unwinder->key, way);

		if (memo && memo->tag == tag && memo_matches(unwinder, memo))
			return true;
	}
	return false;
}

static __always_inline void start_memo(struct user_unwinder *unwinder)
{
	unwinder->fits_memo = true;
	unwinder->memo.checksum = unwinder->key;
	unwinder->memo.nr_words = 0;
	unwinder->memo.used_first_fp = unwinder->memo.is_private = false;
}

/* The unwinder has read @value at @address. */
static __always_inline void add_to_memo(struct user_unwinder *unwinder, __u64 address, __u64 value)
{
	struct stack_memo *memo = &unwinder->memo;
	__u64 offset = address - unwinder->first_sp, index = memo->nr_words;

	barrier_var(index);
	if (offset >= MEMO_REACH || offset % sizeof(__u64) || index >= MAX_MEMO_WORDS) {
		unwinder->fits_memo = false;
		return;
	}
	offset /= sizeof(__u64);
	memo->last_offset = offset;
	if (value - unwinder->first_sp < MEMO_REACH)
		offset |= MEMO_WORD_MOVES;
	memo->offsets[index] = offset;
	memo->nr_words++;
	memo->checksum = add_to_checksum(memo->checksum, value, offset, unwinder->first_sp);
}

__noinline int store_memo(struct user_unwinder *unwinder)
{
	struct stack_memo *memo, *place;

	if (!settings.user.nr_frames || !unwinder || !unwinder->fits_memo)
		return 0;
	memo = &unwinder->memo;
	memo->tag = memo_tag(unwinder->key);
	memo->hash = unwinder->hash;
	memo->checksum = finish_checksum(memo->checksum, unwinder, memo, memo->hash);
	place = memo_at(unwinder->key, bpf_get_prandom_u32());
	if (place)
		bpf_probe_read_kernel(place, sizeof(*place), memo);
	return 0;
}
