/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Writing to the journal of holder_event.h, and knowing which locks and tasks are worth an entry.
 */
#pragma once

#include "bpf/abi/holder_events.h"
#include "bpf/common/index.h"
#include "bpf/common/task.h"

ARRAY_MAP(holder_rings, struct holder_ring);
ARRAY_MAP(holder_events, struct holder_event);
ARRAY_MAP(waiter_counts, __u64); /* how many wait for the locks that hash there */
ARRAY_MAP(held_locks, struct held_locks_hint);

struct ring_pause ring_pause;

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
	event->locker = locker;
	event->time = time;
	return event;
}

/* Pairs with the acquire in is_committed() of user/capture/holders/ring.c. */
static __always_inline void ring_commit(struct holder_event *entry, enum holder_event_kind kind)
{
	store_release(&entry->kind, kind);
}

static __always_inline __u64 *waiter_count_of(__u64 lock)
{
	return array_at(&waiter_counts, hash_mix(0, lock) % NR_WAITER_COUNTS);
}

static __always_inline void count_waiter(__u64 lock, __s64 waiters)
{
	__u64 *count = waiter_count_of(lock);

	if (count)
		__sync_fetch_and_add(count, waiters);
}

/* Whether someone may be waiting for @lock. */
__noinline int has_waiters(__u64 lock)
{
	const __u64 *count = lock ? waiter_count_of(lock) : NULL;

	return count && READ_ONCE(*count);
}

static __always_inline struct held_locks_hint *held_by(__u32 tid)
{
	return array_at(&held_locks, tid % NR_HELD_SLOTS);
}

/* From now on, the task's changes of state are in the journal while @lock is waited for. */
__noinline int note_held(__u32 tid, __u64 lock)
{
	struct held_locks_hint *held = held_by(tid);

	if (!held)
		return 0;
	for (int i = 0; i < MAX_HELD_LOCKS; i++)
		if (held->locks[i] == lock)
			return 0;
	for (int i = 0; i < MAX_HELD_LOCKS; i++) {
		if (i == MAX_HELD_LOCKS - 1 || !has_waiters(held->locks[i])) {
			held->locks[i] = lock;
			break;
		}
	}
	return 0;
}

static __always_inline void forget_held(__u32 tid, __u64 lock)
{
	struct held_locks_hint *held = held_by(tid);

	for (int i = 0; held && i < MAX_HELD_LOCKS; i++)
		if (held->locks[i] == lock)
			held->locks[i] = 0;
}

static __always_inline __u64 mmap_lock_held(const struct held_locks_hint *held, __u32 tid)
{
	return held && held->mmap_holder == tid ? held->mmap_lock : 0;
}

/* Whether the task may hold a lock that is waited for. */
__noinline int is_holder(__u32 tid)
{
	const struct held_locks_hint *held = tid ? held_by(tid) : NULL;

	for (int i = 0; held && i < MAX_HELD_LOCKS; i++)
		if (held->locks[i] && has_waiters(held->locks[i]))
			return true;
	return mmap_lock_held(held, tid) && has_waiters(held->mmap_lock);
}

__noinline int emit_name(__u32 locker, __u64 task, __u64 cgroup, __u64 time, __u32 kind)
{
	struct holder_event *entry = ring_reserve(locker, time);

	if (!entry)
		return false;
	task_describe((struct task_struct *)task, &entry->name);
	entry->cgroup = cgroup_id(cgroup);
	ring_commit(entry, kind);
	return true;
}

/* Says who the actor is, unless the journal has that. @task may have just exited. */
__noinline int emit_names(__u32 locker, __u64 task, __u64 time)
{
	struct held_locks_hint *held = locker & LOCKER_IS_CPU ? NULL : held_by(locker);
	__u64 cgroup = settings.holders.cgroups ? task_cgroup(task) : 0, hash;

	if (!held)
		return 0;
	hash = hash_mix(hash_mix(locker, cgroup), peek_field(task, struct task_struct, start_time));
	hash = hash_mix(hash, peek_field(task, struct task_struct, comm));
	hash = hash_mix(hash, peek_field(task + sizeof(__u64), struct task_struct, comm));
	if (unlikely(held->described != hash) &&
	    emit_name(locker, task, cgroup, time, HOLDER_THREAD_NAME) &&
	    emit_name(locker, peek_field(task, struct task_struct, group_leader), 0, time,
		      HOLDER_PROCESS_NAME))
		held->described = hash;
	return 0;
}
