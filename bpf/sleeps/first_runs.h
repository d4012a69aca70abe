/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Noting the ends of sleeps that no hook has seen begin as waits. */
#pragma once

#include "bpf/common/state.h"

ARRAY_MAP(first_runs, struct first_run);

struct first_run watched_runs[NR_WATCHED_RUNS] __line_aligned;
__u64 trace_start __line_aligned;

/* The thread's entry, or else a free one that it could have, or NULL. */
static __always_inline struct first_run *first_run_entry(__u32 tid)
{
	for (__u32 i = 0; i < FIRST_RUN_PROBES; i++) {
		struct first_run *entry =
			array_at(&first_runs, first_run_index(tid, i, settings.nr_task_slots));

		if (!entry || !READ_ONCE(entry->tid) || entry->tid == tid)
			return entry;
	}
	return NULL;
}

/* Call it before reading the thread's state, or a wake-up in between would be missed. */
__noinline int watch_for_first_run(__u32 tid)
{
	struct first_run *entry = first_run_entry(tid);

	if (entry)
		__sync_lock_test_and_set(&entry->tid, tid);
	return 0;
}

static __always_inline void note_first_run(__u32 tid)
{
	struct first_run *entry = tid ? first_run_entry(tid) : NULL;
	struct first_run *watched = &watched_runs[tid % NR_WATCHED_RUNS];

	if (unlikely(READ_ONCE(watched->tid) == tid) && !watched->time)
		WRITE_ONCE(watched->time, bpf_ktime_get_ns());
	if (entry && entry->tid == tid && unlikely(!entry->time))
		WRITE_ONCE(entry->time, bpf_ktime_get_ns());
}
