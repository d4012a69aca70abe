/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Adding waits to their threads' slots. bpf/abi/budget.h has the scheme. */
#pragma once

#include "bpf/common/task.h"

#define PF_EXITING 0x4

ARRAY_MAP(budget_keys, struct budget_bucket);
ARRAY_MAP(budget_slots, struct budget_slot);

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

/* Returns the index of the thread's slot, or -1. Only the thread and the CPU that switches to it write there. */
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

/* All its time on a run queue. The scheduler adds the present stretch only when that ends. */
__noinline __u64 runnable_time(__u64 task)
{
	__u64 queued, queue, clock;

	if (!kernel_has(struct sched_info, run_delay))
		return 0;
	queued = peek_field(task, struct task_struct, sched_info.last_queued);
	if (!queued || !kernel_has(struct cfs_rq, rq))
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

/* @is_last says that this leaves the current task in no wait for a sleeping lock. */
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

/* A futex sleep that is not known to be on a lock counts as idle. */
static __always_inline enum budget_value budget_part_of(struct verdict verdict)
{
	if (verdict.class == SLEEP_LOCK)
		return verdict.lock_flags & LOCK_OTHER ? BUDGET_OTHER_WAITS : BUDGET_USER_LOCKS;
	if (verdict.class == SLEEP_IO)
		return BUDGET_IO;
	return verdict.lock_flags & LOCK_OTHER ? BUDGET_UNCLASSIFIED : BUDGET_IDLE;
}

__noinline int budget_add(__u64 task, __u32 value, __u64 amount, __u64 runnable)
{
	struct budget_slot *slot = value != BUDGET_IDLE ? budget_of(task) : NULL;

	if (slot && value < BUDGET_THREADS) {
		slot->times.values[value] += amount;
		slot->times.runnable_in_waits += runnable;
	}
	return 0;
}

static __always_inline void budget_note_run(__u32 tid)
{
	struct budget_slot *slot = budget_find(tid);

	if (slot && unlikely(slot->was_asleep)) {
		slot->was_asleep = false;
		slot->times.first_run = bpf_ktime_get_ns();
	}
}
