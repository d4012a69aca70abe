/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Waits that fire no lock tracepoint, and are seen only as sleeps, by the scheduler's tracepoints:
 * waits for user locks (futexes.h), and the kernel's "other waits", such as for a folio or a file
 * lock. A table of functions recognizes the latter by their stacks.
 */
#pragma once

#include "bpf/abi/barrier.h"
#include "bpf/abi/futexes.h"

enum sleep_class {
	SLEEP_PENDING, /* it has yet to be classified */
	SLEEP_IGNORED, /* idling, or a lock of a type that is filtered out */
	SLEEP_UNCLASSIFIED,
	SLEEP_LOCK,
	SLEEP_IO, /* has no row, and is timed only for the budget */
};

enum sleep_trait {
	SLEEP_STORES_OWNER = 1 << 0, /* the lock stores its owner, as the C library's locks do */
	SLEEP_RETRIES = 1 << 1,	     /* after a timeout, the waiter only tries again */
	SLEEP_ON_OWN_WORD = 1 << 2,  /* the futex is per-thread, and does not identify the lock */
	SLEEP_HAS_NO_HOLDER = 1 << 3,
	SLEEP_MAY_BE_IO = 1 << 4,	  /* it is I/O if the scheduler counts it as such */
	SLEEP_ON_CONDITION = 1 << 5,	  /* or on a semaphore; see bpf/budget/turns.h */
	SLEEP_IS_PAUSE = SLEEP_MAY_BE_IO, /* on a futex: the thread's runtime has stopped it */
	/* For a lock that has two futexes: */
	SLEEP_ON_ALIGNED_PAIR = 1 << 6, /* both lie in one aligned 8 bytes */
	SLEEP_ON_SECOND_FUTEX = 1 << 7, /* the lock starts with both, and this is the second */
};

/* How the object of one of the kernel's other waits is found. */
enum sleep_target {
	ON_NOTHING,
	ON_FOLIO,
	ON_BIT,
	ON_BUFFER,
	ON_SOCKET,
	ON_TRANSACTION,
	ON_COMMIT,
	ON_JOURNALED_BUFFER,
	ON_JOURNAL_HANDLES,
	ON_FILE_LOCK,
	ON_ADDRESS_SPACE,
	ON_SEMAPHORE_SET,
};

/* The classification of the sleeps on one stack. One word, so that it cannot tear. */
struct sleep_info {
	union {
		struct {
			__u8 class;
			__u8 kind; /* enum wait_kind */
			__u8 traits;
			__u8 rule; /* the matching rule's index, within its group of waits */
			union {
				/* The wait event pointer's offset from mm->start_code, or 0. */
				__u32 event_at;
				__u32 target; /* for a sleep in the kernel: an enum sleep_target */
			};
		};
		__u64 word;
	};
};

/* See bpf/abi/turns.h. */
static inline bool is_inferred_lock(struct sleep_info info)
{
	return info.class == SLEEP_LOCK && (info.traits & SLEEP_ON_CONDITION);
}

#define MAX_SLEEP_FUNCTIONS 64
#define SLEEP_FRAMES	    10 /* the innermost frames that are searched for these functions */

/* The first function in the table that is on the stack gives the class. */
struct sleep_function {
	__u64 start, end;
	struct sleep_info info;
};

/* Offsets in the kernel's structures, some of which are in a module. */
struct other_settings {
	__u32 targets;	/* a bit for each enum sleep_target whose offsets are all known */
	__u32 uptodate; /* among a folio's flags */
	__u16 folio_entry, folio_mapping, folio_index, bit_entry;
	__u16 buffer_device, buffer_block, buffer_private, device_number;
	__u16 socket_queue, socket_family, socket_port, socket_peer_port;
	__u16 socket_ip, socket_peer_ip, socket_ip6, socket_peer_ip6;
	__u16 journal_locked, journal_committed, journal_handles, journal_task, journal_name;
	__u16 head_transaction, transaction_journal;
	__u16 lock_queue, lock_blocker, lock_pid, lock_file, lock_start;
	__u16 lock_end, lock_type, lock_node, inode_locks, posix_locks;
};

