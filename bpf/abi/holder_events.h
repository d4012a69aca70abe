/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * With holders, the hooks keep a journal of what they see of them, and user space works out the
 * blame from it. Doing that here would take a step for each waiter at each handover, with the lock
 * held, and much of the evidence comes only after the fact.
 */
#pragma once

#include "bpf/abi/maps.h"

/* Whoever can hold a lock: a thread by its id, or else one context of one CPU. */
#define LOCKER_IS_CPU (1U << 31)

static inline __u32 locker_id(__u32 tid, __u32 cpu, enum context level)
{
	return tid && level == CONTEXT_TASK ? tid : LOCKER_IS_CPU | (cpu * NR_CONTEXTS + level);
}

enum holder_event_kind {
	HOLDER_NONE,	    /* the slot is free */
	HOLDER_RESERVED,    /* a writer is filling it in */
	HOLDER_WAIT_BEGIN,  /* the actor begins to wait for the lock */
	HOLDER_WAIT_PHASE,  /* its wait for a mutex changes between spinning and sleeping */
	HOLDER_WAIT_END,    /* its wait is over */
	HOLDER_ACQUIRE,	    /* it has taken an mmap_lock */
	HOLDER_RELEASE,	    /* it lets go of the lock */
	HOLDER_WAKEUP,	    /* it wakes @other, who waits for the lock */
	HOLDER_STATE,	    /* it changes its state, while it holds the lock if there is one */
	HOLDER_THREAD_NAME, /* who it is */
	HOLDER_PROCESS_NAME,
};

#define END_NESTED     (1 << 0) /* within another wait of the actor */
#define END_FAILED     (1 << 1)
#define END_UNFINISHED (1 << 2) /* made up by user space, as tracing stops */
#define END_STILL_OPEN (1 << 3) /* likewise, at the end of an interval */

struct holder_event {
	__u32 kind; /* written last */
	__u32 locker;
	__u64 time;
	__u64 position; /* the ring's head when it was reserved */
	union {
		struct {
			__u64 lock;
			__u64 start, overlap; /* of a wait that is over, if it has a @row */
			__u32 row;
			__u32 other; /* at a begin, the lock's owner if that is known */
			__u32 stack;
			__u8 type, flags;
			__u8 state, was; /* enum holder_state; at a begin, the owner's */
		};
		struct {
			struct task_name name;
			__u64 cgroup;
		};
	};
} __line_aligned;

/* The programs that take stacks for the journal. None of them can interrupt itself. */
enum stack_writer {
	WRITER_RELEASE,
	WRITER_MMAP_RELEASE,
	WRITER_WAKING,
	WRITER_SWITCH,
	WRITER_SNAPSHOT,
	NR_WRITERS,
};

/* Writers may interrupt each other between their check for room and taking it. */
#define RING_SLACK 64

/* Each CPU has a ring of settings.holders.nr_entries. */
struct holder_ring {
	__u64 head;
	__u64 dropped;
	__u64 scalars[2]; /* for as_scalar(), as an mmap_lock is let go of and taken */
	struct unwinding unwindings[NR_WRITERS];
	__u64 tail __line_aligned; /* written by user space */
};

/*
 * A journal that lacks one CPU's entries would blame the wrong holders. So a full ring stops all of
 * them, until user space has caught up and starts afresh.
 */
struct ring_pause {
	__u64 since; /* 0 while the journal runs */
} __line_aligned;

#define NR_WAITER_COUNTS 16384
#define NR_HELD_SLOTS	 16384
#define MAX_HELD_LOCKS	 4

/* What a task may hold. Tasks can share a mark, which costs only entries that are of no use. */
struct held_locks_hint {
	__u64 described; /* a hash of the task that the journal last described */
	__u64 locks[MAX_HELD_LOCKS];
	__u64 mmap_lock; /* which @mmap_holder holds for certain */
	__u32 mmap_holder;
	__u32 woken; /* the task that has slept, and not run since */
} __line_aligned;
