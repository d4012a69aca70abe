// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* Holders, from releases and the mmap_lock's own tracepoints. scheduler.bpf.c has the rest. */
#include "bpf/common/cost.h"
#include "bpf/holders/releases.h"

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