/* A thread's last failed attempt at a file lock; see bpf/sleeps/refusals.h. */
#define NR_REFUSALS 256

struct refusal {
	__u32 tid, owner_id;
	__u64 inode, time;
};

struct sleep_object {
	__u64 address; /* an inode's, a socket's and so on; 0 if it is not known */
	__u64 detail;  /* which page, block, bit or byte */
};

/* What the hooks have found out about one of the kernel's other waits. */
struct other_wait {
	struct sleep_info info;
	struct sleep_object object;
	__u64 owner;	/* the address of that task, or 0 */
	__u32 owner_id; /* in the initial pid namespace; set even if the task is gone */
};

/*
 * A task's last time off its CPU: how long ago it was switched out, became runnable, and was
 * switched in. A holder is often first seen at its release, and this tells what it was doing
 * before.
 */
#define OFF_CPU_SHIFT 4 /* the unit is 2^4 ns */
#define OFF_CPU_LONG  0xffffffff

struct off_cpu {
	__u32 left, woken, arrived; /* all 0 if unknown */
};

/* Who woke a deferred sleep on a per-thread futex. See bpf/holders/handoffs.h. */
struct handoff_facts {
	__u32 waker; /* 0 if there was none */
	__u32 role;  /* enum handoff_role */
	__u32 site;  /* may have ESTIMATED_STACK */
	struct off_cpu off_cpu;
};

/* Follows a sleep's task_state, whose key is sleeper_id(): a task can have a lock wait open too. */
struct sleep {
	union {
		struct futex_word word;
		struct sleep_object object;
	};
	struct sleep_info info; /* as it was at the start */
	__u64 run_delay;	/* when it fell asleep */
	__u64 woken, resumed;	/* 0 until then */
	__u64 first_runtime;	/* the task's CPU time when it first resumed */
	__u64 runtime;		/* and at its last switch */
	__u32 stack;
	bool may_fail, has_no_waker; /* if both are set, the wait timed out or was interrupted */
	bool has_signal;	     /* when it was woken */
	/*
	 * A deferred sleep has no row yet, and its @info and @stack are predictions. See
	 * bpf/sleeps/deferred.h, which sets the rest.
	 */
	bool is_deferred;
	__u32 weight;	/* see sample_weight() */
	__u32 owner_id; /* as in struct futex_call */
	__u64 fingerprint;
	__u16 syscall, node;
	bool is_estimated;
	bool is_thinned; /* see handoff_role() */
	struct handoff_facts handoff;
};

static inline __u32 sleeper_id(__u32 tid, __u32 nr_task_slots)
{
	return (1U << 30) + tid + nr_task_slots / 2;
}

/* For a thread that is already asleep as tracing begins: the hooks can see only that sleep's end. */
#define FIRST_RUN_PROBES 4

struct first_run {
	__u32 tid;   /* written only by the first snapshot; 0 if the entry is free */
	__u32 place; /* set by user space if it sleeps on a condition; see bpf/abi/turns.h */
	__u64 time;  /* 0 until a CPU switches to the thread; four threads share a cache line */
};

/* Thread ids come in runs, so the next entry is likely to be taken too. */
static inline __u32 first_run_index(__u32 tid, __u32 probe, __u32 nr_task_slots)
{
	return (tid + probe * (nr_task_slots / FIRST_RUN_PROBES)) & (nr_task_slots - 1);
}

/* Likewise for the waits of user/sources/waits/polled.h, which sets @tid. Each thread has one place. */
#define NR_WATCHED_RUNS 256

#define NR_RESTART_CALLS     512
#define NR_RESTARTED_THREADS 256

struct restarted_thread {
	__u32 tid, nr;
};

/* One CPU's counts of system calls that fail to get a lock and restart, and so busy-wait for it. */
struct restarts {
	__u32 counts[NR_RESTART_CALLS];
	char comm[16]; /* of the last task */
} __line_aligned;
