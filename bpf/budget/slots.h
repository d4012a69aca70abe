/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Adding waits to their threads' slots. bpf/abi/budget.h has the scheme. */
#pragma once

#include "bpf/abi/hash.h"
#include "bpf/common/task.h"
#include "bpf/waits/task_states.h"

#define PF_EXITING     0x4
#define PENDING_PROBES 16

ARRAY_MAP(budget_keys, struct budget_bucket);
ARRAY_MAP(budget_slots, struct budget_slot);
ARRAY_MAP(pending_sleeps, struct pending_sleeps);

static __always_inline bool keeps_budget(void)
{
	return settings.nr_budget_slots;
}

static __always_inline __u32 bucket_of_thread(__u32 tid)
{
	return tid & (settings.nr_budget_slots / BUDGET_BUCKET - 1);
}

/* Returns the index of the slot in the thread's bucket that has @key, or -1. */
__noinline int budget_search(__u32 tid, __u32 key)
{
	const struct budget_bucket *bucket = array_at(&budget_keys, bucket_of_thread(tid));

	for (int i = 0; bucket && tid && i < BUDGET_BUCKET; i++)
		if (READ_ONCE(bucket->keys[i]) == key)
			return bucket_of_thread(tid) * BUDGET_BUCKET + i;
	return -1;
}

static __always_inline __u32 *budget_key(int index)
{
	struct budget_bucket *bucket = array_at(&budget_keys, (__u32)index / BUDGET_BUCKET);

	return bucket ? &bucket->keys[(__u32)index % BUDGET_BUCKET] : NULL;
}

/*
 * Returns the index of the thread's slot, or -1. The slot is written by the thread itself and,
 * while that is off its CPU, by its waker and by the CPU that switches to it. The task iterator
 * reads it. Slots are not aligned, so neighbours can share a cache line.
 */
__noinline int budget_claim(__u32 tid)
{
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());
	struct budget_bucket *bucket = array_at(&budget_keys, bucket_of_thread(tid));
	int index = budget_search(tid, tid);

	if (index >= 0 || !bucket || !cpu || !tid)
		return index;
	for (int i = 0; i < BUDGET_BUCKET; i++)
		if (!READ_ONCE(bucket->keys[i]) &&
		    !__sync_val_compare_and_swap(&bucket->keys[i], 0, tid))
			return bucket_of_thread(tid) * BUDGET_BUCKET + i;
	count(cpu, COUNT_NO_BUDGET_SLOT, 1);
	return -1;
}

static __always_inline struct budget_slot *budget_find(__u32 tid)
{
	return keeps_budget() ? array_at(&budget_slots, budget_search(tid, tid)) : NULL;
}

/* A thread that is exiting gets no new slot, as nothing might free it. */
static __always_inline struct budget_slot *budget_of(__u64 task)
{
	__u32 tid = peek_field(task, struct task_struct, pid);

	if (!keeps_budget() || (peek_field(task, struct task_struct, flags) & PF_EXITING))
		return budget_find(tid);
	return array_at(&budget_slots, budget_claim(tid));
}

/* The task's total run-queue time, including the current stretch, which run_delay lacks. */
__noinline __u64 runnable_time(__u64 task)
{
	__u64 queued, queue, clock;

	if (!kernel_has(struct sched_info, run_delay))
		return 0;
	queued = peek_field(task, struct task_struct, sched_info.last_queued);
	/* A sleeper can seem queued: see has_stale_queue_time(). */
	if (!queued || !kernel_has(struct cfs_rq, rq) ||
	    (__u32)peek_field(task, struct task_struct, __state))
		return peek_field(task, struct task_struct, sched_info.run_delay);
	queue = peek_field(peek_field(task, struct task_struct, se.cfs_rq), struct cfs_rq, rq);
	clock = peek_field(queue, struct rq, clock);
	return peek_field(task, struct task_struct, sched_info.run_delay) +
	       (clock > queued ? clock - queued : 0);
}

/* The current task begins to wait for a sleeping lock, and is in no such wait yet. */
__noinline int budget_begin_lock_wait(void)
{
	struct budget_slot *slot = budget_of(bpf_get_current_task());

	if (slot)
		slot->delay_before_wait = task_run_delay(bpf_get_current_task_btf());
	return 0;
}

