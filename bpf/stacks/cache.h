/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Reading a known call path directly from the stack. docs/stack-cache.md explains why this is
 * correct.
 *
 * A function's frame has a fixed size at each of its call sites, so the return addresses read so
 * far determine the stack slot of the next one. The cache is a tree of such prefixes, stored in a
 * hash table by the prefix's hash. A node holds the candidate slots for the next return address.
 * They are learned from the unwinder and always include the true slot, so if they all hold the same
 * value, that is the next frame.
 */
#pragma once

#include "bpf/common/memory.h"
#include "bpf/stacks/store.h"

/*
 * A node is one word, so it cannot be torn: a tag in the upper half, and up to three slots, lowest
 * first. A slot is an offset in words from the anchor, which is the location of the first return
 * address. A node with no slots ends the walk.
 */
#define NODE_TAG_SHIFT 32
#define NODE_SLOTS     3
#define SLOT_BITS      10
#define SLOT_MASK      ((1 << SLOT_BITS) - 1)
#define SLOTS_MASK     ((1 << NODE_SLOTS * SLOT_BITS) - 1)
#define SLOT_OUTERMOST SLOT_MASK  /* just below the task's user pt_regs */
#define NODE_COMPLETE  (1U << 30) /* the prefix has all the frames that are wanted */
#define NODE_DISTRUST  (1U << 31) /* only the unwinder can continue from here */

/* The dispatcher may realign its frame, so the anchor has a few possible positions. */
#define ANCHOR_SPREAD 4

#define WORD sizeof(__u64)

struct stack_cache stack_cache;

static __always_inline __u32 *anchors_of(const struct stack_view *view)
{
	return &stack_cache.anchors[view->dispatcher % NR_DISPATCHERS];
}

static __always_inline __u64 node_tag(__u64 hash)
{
	return (__u32)(hash >> NODE_TAG_SHIFT) ^ READ_ONCE(stack_cache.generation);
}

/* A node is in one of two adjacent words. Returns its lower half, or 0. */
static __always_inline __u32 node_get(__u64 hash)
{
	__u64 tag = node_tag(hash), word = READ_ONCE(stack_cache.nodes[hash % NR_NODES]);

	if (likely(word >> NODE_TAG_SHIFT == tag))
		return word;
	word = READ_ONCE(stack_cache.nodes[(hash ^ 1) % NR_NODES]);
	return word >> NODE_TAG_SHIFT == tag ? word : 0;
}

/* Each node is valid by itself, so a race between CPUs can only lose a cached node. */
__noinline int node_put(__u64 hash, __u32 node)
{
	__u64 *first = &stack_cache.nodes[hash % NR_NODES];
	__u64 *second = &stack_cache.nodes[(hash ^ 1) % NR_NODES];
	__u64 tag = node_tag(hash), word = tag << NODE_TAG_SHIFT | node;

	if (!*first || *first >> NODE_TAG_SHIFT == tag)
		WRITE_IF_CHANGED(*first, word);
	else if (!*second || *second >> NODE_TAG_SHIFT == tag)
		WRITE_IF_CHANGED(*second, word);
	else
		WRITE_ONCE(*(*first & NODE_DISTRUST || bpf_get_prandom_u32() & 1 ? second : first),
			   word);
	return 0;
}

static __always_inline __u64 slot_address(const struct stack_view *view, __u64 anchor, __u32 slot)
{
	return slot == SLOT_OUTERMOST ? view->outermost : anchor + slot * WORD;
}

/* Whether the node's slots beyond the first all hold @value. */
__noinline int others_agree(const struct stack_view *view, __u64 anchor, __u32 node, __u64 value)
{
	__u32 second = node >> SLOT_BITS & SLOT_MASK, third = node >> 2 * SLOT_BITS & SLOT_MASK;

	return view && peek(slot_address(view, anchor, second)) == value &&
	       (!third || peek(slot_address(view, anchor, third)) == value);
}

/* Returns the stack's id, or NO_STACK if the cache does not know the path for certain. */
__noinline int cache_walk(struct stack_view *view)
{
	__u32 anchors = view ? READ_ONCE(*anchors_of(view)) : 0, node = 0;
	__u64 anchor, hash = 0;

	if (!view || !anchors)
		return NO_STACK;
	/*
	 * Search upwards: below the true anchor are registers that the dispatcher has just pushed,
	 * never stale return addresses.
	 */
	anchor = view->context + (anchors & 0xff) * WORD;
	for (int i = 0; i < ANCHOR_SPREAD; i++, anchor += WORD) {
		hash = hash_mix(STACK_SEED, peek(anchor));
		node = node_get(hash);
		if (node || anchor >= view->context + (anchors >> 8) * WORD)
			break;
	}

	for (__u32 i = 0; i < settings.frames_most && (node & SLOTS_MASK); i++) {
		__u64 address = slot_address(view, anchor, node & SLOT_MASK), value = peek(address);

		if (unlikely(node & SLOTS_MASK & ~SLOT_MASK) &&
		    !others_agree(view, anchor, node, value))
			return NO_STACK;
		view->last_step = hash;
		hash = hash_mix(hash, value);
		node = address == view->outermost ? NODE_COMPLETE : node_get(hash);
	}
	view->hash = hash;
	/* Tags are short and can collide. Finding the stored stack confirms the whole hash. */
	return node == NODE_COMPLETE ? stack_find(hash) : NO_STACK;
}
