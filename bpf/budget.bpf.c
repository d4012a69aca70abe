/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* The budget's own hook. The rest of it is fed by the hooks of waits and sleeps. */
#include "bpf/budget/exit.h"

SEC("tp_btf/sched_process_exit")
int lockstat_settle(__u64 *ctx)
{
	budget_begin_exit(bpf_get_current_task_btf());
	return 0;
}