/* @is_last means that the current task has no other open wait for a sleeping lock. */
__noinline int budget_end_lock_wait(const struct span *span, bool is_last)
{
	struct budget_slot *slot = budget_of(bpf_get_current_task());

	if (!slot || !span)
		return 0;
	slot->times.values[BUDGET_KERNEL_LOCKS] += span->total - span->overlap;
	slot->times.running_in_waits += span->spin - span->overlap_spin;
	if (is_last)
		slot->times.runnable_in_waits +=
			task_run_delay(bpf_get_current_task_btf()) - slot->delay_before_wait;
	return 0;
}

static __always_inline enum budget_value budget_part_of(struct sleep_info info)
{
	bool is_in_kernel = kind_is_in(info.kind, settings.kinds.other);

	switch (info.class) {
	case SLEEP_LOCK:
		return is_in_kernel ? BUDGET_OTHER_WAITS : BUDGET_USER_LOCKS;
	case SLEEP_UNCLASSIFIED:
		return is_in_kernel ? BUDGET_UNCLASSIFIED : BUDGET_UNSEEN;
	case SLEEP_IO:
		return BUDGET_IO;
	default:
		return BUDGET_IDLE;
	}
}

/* @runnable is the part of a wait that was spent on the run queue. */
__noinline int budget_add(__u64 task, __u32 value, __u64 amount, __u64 runnable)
{
	struct budget_slot *slot = value != BUDGET_IDLE ? budget_of(task) : NULL;

	if (slot && value < BUDGET_THREADS) {
		slot->times.values[value] += amount;
		slot->times.runnable_in_waits += value < NR_BUDGET_WAITS ? runnable : 0;
	}
	return 0;
}

/* For a sleep whose stack is not classified yet. If there is no room, it counts as unseen time. */
__noinline int budget_add_pending(__u64 task, __u32 stack, __u64 time, __u64 runnable)
{
	__u64 key = peek_field(task, struct task_struct, pid) << 32 | stack;
	__u32 home = key * HASH_MULTIPLIER >> 32;

	for (__u32 i = 0; i < PENDING_PROBES; i++) {
		struct pending_sleeps *entry =
			array_at(&pending_sleeps, (home + i) % NR_PENDING_SLEEPS);
		__u64 seen = entry ? __sync_val_compare_and_swap(&entry->key, 0, key) : 1;

		if (entry && (!seen || seen == key)) {
			__sync_fetch_and_add(&entry->runnable, runnable);
			__sync_fetch_and_add(&entry->time, time);
			return 0;
		}
	}
	return budget_add(task, BUDGET_UNSEEN, time, 0);
}

static __always_inline void budget_add_sleep(__u64 task, const struct sleep *sleep,
					     struct sleep_info info, __u64 time, __u64 runnable)
{
	if (info.class == SLEEP_PENDING)
		budget_add_pending(task, sleep->stack, time, runnable);
	else
		budget_add(task, budget_part_of(info), time, runnable);
}

/* The scheduler will count part of this sleep as run-queue delay. Notes when the real delay begins. */
__noinline int budget_note_waking(__u64 task, __u64 run_delay)
{
	struct budget_slot *slot = budget_of(task);

	if (slot) {
		slot->woken = bpf_ktime_get_ns();
		slot->delay_when_woken = run_delay;
	}
	return 0;
}

/* How much of the @runnable time of a thread that has been woken was in fact a sleep. */
static __always_inline __u64 false_delay(const struct budget_slot *slot, __u64 runnable, __u64 now)
{
	__u64 most = slot->delay_when_woken + (now - slot->woken);

	return slot->woken && runnable > most ? runnable - most : 0;
}

/* The task is about to run. A task in a wait needs no correction: the wait discounts all its delay. */
static __always_inline void discount_false_delay(struct budget_slot *slot, __u64 task,
						 bool is_in_wait)
{
	if (!is_in_wait && !waiting_task(CONTEXT_TASK, peek_field(task, struct task_struct, pid)))
		slot->times.runnable_in_waits +=
			false_delay(slot, runnable_time(task), bpf_ktime_get_ns());
	slot->woken = 0;
}
