/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * The flags, contexts and states that describe lock:contention_begin and lock:contention_end
 * events. Compiles for BPF and the host.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* The begin event's flags. A semaphore has none. */
#define LOCK_SPIN   0x01
#define LOCK_READER 0x02
#define LOCK_WRITER 0x04
#define LOCK_RT	    0x08
#define LOCK_PERCPU 0x10
#define LOCK_MUTEX  0x20
#define LOCK_FLAGS  0x3f

/* Each context can interrupt those before it. */
enum context {
	CONTEXT_TASK,
	CONTEXT_SOFTIRQ,
	CONTEXT_IRQ,
	CONTEXT_NMI,
	NR_CONTEXTS,
};

/* The scheduler state of a lock's holder. */
enum holder_state {
	STATE_UNKNOWN,
	STATE_RUNNING,
	STATE_RUNNABLE, /* preempted, throttled, or just woken */
	STATE_ASLEEP,
	STATE_HANDOVER, /* no holder: the next one has yet to run */
	STATE_QUEUED,	/* only in a chain: a waiting writer that blocks later readers */
	NR_STATES,
};

/* The flags that identify the lock type. For a mutex, LOCK_SPIN only gives the wait's phase. */
static inline __u8 lock_flags_of(__u32 flags)
{
	return flags & (flags & LOCK_MUTEX ? LOCK_FLAGS & ~LOCK_SPIN : LOCK_FLAGS);
}

/* Whether the waiter keeps its CPU for the whole wait: a spinlock or an rwlock. */
static inline bool lock_spins(__u32 flags)
{
	return lock_flags_of(flags) & LOCK_SPIN;
}
