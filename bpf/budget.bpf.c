/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* The time budget's exit hook. The hooks for waits and sleeps supply the rest of the budget. */
#include "bpf/budget/exit.h"
#include "bpf/sleeps/sleeps.h"

SEC("tp_btf/sched_process_exit")
int lockstat_settle(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct task_state *state = sleeping_task(task->pid);

	/* A wait that the fatal signal has interrupted would otherwise end after the last reading. */
	if (state)
		end_own_sleep(state);
	budget_begin_exit(task);
	return 0;
}
