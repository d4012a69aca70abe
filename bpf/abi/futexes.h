/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Locks of user space, seen as sleeps on a futex. Most such sleeps are idling, and mostly only the
 * calling frames tell which. So the hooks give each kind of call from each stack an id, user space
 * classifies it, and from then on the hooks ignore the idle ones. Until then they trace all, and
 * user space drops what turns out to be idle.
 */
#pragma once

#include "bpf/abi/events.h"

/* A call's signature has one bit of each of the first two groups. */
enum futex_signature {
	CALL_WAIT = 1 << 0,
	CALL_WAIT_BITSET = 1 << 1,
	CALL_LOCK_PI = 1 << 2,
	CALL_OTHER = 1 << 3,   /* futex_waitv(), futex_wait(), FUTEX_WAIT_REQUEUE_PI */
	CALL_POLL = 1 << 12,   /* no futex, but epoll; see struct runtime_settings */
	CALL_COMPAT = 1 << 13, /* any futex call of a 32-bit program */
	CALL_SLEEP = 1 << 14,  /* only in user space: any other call that sleeps */
	CALL_WAKE = 1 << 15,   /* stands alone: the call wakes a waiter */

	EXPECTS_2 = 1 << 4,
	EXPECTS_3 = 1 << 5,
	EXPECTS_BUSY = 1 << 6,	   /* bit 31 and EBUSY */
	EXPECTS_WAITERS = 1 << 7,  /* bit 31 and a number that may be a thread's id */
	EXPECTS_NEGATIVE = 1 << 8, /* any other value with bit 31 */
	EXPECTS_OTHER = 1 << 9,

	IS_PRIVATE = 1 << 10,
	HAS_OWNER = 1 << 11, /* the words around it are laid out as a lock that a thread holds */
};

#define ANY_FUTEX_CALL (CALL_WAIT | CALL_WAIT_BITSET | CALL_LOCK_PI | CALL_OTHER)
#define ANY_VALUE \
	(EXPECTS_2 | EXPECTS_3 | EXPECTS_BUSY | EXPECTS_WAITERS | EXPECTS_NEGATIVE | EXPECTS_OTHER)

struct futex_word {
	__u64 address;
	__u32 signature;
	__u32 event; /* what the program says that it waits for; see struct lock_probe */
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

/* What the hooks can read of the lock of a sleep, once a rule of a runtime has classified it. */
struct lock_probe {
	/* A program may publish a wait event. Under this mask, that has this value if it polls for a lock. */
	__u32 event_mask, lock_event;

	/*
	 * A pointer to the owner's state may lie at this offset from the futex's 8 bytes. Within so many
	 * words, that state has a pthread_t that is followed by the thread's id.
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
	__u8 writer_word; /* likewise, for the writer of an rwlock */

	/* A mutex whose futex is the second word has its type in the first. These types keep the owner in the futex. */
	__u32 types_with_owner;

	/* A call of epoll that asks for so many events may wait for a lock, until that system call wakes it. */
	__u32 poll_events, poll_waker;

	struct lock_probe probes[MAX_SLEEP_RULES];
};

/* The hooks store the ids of pending stacks here, at the id's index, each time that they meet one. */
#define NR_PENDING_STACKS 256
