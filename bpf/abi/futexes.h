/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * User-space locks, seen as sleeps on a futex. Most such sleeps are idling, and usually only the
 * user stack tells a lock from idling. So the hooks give an id to each pair of stack and call
 * signature, user space classifies it, and from then on the hooks ignore the idle ones. Until then
 * they trace every sleep, and user space drops those that turn out to be idle.
 */
#pragma once

#include "bpf/abi/events.h"

/* A futex call's signature has one CALL_ bit, and one EXPECTS_ bit for the expected value. */
enum futex_signature {
	CALL_WAIT = 1 << 0,
	CALL_WAIT_BITSET = 1 << 1,
	CALL_LOCK_PI = 1 << 2,
	CALL_OTHER = 1 << 3,   /* futex_waitv(), futex_wait(), FUTEX_WAIT_REQUEUE_PI */
	CALL_POLL = 1 << 12,   /* epoll, not a futex; see struct runtime_settings */
	CALL_COMPAT = 1 << 13, /* any futex call of a 32-bit program */
	CALL_SLEEP =
		1 << 16, /* a sleep for a fixed time; in user space, any other call that sleeps */
	CALL_SPIN = 1 << 18,  /* no call, but a sample; see spins.h */
	CALL_TURNS = 1 << 19, /* only in user space: see turns.h */
	CALL_WAKE = 1 << 15,  /* has no other bits: the call wakes a waiter */

	EXPECTS_2 = 1 << 4,
	EXPECTS_3 = 1 << 5,
	EXPECTS_BUSY = 1 << 6,	   /* bit 31 and EBUSY */
	EXPECTS_WAITERS = 1 << 7,  /* bit 31 and a number that may be a thread's id */
	EXPECTS_NEGATIVE = 1 << 8, /* any other value with bit 31 */
	EXPECTS_OTHER = 1 << 9,

	IS_PRIVATE = 1 << 10,
	HAS_OWNER = 1 << 11,   /* the words around the futex look like a held lock */
	IS_NOT_ZERO = 1 << 20, /* CALL_WAIT: of the expected value */
	/* CALL_WAIT with EXPECTS_OTHER, for which no owner is read: the two lowest bits are 2. */
	ENDS_IN_2 = HAS_OWNER,

	/* The thread waits for an object of a managed process; see managed_locks.h. */
	ON_OBJECT = 1 << 14,
	ON_MONITOR = 1 << 17, /* only in user space: and it is for that object's monitor */

	/* What is no futex call has EXPECTS_OTHER, so the bits of the other values are free. */
	AFTER_REFUSAL = EXPECTS_2,	/* CALL_SLEEP: the thread has just failed to lock a file */
	AT_SPIN_HINT = EXPECTS_2,	/* CALL_SPIN: see enum spin_sign */
	WAS_PREEMPTED = EXPECTS_3,	/* CALL_SPIN: the thread has had to wait for a CPU */
	IS_RESTARTED = EXPECTS_WAITERS, /* CALL_SPIN: see bpf/sleeps/restarts.h */
	IS_NOT_WAITING = EXPECTS_NEGATIVE, /* CALL_SPIN: it is in no loop, or leaves that */
	TESTS_AND_SETS = EXPECTS_BUSY,	   /* CALL_SPIN, only in user space: so does its loop */
	MAY_TRY_LOCK = HAS_OWNER,	   /* CALL_SPIN, only in user space: see LOOP_MAY_LOCK */
	HAS_SEVERAL_HOLDERS = EXPECTS_2,   /* CALL_TURNS */
};

/* With ON_OBJECT, the bits from here on tell call sites apart by the object's class. */
#define CLASS_HASH_SHIFT 21

#define ANY_FUTEX_CALL (CALL_WAIT | CALL_WAIT_BITSET | CALL_LOCK_PI | CALL_OTHER)
#define ANY_VALUE \
	(EXPECTS_2 | EXPECTS_3 | EXPECTS_BUSY | EXPECTS_WAITERS | EXPECTS_NEGATIVE | EXPECTS_OTHER)

struct futex_word {
	__u64 address;
	__u32 signature;
	__u32 event;  /* the wait event that the program publishes; see struct lock_probe */
	__u64 object; /* with ON_OBJECT: the lock's address in reports */
};

/* What a thread of a managed process waits for. */
struct managed_wait {
	__u64 thread;
	__u64 monitor; /* 0 if the thread is parked, with @object as its blocker */
	__u64 object, class;
	__u64 address; /* the same for all references to the object */
	__u64 owner;   /* as the monitor has it */
	bool was_notified;
};

/* An object, and the last thread that fell asleep for it; see bpf/futexes/moves.h. */
struct recent_object {
	__u64 address, thread;
	__u32 tid;
	__u32 checksum; /* all CPUs write these, with no lock */
};

#define NR_FUTEX_WORDS 6

struct futex_call {
	struct futex_word word;
	__u32 value;
	__u32 owner_id;		     /* as the lock stores it: in the waiter's pid namespace */
	__u64 owner;		     /* the address of that task, or 0 */
	__u32 words[NR_FUTEX_WORDS]; /* from the address rounded down to 8 bytes */
	bool has_timeout;
};

/* What else the hooks can read about a lock, once a runtime's rule has classified its sleep. */
struct lock_probe {
	/* The program polls for a lock if its wait event & @event_mask equals @lock_event. */
	__u32 event_mask, lock_event;

	/*
	 * @owner_at is the offset, from the futex's address rounded down to 8 bytes, of a pointer
	 * to the owner's thread state. The first @owner_words words of that have a pthread_t and
	 * then the tid.
	 */
	__s16 owner_at;
	__u16 owner_words;
};

#define MAX_PROBE_WORDS 32
#define MAX_SLEEP_RULES 256 /* struct sleep_info has a byte for the index */

/* Indexes into the words of a struct futex_call, for a mutex whose futex is the first. */
struct mutex_words {
	__u8 owner, users, kind;
};

/* All that the hooks know of runtimes. user/runtimes/ fills it in. */
struct runtime_settings {
	struct mutex_words mutex;
	__u8 writer_word; /* the index of the word that names an rwlock's writer */

	/* For a mutex laid out as type, then futex: the type bits that mean the futex has the owner. */
	__u32 types_with_owner;

	/* An epoll call for @poll_events events may be a lock wait, ended by system call @poll_waker. */
	__u32 poll_events, poll_waker;

	struct lock_probe probes[MAX_SLEEP_RULES];
};

/* The hooks ask user space to classify a stack by storing its id in pending_stacks[], at each sleep. */
#define NR_PENDING_STACKS 256
