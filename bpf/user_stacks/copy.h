/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Copying the part of a user stack that the hooks have no rules for. */
#pragma once

#include "bpf/user_stacks/mappings.h"

/*
 * Small, since it passes through the BPF stack: before 6.4, hardened usercopy takes a lock to check
 * any other vmalloc address. Aligned, so that it lies within one page.
 */
#define COPY_CHUNK 64

ARRAY_MAP(stack_copies, struct user_copy);
ARRAY_MAP(user_unwinders, struct user_unwinder);

/* Returns the index of a copy that is now being filled, or -1. */
__noinline int claim_copy(void)
{
	for (int i = 0; i < NR_STACK_COPIES && settings.user.nr_frames; i++) {
		struct user_copy *copy = array_at(&stack_copies, i);

		if (copy && !READ_ONCE(copy->state) &&
		    !__sync_val_compare_and_swap(&copy->state, COPY_FREE, COPY_FILLING))
			return i;
	}
	return -1;
}

/* A page that was never touched reads as zeroes. */
static long copy_chunk(__u32 i, const __u32 *index)
{
	struct user_copy *copy = array_at(&stack_copies, *index);
	__u64 offset = (__u64)i * COPY_CHUNK % STACK_COPY_SIZE, chunk[COPY_CHUNK / sizeof(__u64)];

	if (!copy)
		return 1;
	bpf_probe_read_user(chunk, COPY_CHUNK, (void *)(copy->base + offset));
	__builtin_memcpy((char *)copy->words + offset, chunk, COPY_CHUNK);
	return 0;
}

/* If @address is code, makes sure that the copy has its mapping. */
__noinline int note_mapping(struct user_unwinder *unwinder, __u64 address)
{
	struct user_copy *copy = unwinder ? array_at(&stack_copies, unwinder->copy) : NULL;

	if (!settings.user.nr_frames || !unwinder || !copy ||
	    copy->nr_mappings >= MAX_COPY_MAPPINGS)
		return 0;
	for (int i = 0; i < NR_DATA_RANGES; i++)
		if (address - unwinder->data[i].start <
		    unwinder->data[i].end - unwinder->data[i].start)
			return 0;
	for (__u32 i = 0; i < MAX_COPY_MAPPINGS && i < copy->nr_mappings; i++)
		if (address - copy->mappings[i].start <
		    copy->mappings[i].end - copy->mappings[i].start)
			return 0;
	if (!find_mapping(&unwinder->mapping, unwinder->mm, address))
		copy->mappings[copy->nr_mappings++ % MAX_COPY_MAPPINGS] = unwinder->mapping;
	else if (unwinder->mapping.end)
		unwinder->data[unwinder->nr_data++ % NR_DATA_RANGES] =
			(struct address_range){ unwinder->mapping.start, unwinder->mapping.end };
	return 0;
}

struct copy_scan {
	__u32 unwinder, copy;
	__u64 lowest_code;
};

static long scan_word(__u32 i, const struct copy_scan *scan)
{
	const struct user_copy *copy = array_at(&stack_copies, scan->copy);
	__u64 word = copy ? copy->words[i % (STACK_COPY_SIZE / sizeof(__u64))] : 0;

#ifdef __TARGET_ARCH_arm64
	word &= USER_ADDRESS_MASK;
#endif
	if (word >= scan->lowest_code && word <= USER_ADDRESS_MASK)
		note_mapping(array_at(&user_unwinders, scan->unwinder), word - 1);
	return 0;
}

/* Fills in and publishes the copy that unwinder @index has claimed, for the entry @stack. */
__noinline int fill_copy(__u32 index, __u32 stack)
{
	struct user_unwinder *unwinder = array_at(&user_unwinders, index);
	struct user_copy *copy = unwinder ? array_at(&stack_copies, unwinder->copy) : NULL;
	struct copy_scan scan = { .unwinder = index };
	__u64 size;

	if (!settings.user.nr_frames || !unwinder || !copy)
		return 0;
	scan.copy = unwinder->copy;
	scan.lowest_code = peek(unwinder->mm + settings.user.mm_start_code);
	copy->regs = unwinder->regs;
	if (copy->regs.fp_slot)
		copy->regs.fp = peek_user(copy->regs.fp_slot, sizeof(__u64));
	copy->regs.fp_slot = 0;
	copy->stack = stack;
	copy->pid = task_local_pid(bpf_get_current_task_btf());
	copy->base = (copy->regs.sp ?: copy->regs.fp) & ~(COPY_CHUNK - 1ULL);
	copy->mappings[0] = unwinder->mapping;
	copy->nr_mappings = 1;

	find_mapping(&unwinder->mapping, unwinder->mm, copy->base);
	for (int i = 0; i < NR_DATA_RANGES; i++)
		unwinder->data[i] =
			(struct address_range){ unwinder->mapping.start, unwinder->mapping.end };
	size = unwinder->mapping.end - copy->base;
	copy->size = size < STACK_COPY_SIZE ? size : STACK_COPY_SIZE;
	bpf_loop(copy->size / COPY_CHUNK, copy_chunk, &scan.copy, 0);
	if (copy->regs.lr)
		note_mapping(unwinder, (copy->regs.lr & USER_ADDRESS_MASK) - 1);
	bpf_loop(copy->size / sizeof(__u64), scan_word, &scan, 0);
	/* Pairs with the acquire in user/capture/user_stacks/user_stacks.c. */
	store_release(&copy->state, COPY_READY);
	return 0;
}
