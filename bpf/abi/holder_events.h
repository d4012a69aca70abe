/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * The hooks write what they see of holders to a ring buffer, and user space works out the blame.
 * Doing that in the hooks would take a step for each waiter at each handover, with the lock held,
 * and much of the evidence comes only after the fact.
 */
#pragma once

#include "bpf/abi/hash.h"
#include "bpf/abi/maps.h"

/* A locker is whoever can hold a lock: a thread, by its id, or one context of one CPU. */
#define LOCKER_IS_CPU (1U << 31)

static inline __u32 locker_id(__u32 tid, __u32 cpu, enum context level)
{
	return tid && level == CONTEXT_TASK ? tid : LOCKER_IS_CPU | (cpu * NR_CONTEXTS + level);
}

enum holder_event_kind {
	HOLDER_NONE,	    /* the slot is free */
	HOLDER_RESERVED,    /* a writer is filling it in */
	HOLDER_WAIT_BEGIN,  /* the locker waits for the lock, since @start if that is set */
	HOLDER_WAIT_PHASE,  /* the locker switches between spinning and sleeping on a mutex */
	HOLDER_WAIT_END,    /* its wait is over */
	HOLDER_ACQUIRE,	    /* it has taken an mmap_lock */
	HOLDER_RELEASE,	    /* it releases the lock */
	HOLDER_WAKEUP,	    /* it wakes @other, who waits for the lock */
	HOLDER_STATE,	    /* its scheduler state changes; @lock, if set, is one that it holds */
	HOLDER_NOT_OWNER,   /* it no longer holds the lock: the owner field names @other */
	HOLDER_SAMPLE,	    /* it has held the lock at each tick from @start on; see lock_watch */
	HOLDER_PINNED,	    /* each sample since @start has found it with preemption off */
	HOLDER_UNPINNED,    /* it was pinned, and this sample finds that it is not */
	HOLDER_THREAD_NAME, /* the locker's name */
	HOLDER_PROCESS_NAME,
};

/* The lock is being sampled, so this event is no evidence of its holder. */
#define EVENT_WHILE_SAMPLED (1 << 7)

/* The event was written only as its wait ended, and so is out of order. */
#define EVENT_IS_LATE (1 << 6)

#define END_NESTED     (1 << 0) /* within another wait of the locker; also at a begin */
#define END_FAILED     (1 << 1)
#define END_UNFINISHED (1 << 2) /* synthesized by user space, as tracing stops */
#define END_STILL_OPEN (1 << 3) /* synthesized by user space, as an interval ends */
#define END_UNLISTED   (1 << 4) /* a synthesized end that is kept out of the slowest waits */
/* The holder that woke it is certain, but not its site or its part. */
#define END_ESTIMATED (1 << 5)

#define BEGIN_FIRST_WAITER (1 << 1)
#define BEGIN_READ_HELD	   (1 << 2) /* readers own the rwsem */
#define BEGIN_OWN_WORD	   (1 << 3) /* a per-thread futex; @stack is the program's wait event */

/* @start is the lock's first tick with no sample, and @type is set. */
#define STATE_OPENS_LOCK (1 << 0)

#define SAMPLE_FIRST	     (1 << 0) /* only marks where sampling begins */
#define SAMPLE_LAST	     (1 << 1) /* sampling stops; ordinary events will end the hold */
#define SAMPLE_AFTER_RELEASE (1 << 2) /* the event before was a release */
#define SAMPLE_RELEASE_SITE  (1 << 3) /* @stack is that of the release, not of the acquisition */
/* The hold ends by waking a waiter that was asleep at all of the sample's ticks. */
#define SAMPLE_SLEPT_THROUGH (1 << 4)
#define SAMPLE_MORE_WAITERS  (1 << 5) /* more than one task waits for the lock */

/* How a sample knows its holder. */
enum evidence {
	EVIDENCE_NONE,
	EVIDENCE_FREE,	   /* the locker has released the lock, and nobody was seen to take it */
	EVIDENCE_GUESS,	   /* it had the lock a moment ago */
	EVIDENCE_WAKEUP,   /* it wakes a waiter */
	EVIDENCE_ACQUIRED, /* its wait has ended */
	EVIDENCE_OBSERVED, /* by the owner field, a release or the mmap_lock tracepoints */
};

/* What it takes to ask for a sleeping task's user stack. */
struct sleeping_task {
	__u64 switches;
	__s32 pid; /* in lockstat's namespace; not above 0 if there is none */
};

struct holder_event {
	__u32 kind; /* written last */
	__u32 locker;
	__u64 time;
	__u64 position; /* the ring's head when it was reserved */
	union {
		struct {
			__u64 lock, start;
			union {
				struct { /* at an end */
					__u64 overlap;
					__u32 row; /* NO_ROW_YET if nobody is to be charged */
					union {
						__u32 other;	/* at a begin, the owner if known */
						__u32 nr_holds; /* since the locker's last sample */
					};
				};
				struct off_cpu off_cpu; /* at a release, a wake-up and a sample */
				__u64 last_sample;	/* if pinned: the previous sample's time */
				struct sleeping_task sleeper; /* in a snapshot's state event */
			};
			__u32 stack;
			__u8 type, flags;
			union {
				__u8 state; /* enum holder_state; at a begin, the owner's */
				__u8 evidence;
				__u8 stands_for_many; /* at a late end; see handoff_role() */
			};
			union {
				__u8 was; /* the previous state */
				/* Of a sample, and of a wait that began while its lock was sampled. */
				__u8 period_shift;
			};
		};
		struct {
			struct task_name name;
			__u64 cgroup;
		};
	};
} __line_aligned;

_Static_assert(sizeof(struct holder_event) == CACHE_LINE, "an event must fill one cache line");

