// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* Holders, from releases, the mmap_lock's own tracepoints, wake-ups and context switches. */
#include "bpf/common/cost.h"
#include "bpf/holders/releases.h"
#include "bpf/holders/states.h"

TIMED_HOOK(lockstat_release, "contended_release")
{
	note_release(ctx, WRITER_RELEASE, ctx[0], NULL, false);
}

TIMED_HOOK(lockstat_mm_take, "mmap_lock_acquire_returned")
{
	if (got_mmap_lock(ctx))
		note_mmap_lock(ctx, true);
}

TIMED_HOOK(lockstat_mm_drop, "mmap_lock_released")
{
	note_mmap_lock(ctx, false);
}

TIMED_HOOK(lockstat_waking, "sched_waking")
{
	note_waiter_woken(ctx, (struct task_struct *)ctx[0]);
	note_waking(ctx, (struct task_struct *)ctx[0]);
}

TIMED_HOOK(lockstat_switch, "sched_switch")
{
	__u64 now = bpf_ktime_get_ns();

	note_switch_out(ctx, (struct task_struct *)ctx[1], now);
	note_switch_in(ctx, (struct task_struct *)ctx[2], now);
}
