/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Reading a thread's counters, including its open waits. */
#pragma once

#include "bpf/budget/slots.h"
#include "bpf/common/filter.h"
#include "bpf/sleeps/infos.h"
#include "bpf/waits/task_states.h"

/* Over the thread's task_group and its ancestors: their throttled time on all CPUs, and the least quota. */
__noinline int read_bandwidth(struct thread_times *times)
{
	__u64 group = times ? times->cpu_group : 0;

	if (!times || !kernel_has(struct cfs_bandwidth, quota))
		return 0;
	for (int depth = 0; group && depth < MAX_CGROUP_DEPTH; depth++) {
		__s64 quota = peek_field(group, struct task_group, cfs_bandwidth.quota);
		__u64 period = peek_field(group, struct task_group, cfs_bandwidth.period);
		__u32 share = quota > 0 && period ? (__u64)quota * QUOTA_UNIT / period : 0;

		/* With 0 for none, subtracting 1 makes that the largest. */
		if (share - 1 < times->quota - 1)
			times->quota = share;
		times->values[BUDGET_THROTTLED] +=
			peek_field(group, struct task_group, cfs_bandwidth.throttled_time);
		group = peek_field(group, struct task_group, parent);
	}
	return 0;
}

static __always_inline void add_open_lock_wait(struct thread_times *times, const struct wait *wait,
					       __u64 delay_before)
{
	__u64 start = wait->start + wait->overlap;

	if (!wait->lock || wait->ignored || start > times->time)
		return;
	times->values[BUDGET_KERNEL_LOCKS] += times->time - start;
	times->runnable_in_waits += times->values[BUDGET_RUNNABLE] - delay_before;
}

/* For a sleep that has resumed, resume_sleep() has already added the run-queue time. */
static __always_inline void add_open_sleep(struct thread_times *times,
					   const struct task_state *state)
{
	const struct sleep *sleep = state->sleep;
	__u64 start = state->waiter.outer.start, end = sleep->resumed ?: times->time;
	__u32 part = budget_part_of(present_info(sleep));

	if (!state->waiter.outer.lock || part == BUDGET_IDLE || part >= BUDGET_THREADS ||
	    start > end)
		return;
	times->values[part] += end - start;
	if (part < NR_BUDGET_WAITS && !sleep->resumed)
		times->runnable_in_waits += times->values[BUDGET_RUNNABLE] - sleep->run_delay;
}

/* A wait that ends meanwhile may be missing from this reading, but is never in it twice. */
__noinline int read_thread_times(struct thread_times *times, __u64 task)
{
	__u32 tid = peek_field(task, struct task_struct, pid);
	const struct budget_slot *slot = budget_find(tid);
	const struct task_state *state;

	if (!keeps_budget() || !times)
		return 0;
	if (slot)
		*times = slot->times;
	else
		*times = (struct thread_times){};
	times->time = bpf_ktime_get_ns();
	times->values[BUDGET_RUNNING] = peek_field(task, struct task_struct, se.sum_exec_runtime);
	times->values[BUDGET_RUNNABLE] = runnable_time(task);
	if (kernel_has(struct task_struct, sched_task_group))
		times->cpu_group = peek_field(task, struct task_struct, sched_task_group);
	times->values[BUDGET_THROTTLED] = times->quota = 0;
	read_bandwidth(times);
	times->nr_cpus_allowed = peek_field(task, struct task_struct, nr_cpus_allowed);
	times->affinity = peek(peek_field(task, struct task_struct, cpus_ptr));

	state = waiting_task(CONTEXT_TASK, tid);
	if (state && slot) {
		add_open_lock_wait(times,
				   state->waiter.outer.lock ? &state->waiter.outer :
							      &state->waiter.inner,
				   slot->delay_before_wait);
		return 0;
	}
	state = sleeping_task(tid);
	if (state)
		add_open_sleep(times, state);
	else if (slot)
		times->runnable_in_waits +=
			false_delay(slot, times->values[BUDGET_RUNNABLE], times->time);
	return 0;
}
