/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Adding a path that the unwinder has just returned to the stack cache. */
#pragma once

#include "bpf/stacks/cache.h"

#define CHUNK_SIZE (CHUNK_WORDS * WORD)

/* The maximum distance from the context to the first return address, in words. */
#define ANCHOR_REACH 32
/* The end of an interrupt stack is unknown, so only locking functions' small frames are learned there. */
#define LOCKING_FRAME_REACH 128

/* Searching the stack is expensive, so each miss learns a few frames and only hot paths finish. */
#define SEARCHES_PER_MISS 2
/* How many searches with too many matches it takes, on average, to give up on a frame. */
#define SEARCHES_BEFORE_DISTRUST 16384

/* The slots from @low to @high that hold @value. */
struct search {
	__u64 base, value;
	__u32 low, high;
	__u32 nr, slots;
};

static __always_inline void search_note(struct search *search, __u32 slot)
{
	if (search->nr++ < NODE_SLOTS)
		search->slots |= slot << (search->nr - 1) * SLOT_BITS;
}

__noinline int search_match(struct search *search, __u64 address)
{
	__u64 slot = search ? (address - search->base) / WORD : 0;

	if (search && slot >= search->low && slot <= search->high)
		search_note(search, slot);
	return 0;
}

/* A chunk is aligned, so it is either entirely inside the stack or entirely outside it. */
__noinline int search_chunk(struct search *search, struct unwinding *unwinding, __u64 start)
{
	if (!search || !unwinding ||
	    bpf_probe_read_kernel(unwinding->chunk, CHUNK_SIZE, (void *)start))
		return false;
	for (__u32 i = 0; i < CHUNK_WORDS; i++)
		if (unwinding->chunk[i] == search->value)
			search_match(search, start + i * WORD);
	return true;
}

__noinline int search_stack(struct search *search, struct unwinding *unwinding)
{
	__u64 start;

	if (!search)
		return 0;
	start = (search->base + search->low * WORD) & ~(CHUNK_SIZE - 1);
	for (int i = 0; i <= SLOT_MASK / CHUNK_WORDS + 1; i++, start += CHUNK_SIZE)
		if (start > search->base + search->high * WORD ||
		    !search_chunk(search, unwinding, start))
			break;
	return 0;
}

/* Finds the first return address and adds its position to the anchors. Fails if ambiguous. */
static __always_inline bool learn_anchor(struct stack_view *view, struct unwinding *unwinding,
					 __u64 value)
{
	struct search search = {
		.base = view->context, .value = value, .low = 1, .high = ANCHOR_REACH
	};
	__u32 known = READ_ONCE(*anchors_of(view)), low = known & 0xff, high = known >> 8;

	search_stack(&search, unwinding);
	if (search.nr != 1)
		return false;
	if (!known || search.slots < low)
		low = search.slots;
	if (search.slots > high)
		high = search.slots;
	if (high - low >= ANCHOR_SPREAD)
		return false;
	WRITE_IF_CHANGED(*anchors_of(view), high << 8 | low);
	view->anchor = view->context + search.slots * WORD;
	return true;
}

/*
 * Builds a node from every slot between @low and the stack's end that holds @value. One of them is
 * the true slot.
 */
__noinline int node_search(const struct stack_view *view, struct unwinding *unwinding, __u32 low,
			   __u64 value)
{
	struct search search = { .value = value, .low = low, .high = low + LOCKING_FRAME_REACH };

	if (!view)
		return NODE_DISTRUST;
	search.base = view->anchor;
	if (view->in_task) {
		__u64 depth = (view->outermost - view->anchor) / WORD;

		if (depth >= SLOT_OUTERMOST)
			return 0;
		search.high = depth;
	}
	search_stack(&search, unwinding);
	/*
	 * The syscall entry's frame size is randomized, but the next frame is always the outermost.
	 */
	if (view->in_task && peek(view->outermost) == value)
		search_note(&search, SLOT_OUTERMOST);
	if (search.nr <= NODE_SLOTS)
		return search.nr ? search.slots : NODE_DISTRUST;
	/*
	 * Too many matches mean recursion, or stale copies. Earlier system calls leave stale copies
	 * in the random gap at the top of the stack, and their number changes from call to call.
	 */
	return bpf_get_prandom_u32() % SEARCHES_BEFORE_DISTRUST ? 0 : NODE_DISTRUST;
}

/* Drops the slots that do not hold @value. If none is left, the frame's size is not fixed. */
__noinline int node_refine(const struct stack_view *view, __u32 node, __u64 value)
{
	struct search kept = {};

	for (int i = 0; view && i < NODE_SLOTS; i++, node >>= SLOT_BITS)
		if ((node & SLOT_MASK) &&
		    peek(slot_address(view, view->anchor, node & SLOT_MASK)) == value)
			search_note(&kept, node & SLOT_MASK);
	return kept.slots ?: NODE_DISTRUST;
}

/* Learns the step from view->hash to frame @i. Returns whether to continue. */
__noinline int learn_step(struct stack_view *view, struct unwinding *unwinding, __u32 i)
{
	__u32 known, node;
	__u64 value;

	if (!view || !unwinding)
		return false;
	/* After an entry frame comes the interrupted function, at a variable distance. */
	if (returns_into(&control.entry_text, frame_at(unwinding, i - 1)))
		return false;
	if (!view->in_task && i > unwinding->caller)
		return false;

	value = frame_at(unwinding, i);
	known = node_get(view->hash);
	if (known & SLOTS_MASK)
		node = node_refine(view, known, value);
	else if (!known && view->searches++ < SEARCHES_PER_MISS)
		node = node_search(view, unwinding, view->low_slot + 1, value);
	else
		return false;
	if (node != known)
		node_put(view->hash, node);

	view->hash = hash_mix(view->hash, value);
	view->low_slot = node & SLOT_MASK;
	return node & SLOTS_MASK;
}

/* These tracers replace return addresses on the stack. Only the unwinder finds the originals. */
static __always_inline bool returns_are_hijacked(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return (kernel_has(struct task_struct, ret_stack) && task->ret_stack &&
		task->curr_ret_depth >= 0) ||
	       (kernel_has(struct task_struct, rethooks) && task->rethooks.first) ||
	       (kernel_has(struct task_struct, kretprobe_instances) &&
		task->kretprobe_instances.first);
}

__noinline int cache_learn(struct stack_view *view, struct unwinding *unwinding)
{
	if (!view || !unwinding || !unwinding->first || returns_are_hijacked() ||
	    !learn_anchor(view, unwinding, frame_at(unwinding, unwinding->first)))
		return 0;

	view->hash = hash_mix(STACK_SEED, frame_at(unwinding, unwinding->first));
	view->low_slot = view->searches = 0;
	for (__u32 i = 1; i < settings.frames_most && unwinding->first + i < unwinding->end; i++)
		if (!learn_step(view, unwinding, unwinding->first + i))
			return 0;
	if (unwinding->is_enough && !node_get(view->hash))
		node_put(view->hash, NODE_COMPLETE);
	return 0;
}
