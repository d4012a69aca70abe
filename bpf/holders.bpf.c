// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* Holders, from releases, the mmap_lock's own tracepoints, wake-ups and context switches. */
#include "bpf/holders/events.h"

SEC("tp_btf/contended_release")
int lockstat_release(__u64 *ctx)
{
	note_release(ctx, WRITER_RELEASE, ctx[0]);
	return 0;
}

SEC("tp_btf/mmap_lock_acquire_returned")
int lockstat_mm_take(__u64 *ctx)
{
	if (got_mmap_lock(ctx))
		note_mmap_lock(ctx, true);
	return 0;
}

SEC("tp_btf/mmap_lock_released")
int lockstat_mm_drop(__u64 *ctx)
{
	note_mmap_lock(ctx, false);
	return 0;
}

SEC("tp_btf/sched_waking")
int lockstat_waking(__u64 *ctx)
{
	note_waking(ctx, (struct task_struct *)ctx[0]);
	return 0;
}

SEC("tp_btf/sched_switch")
int lockstat_switch(__u64 *ctx)
{
	note_switch_out(ctx, (struct task_struct *)ctx[1]);
	note_switch_in(ctx, (struct task_struct *)ctx[2]);
	return 0;
}
