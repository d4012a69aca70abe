/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Spinning in user space, found by sampling. A sample gets a stack only if it is in a known locking
 * function, in what looks like a spin loop, after an atomic instruction that has failed, or in
 * sched_yield(). That stack is then classified like a sleep's (futexes.h).
 *
 * A spinner that is preempted is still waiting. So a sample stands for its period, and for the time that
 * its thread has spent preempted since its last sample.
 */
#pragma once

#include <linux/types.h>

/* In bytes: how far before a sample an atomic instruction of x86-64 is looked for. */
#define MAX_ATOMIC_SIZE 11

#define NR_LOCKING_FUNCTIONS 1024

/* Only user space writes these. A torn read costs a sample, or a needless stack. */
struct locking_function {
	__u64 start; /* as a frame of a user stack */
	__u32 size;
	__u32 keeps_lock_in_argument; /* its first one, for as long as it spins */
};

/* The hooks ask for a file's functions by storing its id in sampled_files[]. */
#define NR_SAMPLED_FILES 64

/* A thread's counters at its last sample. Threads that share a slot evict each other. */
#define NR_SAMPLED_THREADS 2048

struct sampled_counters {
	__u32 tid;
	__u16 sleeps, preemptions;
	__u64 run_delay;
	__u32 yields;	  /* since then; they count as preemptions too */
	__u32 yielded_us; /* the delay after yields that no sample stands for yet */
};
