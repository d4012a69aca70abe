/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * An atomic instruction is slow even if it succeeds at once, and a sample lands on the next. The
 * registers then still have its result.
 */
#pragma once

#include "bpf/abi/spins.h"
#include "bpf/futexes/call.h"

enum atomic_outcome {
	NO_OUTCOME,
	HAS_FAILED,
	HAS_SUCCEEDED,
};

#ifdef __TARGET_ARCH_arm64

static __always_inline int find_atomic_outcome(__u64 ip)
{
	return NO_OUTCOME;
}

#else

#define LOCK_PREFIX	 0xf0
#define REX_R		 4
#define XCHG		 0x86
#define DEC		 0xff
#define CMPXCHG		 0xb00f
#define BTS		 0xba0f

/* TEST of two registers, or of %al with 1, and then JZ or JNZ. */
#define TEST_AND_JUMP	 0x74c084
#define TEST_AL_AND_JUMP 0x7401a8
#define TEST_SIZE	 2

/* In struct pt_regs. Each hexadecimal digit is the word of one register, from %r15 down to %rax. */
#define REGISTER_WORDS	 0x01236789ed405cbaULL
#define FLAGS_WORD	 18
#define CARRY_FLAG	 0x01
#define ZERO_FLAG	 0x40

/* Of the ModRM byte and the address that follows it. 0 if the operand is a register. */
static __always_inline __u32 address_size(__u16 code)
{
	__u32 mode = code >> 6 & 3, has_index = (code & 7) == 4;
	__u32 base = (has_index ? code >> 8 : code) & 7;

	if (mode == 3)
		return 0;
	if (mode == 2 || (!mode && base == 5))
		return 1 + has_index + 4;
	return 1 + has_index + mode;
}

/* Of the instruction that starts with @code, if it is atomic and has @size bytes. */
__noinline int outcome_of(__u64 code, __u32 size)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool is_locked = (__u8)code == LOCK_PREFIX;
	__u32 rex = 0, reg;
	__u8 old;

	code >>= 8 * is_locked;
	size -= is_locked;
	if ((code & 0xf0) == 0x40) {
		rex = code;
		code >>= 8;
		size--;
	}
	if (is_locked && (__u16)code == BTS && size == 3 + address_size(code >> 16))
		return syscall_word(task, FLAGS_WORD) & CARRY_FLAG ? HAS_FAILED : HAS_SUCCEEDED;
	if (is_locked && (code & 0xfeff) == CMPXCHG && size == 2 + address_size(code >> 16))
		return syscall_word(task, FLAGS_WORD) & ZERO_FLAG ? HAS_SUCCEEDED : HAS_FAILED;
	if (size < 2 || size != 1 + address_size(code >> 8))
		return NO_OUTCOME;
	/* glibc's spinlock counts down to 0. So do reference counts, which cannot fail. */
	if (is_locked && (__u8)code == DEC)
		return syscall_word(task, FLAGS_WORD) & ZERO_FLAG ? HAS_SUCCEEDED : NO_OUTCOME;
	if ((code & 0xfe) != XCHG)
		return NO_OUTCOME;
	reg = (code >> 11 & 7) | (rex & REX_R ? 8 : 0);
	old = syscall_word(task, REGISTER_WORDS >> 4 * reg & 15);
	if (old > 1)
		return NO_OUTCOME;
	return old ? HAS_FAILED : HAS_SUCCEEDED;
}

struct outcome_search {
	__u64 ip;
	int outcome;
};

static long try_atomic_size(__u32 i, struct outcome_search *search)
{
	__u32 size = MAX_ATOMIC_SIZE - i;

	search->outcome = outcome_of(peek_user(search->ip - size, sizeof(__u64)), size);
	return search->outcome != NO_OUTCOME;
}

/*
 * Of the instruction that ends at @ip, or at a TEST between it and a jump there. Operands can look
 * like one, so user space checks the code.
 */
__noinline int find_atomic_outcome(__u64 ip)
{
	__u32 code = peek_user(ip - TEST_SIZE, sizeof(code));
	struct outcome_search search = { .ip = ip };

	if ((code & 0xfec0fe) == TEST_AND_JUMP || (code & 0xfeffff) == TEST_AL_AND_JUMP)
		search.ip -= TEST_SIZE;
	bpf_loop(MAX_ATOMIC_SIZE - 1, try_atomic_size, &search, 0);
	return search.outcome;
}

#endif
