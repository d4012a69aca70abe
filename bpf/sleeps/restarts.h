/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * A few paths never queue for a lock: they trylock, and on failure restart their system call. Only
 * a hook on every system call can count that, so user space attaches one while the sampler finds
 * signs of it.
 */
#pragma once

#include "bpf/common/filter.h"
#include "bpf/futexes/call.h"

#define ERESTARTNOINTR 513

ARRAY_MAP(restarts, struct restarts);

/* The number of samples that may have hit such a system call. */
struct {
	__u64 nr;
} __line_aligned restart_suspects;

/* On its way out, a restarting call has -ERESTARTNOINTR as its result, which user space never sees. */
static __always_inline void look_for_restart(struct task_struct *task)
{
	if (settings.other_waits && task_is_target(task) &&
	    (long)syscall_word(task, RESULT_WORD) == -ERESTARTNOINTR)
		__sync_fetch_and_add(&restart_suspects.nr, 1);
}

static __always_inline void count_restart(struct task_struct *task)
{
	struct restarts *own = array_at(&restarts, bpf_get_smp_processor_id());

	if (!own || !task_is_target(task) || !cgroup_is_wanted(CONTEXT_TASK))
		return;
	__sync_fetch_and_add(&own->counts[syscall_word(task, NUMBER_WORD) % NR_RESTART_CALLS], 1);
	__builtin_memcpy(own->comm, task->comm, sizeof(own->comm));
}
