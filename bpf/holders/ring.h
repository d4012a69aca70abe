/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Writing to the journal of journal_entry.h, and knowing which locks and tasks are worth an entry.
 */
#pragma once

#include "bpf/common/index.h"
#include "bpf/abi/holder_events.h"
#include "bpf/common/task.h"

ARRAY_MAP(journal_rings, struct journal_ring);
ARRAY_MAP(journal, struct journal_entry);
ARRAY_MAP(watches, __u64); /* how many wait for the locks that hash there */
ARRAY_MAP(marks, struct mark);

struct journal_pause journal_pause;

/* An empty entry, for journal_commit() to publish. NULL if there is no room. */
static __always_inline struct journal_entry *journal_reserve(__u32 actor, __u64 time)
{
	__u32 cpu = bpf_get_smp_processor_id(), size = settings.holders.nr_entries;
	struct journal_ring *ring = array_at(&journal_rings, cpu);
	struct journal_entry *entry;

	if (!ring)
		return NULL;
	if (unlikely(READ_ONCE(ring->head) - READ_ONCE(ring->tail) >= size - JOURNAL_SLACK))
		__sync_val_compare_and_swap(&journal_pause.since, 0, time);
	if (unlikely(READ_ONCE(journal_pause.since))) {
		__sync_fetch_and_add(&ring->dropped, 1);
		return NULL;
	}
	entry = array_at(&journal,
			 cpu * size + (__sync_fetch_and_add(&ring->head, 1) & (size - 1)));
	if (entry) {
		entry->actor = actor;
		entry->time = time;
	}
	return entry;
}

static __always_inline void journal_commit(struct journal_entry *entry, enum entry_kind kind)
{
	store_release(&entry->kind, kind);
}

static __always_inline __u64 *watch_of(__u64 lock)
{
	return array_at(&watches, hash_mix(0, lock) % NR_WATCHES);
}

static __always_inline void watch_add(__u64 lock, __s64 waiters)
{
	__u64 *watch = watch_of(lock);

	if (watch)
		__sync_fetch_and_add(watch, waiters);
}

/* Whether someone may be waiting for @lock. */
__noinline int is_watched(__u64 lock)
{
	const __u64 *watch = lock ? watch_of(lock) : NULL;

	return watch && READ_ONCE(*watch);
}

static __always_inline struct mark *mark_of(__u32 tid)
{
	return array_at(&marks, tid % NR_MARKS);
}

/* From now on, the task's changes of state are in the journal while @lock is waited for. */
__noinline int mark_holder(__u32 tid, __u64 lock)
{
	struct mark *mark = mark_of(tid);

	if (!mark)
		return 0;
	for (int i = 0; i < MARKED_LOCKS; i++)
		if (mark->locks[i] == lock)
			return 0;
	for (int i = 0; i < MARKED_LOCKS; i++) {
		if (i == MARKED_LOCKS - 1 || !is_watched(mark->locks[i])) {
			mark->locks[i] = lock;
			break;
		}
	}
	return 0;
}

static __always_inline void unmark_holder(__u32 tid, __u64 lock)
{
	struct mark *mark = mark_of(tid);

	for (int i = 0; mark && i < MARKED_LOCKS; i++)
		if (mark->locks[i] == lock)
			mark->locks[i] = 0;
}

static __always_inline __u64 mmap_lock_held(const struct mark *mark, __u32 tid)
{
	return mark && mark->mmap_holder == tid ? mark->mmap_lock : 0;
}

/* Whether the task may hold a lock that is waited for. */
__noinline int is_holder(__u32 tid)
{
	const struct mark *mark = tid ? mark_of(tid) : NULL;

	for (int i = 0; mark && i < MARKED_LOCKS; i++)
		if (mark->locks[i] && is_watched(mark->locks[i]))
			return true;
	return mmap_lock_held(mark, tid) && is_watched(mark->mmap_lock);
}

__noinline int journal_name(__u32 actor, __u64 task, __u64 cgroup, __u64 time, __u32 kind)
{
	struct journal_entry *entry = journal_reserve(actor, time);

	if (!entry)
		return false;
	task_describe((struct task_struct *)task, &entry->name);
	entry->cgroup = cgroup_id(cgroup);
	journal_commit(entry, kind);
	return true;
}

/* Says who the actor is, unless the journal has that. @task may have just exited. */
__noinline int journal_describe(__u32 actor, __u64 task, __u64 time)
{
	struct mark *mark = actor & ACTOR_ON_CPU ? NULL : mark_of(actor);
	__u64 cgroup = settings.holders.cgroups ? task_cgroup(task) : 0, hash;

	if (!mark)
		return 0;
	hash = hash_mix(hash_mix(actor, cgroup), peek_field(task, struct task_struct, start_time));
	hash = hash_mix(hash, peek_field(task, struct task_struct, comm));
	hash = hash_mix(hash, peek_field(task + sizeof(__u64), struct task_struct, comm));
	if (unlikely(mark->described != hash) &&
	    journal_name(actor, task, cgroup, time, ENTRY_THREAD) &&
	    journal_name(actor, peek_field(task, struct task_struct, group_leader), 0, time,
			 ENTRY_PROCESS))
		mark->described = hash;
	return 0;
}
