/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Writing to the ring buffers of bpf/abi/holder_events.h. */
#pragma once

#include "bpf/abi/holder_events.h"
#include "bpf/common/throttle.h"

ARRAY_MAP(holder_rings, struct holder_ring);
ARRAY_MAP(holder_events, struct holder_event);

struct ring_pause ring_pause;

static __always_inline struct holder_ring *this_ring(void)
{
	return array_at(&holder_rings, bpf_get_smp_processor_id());
}

/* Fails if a writer that was preempted a lap ago still has the slot. */
static __always_inline struct holder_event *take_slot(struct holder_ring *ring, __u32 cpu)
{
	__u64 position = __sync_fetch_and_add(&ring->head, 1);
	__u32 size = settings.holders.nr_entries;
	struct holder_event *event = array_at(&holder_events, cpu * size + (position & (size - 1)));

	if (!event || __sync_val_compare_and_swap(&event->kind, HOLDER_NONE, HOLDER_RESERVED))
		return NULL;
	event->position = position;
	return event;
}

/* A slot for ring_commit() to publish, or NULL if there is no room. */
static __always_inline struct holder_event *ring_reserve(__u32 locker, __u64 time)
{
	__u32 cpu = bpf_get_smp_processor_id(), size = settings.holders.nr_entries;
	struct holder_ring *ring = array_at(&holder_rings, cpu);
	struct holder_event *event = NULL;

	if (!ring)
		return NULL;
	if (likely(READ_ONCE(ring->head) - READ_ONCE(ring->tail) < size - RING_SLACK &&
		   !READ_ONCE(ring_pause.since)))
		event = take_slot(ring, cpu) ?: take_slot(ring, cpu);
	if (unlikely(!event)) {
		if (!READ_ONCE(ring_pause.since))
			__sync_val_compare_and_swap(&ring_pause.since, 0, time);
		__sync_fetch_and_add(&ring->dropped, 1);
		return NULL;
	}
	count_event();
	event->locker = locker;
	event->time = time;
	event->flags = 0;
	return event;
}

/*
 * Pairs with the acquire in is_committed(), in user/sources/holders/ring.c. The reader frees the
 * slot and advances @tail, with a release each. It skips a slot whose writer is preempted, and
 * reads it later.
 */
static __always_inline void ring_commit(struct holder_event *event, enum holder_event_kind kind)
{
	store_release(&event->kind, kind);
}
