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
	CALL_POLL = 1 << 12,   /* no futex: PostgreSQL waits for its heavyweight locks in epoll */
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

#define ANY_CALL (CALL_WAIT | CALL_WAIT_BITSET | CALL_LOCK_PI | CALL_OTHER | CALL_POLL)
#define ANY_VALUE \
	(EXPECTS_2 | EXPECTS_3 | EXPECTS_BUSY | EXPECTS_WAITERS | EXPECTS_NEGATIVE | EXPECTS_OTHER)

struct futex_word {
	__u64 address;
	__u32 signature;
	__u32 event; /* what the program says that it waits for; see struct sleep_info */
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

/* The upper byte of a PostgreSQL wait event. */
#define EVENT_CLASS(event) ((event) >> 24)
#define EVENT_CLASS_LWLOCK 1
#define EVENT_CLASS_LOCK   3

/* The hooks store the ids of pending stacks here, at the id's index, each time that they meet one. */
#define NR_PENDING_STACKS 256