/*
 * The programs that take stacks for events. None of them can interrupt itself. A single release can
 * run the first three, in this order.
 */
enum stack_writer {
	WRITER_MMAP_RELEASE,
	WRITER_RELEASE,
	WRITER_WAKING,
	WRITER_SWITCH,
	WRITER_SNAPSHOT,
	NR_WRITERS,
};

/* Writers may interrupt each other between their check for room and taking it. */
#define RING_SLACK 64

/* The lock that a state event names, since user space may not know who holds it. */
struct named_lock {
	__u64 lock;
	__u8 flags;
	bool is_from_snapshot;
};

/* A holder that has been switched in. Its event waits until its own memory can be read. */
struct resuming_holder {
	__u32 tid; /* 0 if there is none */
	__u32 stack;
	struct named_lock named;
};

/* Each CPU has a ring of settings.holders.nr_entries events, which no other CPU's hooks write. */
struct holder_ring {
	__u64 head;
	__u64 dropped;
	__u64 names;	    /* how many of those two were for a task's name */
	__u64 mmap_locks;   /* acquisitions that the mmap_lock hooks have seen */
	__u64 mmap_waited;  /* the time that tasks have waited for their own mmap_lock */
	__u64 pinned_after; /* the time of the last sample before @pinned was found */
	__u64 last_sample;
	__u32 pinned, nr_pinned;
	struct resuming_holder resuming;
	__u64 scalars[NR_WRITERS + 1]; /* for as_scalar() */
	struct unwinding unwindings[NR_WRITERS];
	__u64 tail __line_aligned; /* written by user space */
};

/*
 * If one CPU's events were missing, the wrong holders would be blamed. So a full ring pauses all
 * rings, until user space has caught up and starts afresh.
 */
struct ring_pause {
	__u64 since; /* 0 while events are written */
} __line_aligned;

/*
 * A lock gets an event for each acquisition and release until it has used its quota for the window
 * (see throttle.h). For the rest of the window it is sampled at the ticks: the hooks only remember
 * its holder, and write a sample when the holder is about to change and a tick has passed. So a
 * holder is sampled in proportion to its time, and a hold that is longer than the period is never
 * missed. While a lock is sampled, a wait gets its end event only if it spans a tick.
 */

/* A locker, the stack at which it took the lock, and an enum evidence, in a word that cannot tear. */
static inline __u64 sighting(__u32 locker, __u32 stack, enum evidence evidence)
{
	return (__u64)locker << 32 | stack << 8 | evidence;
}

#define sighting_locker(word)	((__u32)((word) >> 32))
#define sighting_stack(word)	((__u32)(word) >> 8)
#define sighting_evidence(word) ((__u8)(word))

#define NR_LOCK_WATCHES 8192

/* The upper half counts arrivals, so user space can tell a count that has changed and changed back. */
#define WAITER_ARRIVES (1ULL << 32 | 1)

/*
 * Shared by the locks that hash to it, of which one at a time can be sampled. Only CPUs that
 * contend for those locks write it. The hooks change @waiters atomically, and watches_recount(), in
 * user/sources/holders/watches.c, corrects it by compare-and-swap. They claim ticks by
 * compare-and-swap on @due. @holder is one word and needs no ordering: a race costs one sample.
 */
struct lock_watch {
	__u64 waiters; /* their number is the lower half, signed */
	__u64 sampled_lock;
	__u64 due;		/* the first tick that has no sample yet */
	__u64 holder, previous; /* sightings */
	__u32 window, nr_events;
	__s32 excess;	     /* for user space: by how much @waiters was wrong when last checked */
	__u32 pending_stack; /* that of the last waiter, if no waiter's sleep had a class yet */
	__u16 pending_lock;  /* some bits of that waiter's lock */
	__u8 type;
} __line_aligned;

static inline __u32 lock_watch_index(__u64 lock)
{
	return lock * HASH_MULTIPLIER >> 32 & (NR_LOCK_WATCHES - 1);
}

/* struct wait's @tracking. */
#define WAIT_COUNTED   (1 << 0) /* among its lock_watch's waiters */
#define WAIT_ANNOUNCED (1 << 1) /* it has a begin event */
#define WAIT_SAMPLED   (1 << 2) /* it began while its lock was sampled */

enum owner_field {
	OWNER_FIELD_NONE,
	OWNER_FIELD_MUTEX,
	OWNER_FIELD_RWSEM,
	OWNER_FIELD_RT_MUTEX,
};

#define OWNER_FIELD_BITS 3ULL

#define NR_HELD_SLOTS  16384
#define MAX_HELD_LOCKS 3

/*
 * The locks that a task may hold, and its last switch and release. Tasks can share a hint, which
 * only loses information. Other CPUs write it when they wake or switch to the task, or see it own a
 * lock.
 */
struct held_locks_hint {
	/* The scheduler's hooks need only the first cache line. */
	__u64 locks[MAX_HELD_LOCKS]; /* each with an enum owner_field in its low bits */
	__u64 mmap_lock;	     /* which @mmap_holder holds for certain */
	__u32 mmap_holder;
	__u32 switched;			 /* the task that the next four fields describe */
	__u64 left, arrived;		 /* 0 if that has not been seen */
	__u64 run_delay : 63, slept : 1; /* when it left */

	__u64 described; /* a hash of the task that was last named */
	__u64 released;	 /* the lock that was last released */
	__u64 released_at;
	__u16 released_in;    /* the enum stack_writer that saw the release */
	__u16 sleeps_to_keep; /* how many more sleeps get a user stack; see note_switch_in() */
	__u32 nr_holds[8];    /* of sampled locks, by their hash */
} __line_aligned;
