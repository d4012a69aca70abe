/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * The last readings of a thread's counters. sched_process_exit fires before the thread frees its
 * files, and from 6.16 before it frees its memory. By its last switch it has lost its names, and
 * its parent may have ended the trace. So the counters are read at both points, and the teardown
 * between them has a slot of its own.
 */
#pragma once

#include "bpf/budget/reading.h"

#define TASK_DEAD 0x80

static __always_inline void publish_slot(int index, __u32 tid)
{
	__u32 *key = budget_key(index);

	/*
	 * Pairs with the acquire in settle_exits(), in user/sources/budget/source.c, which frees
	 * the slot.
	 */
	if (key)
		store_release(key, tid | KEY_EXITED);
}

static __always_inline void describe_exit(struct budget_slot *slot, struct task_struct *task,
					  bool selected)
{
	task_describe(task, &slot->thread);
	task_describe(task->group_leader, &slot->process);
	slot->cgroup = cgroup_id(task_cgroup(bpf_get_current_task()));
	slot->selected = selected;
}

static __always_inline void budget_begin_exit(struct task_struct *task)
{
	bool selected = task_is_target(task) && cgroup_is_wanted(CONTEXT_TASK);
	int index = selected ? budget_claim(task->pid) : budget_search(task->pid, task->pid);
	struct budget_slot *slot = array_at(&budget_slots, index);
	typeof(slot->teardown) teardown;

	if (!slot)
		return;
	read_thread_times(&slot->times, bpf_get_current_task());
	describe_exit(slot, task, selected);
	teardown = (typeof(teardown)){ slot->times.time, slot->times.values[BUDGET_RUNNING],
				       slot->times.values[BUDGET_RUNNABLE] };
	slot->teardown.time = 0; /* left by an earlier thread whose last switch had no event */
	publish_slot(index, task->pid);

	if (!selected || READ_ONCE(control.phase) == PHASE_OFF)
		return;
	slot = array_at(&budget_slots, budget_claim(task->pid));
	if (slot) {
		describe_exit(slot, task, true);
		slot->teardown = teardown;
	}
}

/* The current task is being switched out for the last time. */
__noinline int budget_end_exit(void)
{
	__u32 tid = bpf_get_current_pid_tgid();
	int index = keeps_budget() ? budget_search(tid, tid) : -1;
	struct budget_slot *slot = array_at(&budget_slots, index);

	if (slot) {
		read_thread_times(&slot->times, bpf_get_current_task());
		publish_slot(index, tid);
	}
	return 0;
}
