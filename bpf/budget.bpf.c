/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* The last reading of a thread that exits. */
#include "bpf/budget/reading.h"

SEC("tp_btf/sched_process_exit")
int lockstat_settle(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool selected = task_is_target(task) && cgroup_is_wanted(CONTEXT_TASK);
	int index = selected ? budget_claim(task->pid) : budget_search(task->pid, task->pid);
	struct budget_slot *slot = array_at(&budget_slots, index);
	__u32 *key = budget_key(index);

	if (!slot || !key)
		return 0;
	read_thread_times(&slot->times, bpf_get_current_task());
	task_describe(task, &slot->thread);
	task_describe(task->group_leader, &slot->process);
	slot->cgroup = cgroup_id(task_cgroup(bpf_get_current_task()));
	slot->selected = selected;
	/* Pairs with the acquire in settle_exits(), in user/capture/budget.c. */
	store_release(key, task->pid | KEY_EXITED);
	return 0;
}
