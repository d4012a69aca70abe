/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Reading a thread's counters, with the waits that it is in. */
#pragma once

#include "bpf/budget/slots.h"
#include "bpf/common/filter.h"
#include "bpf/sleeps/verdicts.h"
#include "bpf/waits/task_states.h"

/* How long the cgroup that limits its CPU time, or any above that, has been throttled, over all CPUs. */
__noinline __u64 throttled_time(__u64 group)
{
	__u64 time = 0;

	if (!kernel_has(struct cfs_bandwidth, throttled_time))
		return 0;
	for (int depth = 0; group && depth < MAX_CGROUP_DEPTH; depth++) {
		time += peek_field(group, struct task_group, cfs_bandwidth.throttled_time);
		group = peek_field(group, struct task_group, parent);
	}
	return time;
}

static __always_inline void add_open_wait(struct thread_times *times, __u32 part, __u64 start,
					  __u64 delay_before)
{
	if (part >= NR_BUDGET_WAITS || start > times->time)
		return;
	times->values[part] += times->time - start;
	times->runnable_in_waits += times->values[BUDGET_RUNNABLE] - delay_before;
}

/* A wait that ends meanwhile may be missing from this reading, but is never in it twice. */
__noinline int read_thread_times(struct thread_times *times, __u64 task)
{
	__u32 tid = peek_field(task, struct task_struct, pid);
	const struct budget_slot *slot = budget_find(tid);
	const struct task_state *state;
	const struct wait *wait;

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
	times->values[BUDGET_THROTTLED] = throttled_time(times->cpu_group);

	state = waiting_task(CONTEXT_TASK, tid);
	if (state && slot) {
		wait = state->waiter.outer.lock ? &state->waiter.outer : &state->waiter.inner;
		if (wait->lock && !wait->ignored)
			add_open_wait(times, BUDGET_KERNEL_LOCKS, wait->start + wait->overlap,
				      slot->delay_before_wait);
		return 0;
	}
	state = sleeping_task(tid);
	if (state && state->waiter.outer.lock && !state->sleep->resumed)
		add_open_wait(times, budget_part_of(present_verdict(state->sleep)),
			      state->waiter.outer.start, state->sleep->run_delay);
	return 0;
}
