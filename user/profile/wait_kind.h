/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The table of the kinds of wait. A new kind needs an enumerator in bpf/abi/kinds.h and an entry in
 * wait_kind.c.
 */
#pragma once

#include <stdint.h>

#include "bpf/abi/events.h"
#include "bpf/abi/kinds.h"

/* A set of kinds has a bit for each. */
#define WAIT_KIND_BIT(kind) (1ULL << (kind))
#define ALL_WAIT_KINDS	    UINT64_MAX

#define NO_TRACEPOINT (-1)

#define USER_GROUP  "user"
#define OTHER_GROUP "other"

enum wait_trait {
	WAIT_SPINS = 1 << 0,	 /* the waiter keeps its CPU throughout */
	WAIT_IS_SHARED = 1 << 1, /* after the wait, the task may be one of several holders */
	WAIT_IS_READ = 1 << 2,	 /* waiters are admitted together */
	WAIT_IS_USER = 1 << 3,
	WAIT_IS_OTHER = 1 << 4, /* in the kernel, but with no lock tracepoint */
};

struct wait_kind_info {
	const char *name;
	const char *family_name; /* of the lock, whether it is read or written */
	enum wait_kind family;	 /* the kind that represents the whole family */
	int flags;		 /* as a struct wait has them, or NO_TRACEPOINT */
	uint32_t traits;
	const char *aliases[2]; /* also accepted by -Y */
	enum wait_kind outer;	/* the family of the locks that are built on this one, if any */
};

const struct wait_kind_info *wait_kind_info(enum wait_kind kind);

static inline const char *wait_kind_name(enum wait_kind kind)
{
	return wait_kind_info(kind)->name;
}

static inline const char *wait_kind_family_name(enum wait_kind kind)
{
	return wait_kind_info(kind)->family_name;
}

static inline enum wait_kind wait_kind_family(enum wait_kind kind)
{
	return wait_kind_info(kind)->family;
}

/* Returns the same value for all kinds of wait that one lock can have. */
static inline enum wait_kind wait_kind_lock(enum wait_kind kind)
{
	return wait_kind_info(kind)->outer ?: wait_kind_family(kind);
}

static inline bool wait_kind_has(enum wait_kind kind, enum wait_trait trait)
{
	return wait_kind_info(kind)->traits & trait;
}

static inline bool wait_kind_spins(enum wait_kind kind)
{
	return wait_kind_has(kind, WAIT_SPINS);
}

static inline bool wait_kind_is_user(enum wait_kind kind)
{
	return wait_kind_has(kind, WAIT_IS_USER);
}

static inline bool wait_kind_is_other(enum wait_kind kind)
{
	return wait_kind_has(kind, WAIT_IS_OTHER);
}

/* Whether the hooks see it as a sleep; see bpf/abi/sleeps.h. */
static inline bool wait_kind_is_sleep(enum wait_kind kind)
{
	return kind == WAIT_UNCLASSIFIED || wait_kind_has(kind, WAIT_IS_USER | WAIT_IS_OTHER);
}

/* The kind for the flags of a lock:contention_begin event. */
enum wait_kind wait_kind_of_flags(uint32_t flags);

/* Likewise for the flags of a struct wait, which can have LOCK_SLEEP and LOCK_OTHER. */
enum wait_kind wait_kind_of_wait(uint8_t lock_flags);

/* The set of kinds that have @name as their name, family name, group or alias. It may be empty. */
uint64_t wait_kinds_named(const char *name);

/*
 * On PREEMPT_RT an rwsem or an rwlock is a struct rwbase_rt: a count of readers, and at this offset
 * an rt-mutex. Writers queue on that, and so do readers behind a writer.
 */
#define INNER_RT_MUTEX_OFFSET 8

const char *context_name(enum context context);
