/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Holding a lock for longer on purpose, to see what a slower critical section would do. */
#pragma once

#include "bpf/waits/task_states.h"

/* The most that bpf_loop() allows. Each turn reads the clock, so it lasts far beyond MAX_DELAY. */
#define MAX_TURNS (1 << 23)

static long is_over(__u32 turn, const __u64 *end)
{
	return bpf_ktime_get_ns() >= *end;
}

/* A semaphore and an rt-mutex start with their own spinlock, which their waiters take too. */
static __always_inline bool is_inner_lock(__u64 lock, __u8 lock_flags)
{
	const struct task_state *state = waiting_task(CONTEXT_TASK, bpf_get_current_pid_tgid());

	return lock_flags == LOCK_SPIN && state &&
	       (state->waiter.outer.lock == lock || state->waiter.inner.lock == lock);
}

__noinline int inject_delay(__u64 lock, __u32 lock_flags)
{
	__u64 end = 0;

	for (__u32 i = 0; i < settings.nr_delays && i < MAX_FILTERS && !end; i++)
		if (settings.delays[i].lock == lock)
			end = bpf_ktime_get_ns() + settings.delays[i].ns;
	if (end && !is_inner_lock(lock, lock_flags))
		bpf_loop(MAX_TURNS, is_over, &end, 0);
	return 0;
}
