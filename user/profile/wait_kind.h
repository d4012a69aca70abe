/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The table of the kinds of wait. A new kind needs an enumerator in bpf/abi/kinds.h and an entry in
 * wait_kind.c.
 */
#pragma once

#include <stdint.h>

#include "bpf/abi/events.h"
#include "bpf/abi/kinds.h"
#include "bpf/abi/budget.h"

#define ALL_WAIT_KINDS UINT64_MAX

/* How the hooks see a wait. */
enum wait_group {
	GROUP_KERNEL, /* by the lock tracepoints */
	GROUP_USER,   /* as a sleep on a futex */
	GROUP_OTHER,  /* as a sleep in the kernel */
	NR_WAIT_GROUPS,
};

enum wait_trait {
	WAIT_SPINS = 1 << 0,	       /* the waiter keeps its CPU throughout */
	WAIT_IS_SHARED = 1 << 1,       /* after the wait, the task may be one of several holders */
	WAIT_IS_READ = 1 << 2,	       /* waiters are admitted together */
	WAIT_IS_GRACE_PERIOD = 1 << 3, /* the wait is for all readers to pass, not for a holder */
	WAIT_MAY_BE_FOR_WORK = 1 << 4, /* programs also use it to signal that there is work */
};

struct wait_kind_info {
	const char *name;
	const char *family_name; /* of the lock, whether it is read or written */
	enum wait_kind family;	 /* the kind that represents the whole family */
	enum wait_group group;
	uint32_t flags; /* of its begin event, if it has one */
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

static inline enum wait_group wait_kind_group(enum wait_kind kind)
{
	return wait_kind_info(kind)->group;
}

static inline bool wait_kind_is_user(enum wait_kind kind)
{
	return wait_kind_group(kind) == GROUP_USER;
}

/* Whether the hooks see it as a sleep; see bpf/abi/sleeps.h. */
static inline bool wait_kind_is_sleep(enum wait_kind kind)
{
	return wait_kind_group(kind) != GROUP_KERNEL;
}

/* The kind for the flags of a lock:contention_begin event. */
enum wait_kind wait_kind_of_flags(uint32_t flags);

/* These return sets of WAIT_KIND_BIT()s. The first includes only kinds that are lock types. */
uint64_t lock_types_in(enum wait_group group);
uint64_t wait_kinds_with(enum wait_trait trait);

/* The group's name for -Y, or NULL if it has none. */
const char *wait_group_name(enum wait_group group);

/* The part of a thread's budget that counts the waits of @group. */
enum budget_value wait_group_part(enum wait_group group);

/* The set of kinds that have @name as their name, family name, group or alias. It may be empty. */
uint64_t wait_kinds_named(const char *name);

/*
 * On PREEMPT_RT an rwsem or an rwlock is a struct rwbase_rt: a count of readers, and at this offset
 * an rt-mutex. Writers queue on that, and so do readers behind a writer.
 */
#define INNER_RT_MUTEX_OFFSET 8

const char *context_name(enum context context);
