/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Copying the part of a user stack that the hooks have no rules for. */
#pragma once

#include "bpf/abi/futexes.h"
#include "bpf/user_stacks/managed.h"

/*
 * A chunk is aligned, so that it lies within one page. Before 6.4, hardened usercopy takes a lock to
 * check any vmalloc address but the stack's. So for old kernels, chunks pass through the BPF stack.
 */
#ifdef HAVE_GET_KMEM_CACHE
#define COPY_CHUNK 256
#else
#define COPY_CHUNK 64
#endif

ARRAY_MAP(stack_copies, struct user_copy);
ARRAY_MAP(user_unwinders, struct user_unwinder);

/* Timed sleeps are many and nearly all idle, so they may take only the first few copies. */
#define COPIES_FOR_SLEEPS 16

/* Returns the index of a copy that is now being filled, or -1. */
__noinline int claim_copy(__u32 signature)
{
	int nr = (signature & (CALL_SLEEP | AFTER_REFUSAL)) == CALL_SLEEP ? COPIES_FOR_SLEEPS :
									    NR_STACK_COPIES;

	for (int i = 0; i < nr && settings.user.nr_frames; i++) {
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
	__u64 offset = (__u64)i * COPY_CHUNK % STACK_COPY_SIZE;

	if (!copy)
		return 1;
#ifdef HAVE_GET_KMEM_CACHE
	bpf_probe_read_user((char *)copy->words + offset, COPY_CHUNK,
			    (void *)(copy->base + offset));
#else
	__u64 chunk[COPY_CHUNK / sizeof(__u64)];

	bpf_probe_read_user(chunk, COPY_CHUNK, (void *)(copy->base + offset));
	__builtin_memcpy((char *)copy->words + offset, chunk, COPY_CHUNK);
#endif
	return 0;
}

/* If @address is code, makes sure that the copy has its mapping. */
static __always_inline void note_mapping(struct user_unwinder *unwinder, struct user_copy *copy,
					 __u64 address)
{
	for (int i = 0; i < NR_DATA_RANGES; i++)
		if (address - unwinder->data[i].start <
		    unwinder->data[i].end - unwinder->data[i].start)
			return;
	for (__u32 i = 0; i < MAX_COPY_MAPPINGS && i < copy->nr_mappings; i++)
		if (address - copy->mappings[i].start <
		    copy->mappings[i].end - copy->mappings[i].start)
			return;
	if (!find_mapping(&unwinder->mapping, unwinder->task, address))
		copy->mappings[copy->nr_mappings++ % MAX_COPY_MAPPINGS] = unwinder->mapping;
	else if (unwinder->mapping.end)
		unwinder->data[unwinder->nr_data++ % NR_DATA_RANGES] =
			(struct address_range){ unwinder->mapping.start, unwinder->mapping.end };
}

/* Word 0 is the link register, and the copy's words follow. */
static long scan_word(__u32 i, const __u32 *index)
{
	struct user_unwinder *unwinder = array_at(&user_unwinders, *index);
	struct user_copy *copy = unwinder ? array_at(&stack_copies, unwinder->copy) : NULL;
	__u64 word;

	if (!unwinder || !copy || copy->nr_mappings >= MAX_COPY_MAPPINGS)
		return 1;
	word = i ? copy->words[(i - 1) % (STACK_COPY_SIZE / sizeof(__u64))] : copy->regs.lr;
#ifdef __TARGET_ARCH_arm64
	word &= USER_ADDRESS_MASK;
#endif
	if (word >= unwinder->lowest_code && word <= USER_ADDRESS_MASK)
		note_mapping(unwinder, copy, word - 1);
	return 0;
}

__noinline int describe_copied_task(struct user_copy *copy, __u64 task)
{
	__u64 leader = peek_field(task, struct task_struct, group_leader);

	if (!settings.user.nr_frames || !copy)
		return 0;
	copy->pid = task_local_pid((struct task_struct *)task);
	copy->thread_pointer = thread_pointer(task);
	copy->switches = peek_field(task, struct task_struct, nvcsw);
	copy->process.hash = hash_user_file(leader, 0) | 1;
	copy->process.pid = task_local_pid((struct task_struct *)leader);
	copy->process.own_pid = own_pid_of(leader);
	copy->process.uid = uid_of(leader);
	return 0;
}

/* Fills in all but the copy's words and their mappings. Leaves the stack's mapping in @unwinder. */
static __always_inline void start_copy(struct user_unwinder *unwinder, struct user_copy *copy)
{
	__u64 size;

	unwinder->lowest_code = lowest_mapping(peek_field(unwinder->task, struct task_struct, mm));
	copy->regs = unwinder->regs;
	copy->entries = unwinder->entries;
	describe_copied_task(copy, unwinder->task);
	copy->base = (copy->regs.sp ?: copy->regs.fp.value) & ~(COPY_CHUNK - 1ULL);
	copy->mappings[0] = unwinder->mapping;
	copy->mappings[1] = unwinder->previous;
	copy->nr_mappings = unwinder->previous.file ? 2 : 1;
	find_mapping(&unwinder->mapping, unwinder->task, copy->base);
	for (int i = 0; i < NR_DATA_RANGES; i++)
		unwinder->data[i] =
			(struct address_range){ unwinder->mapping.start, unwinder->mapping.end };
	size = unwinder->mapping.end - copy->base;
	copy->size = size < STACK_COPY_SIZE ? size : STACK_COPY_SIZE;
}

/* @index is that of the unwinder. */
static __always_inline void publish_copy(struct user_copy *copy, __u32 index)
{
	bpf_loop(1 + copy->size / sizeof(__u64), scan_word, &index, 0);
	/*
	 * Pairs with the acquire in late_copies_drain(), in user/naming/late_copies.c. The
	 * release in drain_copy() there pairs with the compare-and-swap in claim_copy().
	 */
	store_release(&copy->state, COPY_READY);
	/* Pairs with the acquire in drain(), in user/sources/user_stacks/source.c. */
	__sync_fetch_and_add(&usage.nr_copies, 1);
}

static __always_inline void load_register(struct saved_register *saved)
{
	if (saved->slot)
		*saved = (struct saved_register){ .value = peek_user(saved->slot, sizeof(__u64)) };
}

/*
 * Fills in the copy that unwinder @index has claimed, for the current task's entry @stack. This and
 * its helpers are inlined: older kernels allow only eight nested calls, with 512 bytes of stack in
 * all.
 */
static __always_inline void fill_copy(struct user_unwinder *unwinder, __u32 index, __u32 stack)
{
	__u32 copy_index = unwinder->copy;
	struct user_copy *copy = array_at(&stack_copies, copy_index);

	if (!copy)
		return;
	load_register(&unwinder->regs.fp);
	load_register(&unwinder->regs.bx);
	start_copy(unwinder, copy);
	copy->stack = stack;
	copy->nr_unloads = count_own_unloads();
	bpf_loop(copy->size / COPY_CHUNK, copy_chunk, &copy_index, 0);
	publish_copy(copy, index);
}
