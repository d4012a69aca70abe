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
	HOLDER_NONE,	   /* the slot is free */
	HOLDER_RESERVED,   /* a writer is filling it in */
	HOLDER_WAIT_BEGIN, /* the locker waits for the lock, since @start if that is set */
	HOLDER_WAIT_PHASE, /* its wait for a mutex changes between spinning and sleeping */
	HOLDER_WAIT_END,   /* its wait is over */
	HOLDER_ACQUIRE,	   /* it has taken an mmap_lock */
	HOLDER_RELEASE,	   /* it releases the lock */
	HOLDER_WAKEUP,	   /* it wakes @other, who waits for the lock */
	HOLDER_STATE,	   /* it changes its state, while it holds the lock if there is one */
	HOLDER_NOT_OWNER,  /* it no longer has the lock, by the owner field, which names @other */
	HOLDER_SAMPLE,	   /* it has held the lock at each tick from @start on; see lock_watch */
	HOLDER_PINNED,	 /* the sampler has found it with preemption off, each time after @start */
	HOLDER_UNPINNED, /* and now no longer */
	HOLDER_THREAD_NAME, /* who it is */
	HOLDER_PROCESS_NAME,
};

/* The lock is being sampled, so this event is no evidence of its holder. */
#define EVENT_WHILE_SAMPLED (1 << 7)

#define END_NESTED     (1 << 0) /* within another wait of the locker; also at a begin */
#define END_FAILED     (1 << 1)
#define END_UNFINISHED (1 << 2) /* synthesized by user space, as tracing stops */
#define END_STILL_OPEN (1 << 3) /* likewise, at the end of an interval */
#define END_UNLISTED   (1 << 4) /* such a wait is not among the slowest */

#define BEGIN_FIRST_WAITER (1 << 1)
#define BEGIN_READ_HELD	   (1 << 2) /* readers own the rwsem */
#define BEGIN_OWN_WORD	   (1 << 3) /* the lock is the waiter's own futex, and @stack tells its kind */

#define SAMPLE_FIRST	     (1 << 0) /* only marks where sampling begins */
#define SAMPLE_LAST	     (1 << 1) /* the hold goes on, and other events will end it */
#define SAMPLE_AFTER_RELEASE (1 << 2) /* the event before was a release */
#define SAMPLE_RELEASE_SITE  (1 << 3) /* @stack is that of the release, not of the acquisition */
/* It ends by waking a waiter that slept at all of its ticks. */
#define SAMPLE_SLEPT_THROUGH (1 << 4)

/* How a sample knows its holder. */
enum evidence {
	EVIDENCE_NONE,
	EVIDENCE_FREE,	   /* the locker has released the lock, and nobody was seen to take it */
	EVIDENCE_GUESS,	   /* it had the lock a moment ago */
	EVIDENCE_WAKEUP,   /* it wakes a waiter */
	EVIDENCE_ACQUIRED, /* its wait has ended */
	EVIDENCE_OBSERVED, /* by the owner field, a release or the mmap_lock tracepoints */
};

/*
 * A task's last time off its CPU: how long ago it left, became runnable, and was back. A holder
 * often shows itself only by its release, and this tells what it was doing until then.
 */
#define OFF_CPU_SHIFT 4 /* the unit is 2^4 ns */
#define OFF_CPU_LONG  0xffffffff

struct off_cpu {
	__u32 left, woken, arrived; /* all 0 if unknown */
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
				__u64 last_sample;	/* when pinned: the sampler's one before */
				struct sleeping_task
					sleeper; /* at a state that is from a snapshot */
			};
			__u32 stack;
			__u8 type, flags;
			union {
				__u8 state; /* enum holder_state; at a begin, the owner's */
				__u8 evidence;
			};
			union {
				__u8 was;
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
 * The programs that take stacks for events. None of them can interrupt itself. One release can pass
 * the first three, in this order.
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

/* Each CPU has a ring of settings.holders.nr_entries. */
struct holder_ring {
	__u64 head;
	__u64 dropped;
	__u64 mmap_locks;   /* acquisitions that the mmap_lock hooks have seen */
	__u64 mmap_waited;  /* the time that tasks have waited for their own mmap_lock */
	__u64 pinned_after; /* the sampler's last sample before it found @pinned */
	__u64 last_sample;
	__u32 pinned, nr_pinned;
	__u64 scalars[NR_WRITERS + 1]; /* for as_scalar() */
	struct unwinding unwindings[NR_WRITERS];
	__u64 tail __line_aligned; /* written by user space */
};

/*
 * Without one CPU's events the wrong holders would be blamed. So a full ring stops all of them,
 * until user space has caught up and starts afresh.
 */
struct ring_pause {
	__u64 since; /* 0 while events are written */
} __line_aligned;

/*
 * A lock gets an event for each of its first EVENT_QUOTA acquisitions and releases in a window of
 * 67 ms. For the rest of the window it is sampled, at ticks that are 66 us apart: the hooks only
 * remember its holder, and write a sample when that is about to change after a tick. So a holder is
 * sampled in proportion to its time, and a hold that is longer than the period is never missed.
 * Likewise a wait gets its end event only if it spans a tick.
 */
#define QUOTA_WINDOW_SHIFT  26
#define EVENT_QUOTA	    256
#define SAMPLE_PERIOD_SHIFT 16

/*
 * Each step of control.holder_throttle halves the quota and doubles the period. From this one on,
 * all locks are sampled, and no wait has a begin event.
 */
#define THROTTLE_OVERLOAD 3

static inline __u64 next_tick(__u64 time, __u32 shift)
{
	return ((time >> shift) + 1) << shift;
}

/* A locker, the stack at which it took the lock, and an enum evidence, in a word that cannot tear. */
static inline __u64 sighting(__u32 locker, __u32 stack, enum evidence evidence)
{
	return (__u64)locker << 32 | stack << 8 | evidence;
}

#define sighting_locker(word)	((__u32)((word) >> 32))
#define sighting_stack(word)	((__u32)(word) >> 8)
#define sighting_evidence(word) ((__u8)(word))

#define NR_LOCK_WATCHES 8192

/* A begin adds WAITER_ARRIVES, so user space can tell whether a count has changed and come back. */
#define WAITER_ARRIVES (1ULL << 32 | 1)

/* Shared by the locks that hash to it. One of them at a time can be sampled. */
struct lock_watch {
	__u64 waiters; /* their number is the lower half, signed */
	__u64 sampled_lock;
	__u64 due;		/* the first tick that has no sample yet */
	__u64 holder, previous; /* sightings */
	__u32 window, nr_events;
	__s32 excess; /* for user space: by how much @waiters was wrong when last checked */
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

/* What a task may hold, and what it did last. Tasks can share one, which only loses knowledge. */
struct held_locks_hint {
	/* The scheduler's hooks need only the first cache line. */
	__u64 locks[MAX_HELD_LOCKS]; /* each with an enum owner_field in its low bits */
	__u64 mmap_lock;	     /* which @mmap_holder holds for certain */
	__u32 mmap_holder;
	__u32 switched;			 /* the task that the next four are about */
	__u64 left, arrived;		 /* 0 if that has not been seen */
	__u64 run_delay : 63, slept : 1; /* when it left */

	__u64 described; /* a hash of the task that was last named */
	__u64 released;	 /* the last lock, and the enum stack_writer that saw it released */
	__u64 released_at;
	__u16 released_in;
	__u16 sleeps_to_keep; /* it has slept with a lock, so its next sleeps get a user stack */
	__u32 nr_holds[8];    /* of sampled locks, by their hash */
} __line_aligned;
