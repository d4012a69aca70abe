/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Delay injection: holds a lock longer, to show the effect of a slower critical section. */
#pragma once

#include "bpf/waits/task_states.h"

/* The limit of bpf_loop(). Each iteration reads the clock, so this far outlasts MAX_DELAY. */
#define MAX_ITERATIONS (1 << 23)

static long is_over(__u32 iteration, const __u64 *end)
{
	return bpf_ktime_get_ns() >= *end;
}

/* A semaphore or rt-mutex has the same address as its internal spinlock, which waiters take too. */
static __always_inline bool is_inner_lock(__u64 lock, __u8 kind)
{
	const struct task_state *state = waiting_task(CONTEXT_TASK, bpf_get_current_pid_tgid());

	return kind == WAIT_SPINLOCK && state &&
	       (state->waiter.outer.lock == lock || state->waiter.inner.lock == lock);
}

__noinline int inject_delay(__u64 lock, __u32 kind)
{
	__u64 end = 0;

	for (__u32 i = 0; i < settings.nr_delays && i < MAX_FILTERS && !end; i++)
		if (settings.delays[i].lock == lock)
			end = bpf_ktime_get_ns() + settings.delays[i].ns;
	if (end && !is_inner_lock(lock, kind))
		bpf_loop(MAX_ITERATIONS, is_over, &end, 0);
	return 0;
}
