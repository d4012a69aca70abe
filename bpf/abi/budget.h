/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Where threads' time goes. The scheduler already counts running and runnable time, and the hooks add
 * each wait to its thread as it ends. What is left is idle, so an idle sleep takes no bookkeeping.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum budget_value {
	BUDGET_KERNEL_LOCKS,
	BUDGET_USER_LOCKS,
	BUDGET_OTHER_WAITS,
	BUDGET_IO,
	BUDGET_UNCLASSIFIED,
	BUDGET_RUNNING,
	BUDGET_RUNNABLE,
	BUDGET_IDLE,
	/* These overlap the values above, or are not times: */
	BUDGET_SAMPLED,	  /* the estimated part of the kernel locks; the hooks count samples */
	BUDGET_THROTTLED, /* an upper bound on the throttled part of the runnable time */
	BUDGET_UNSEEN,	  /* the part of the idle time that may be a wait for a lock */
	BUDGET_THREADS,
	BUDGET_CPU_LIMIT, /* the CPU time that affinity and quota allowed its program meanwhile */
	NR_BUDGET_VALUES,
};

#define NR_BUDGET_WAITS BUDGET_RUNNING
#define NR_BUDGET_PARTS BUDGET_SAMPLED

#define QUOTA_UNIT 1024

/* Counters of one thread. Running and runnable are the scheduler's, and so overlap the waits. */
struct thread_times {
	__u64 values[BUDGET_THREADS];
	__u64 running_in_waits, runnable_in_waits;
	__u64 on_conditions; /* time asleep on condition variables and semaphores */
	__u64 for_turns; /* the part of that in which threads took turns; see bpf/budget/turns.h */
	__u64 paused;	 /* time asleep in sleeps that have SLEEP_IS_PAUSE */
	__u64 time;	 /* when the counters were read */
	__u64 cpu_group; /* the task_group that the throttled time was read from */
	__u64 affinity;	 /* among the first 64 CPUs */
	__u32 nr_cpus_allowed;
	__u32 quota; /* in CPUs, times QUOTA_UNIT; 0 if there is none */
};

/* A thread's id selects a bucket of slots. The slots' keys are thread ids, in a separate array. */
#define BUDGET_BUCKET 16
#define KEY_EXITED    (1U << 31) /* the slot has the last reading, and user space frees it */

struct budget_bucket {
	__u32 keys[BUDGET_BUCKET];
};

/*
 * One thread's sleeps on one stack that ended before user space had classified the stack. A hook
 * claims @key by compare-and-swap and adds atomically, until the stack is classified. Then
 * late_times_drain(), in user/sources/budget/pending.c, exchanges the sums with 0, adds them to the
 * budget, and frees an entry that stays empty.
 */
#define NR_PENDING_SLEEPS 16384

struct pending_sleeps {
	__u64 key; /* the thread's id << 32 | the stack's; 0 if the entry is free */
	__u64 time, runnable;
};
