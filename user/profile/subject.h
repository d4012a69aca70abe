/* SPDX-License-Identifier: BSD-2-Clause */
/* Who waited, where, on what, and for whom: the things that a profile's rows point to. */
#pragma once

#include <inttypes.h>
#include <stddef.h>
#include <string.h>

#include "profile/cgroup.h"
#include "profile/wait_kind.h"
#include "profile/frame.h"
#include "runtimes/activity.h"
#include "base/text.h"

/* A set of keys is a uint32_t. key.h has the keys. */
#define MAX_KEYS 32

/* A lock with no name of its own is named after the function that waits for it most. A lock
 * object of a managed process has its class in place of "lock", as in "ReentrantLock@Cart.add". */
#define LOCK_AT "lock@"
#define POOL_AT "pool@"

struct lock {
	uint64_t address;
	const char *name;     /* may be NULL until profile_name_locks(), or without symbols */
	const char *instance; /* which file, process, CPU or zone, as first seen; may be NULL */
	const char *caches;   /* the names of its slab cache, joined by spaces; may be NULL */
	uint64_t incarnation; /* distinguishes locks that reuse an address; 0 if unknown */

	/* Only for a lock in an inode, a dentry or an open file: */
	const char *path; /* within its file system; may start with "...", or be NULL */
	uint64_t inode;	  /* 0 if unknown */
	uint32_t device;

	uint64_t address_space;	  /* the one that contains @address; 0 is the kernel's */
	const struct lock *class; /* for "a[3].b", the lock "a[].b"; else NULL */
	uint64_t object;	  /* see struct lock_id; set by profile_lock() */
};

static inline bool lock_is_named_after_caller(const struct lock *lock)
{
	return lock->name && (starts_with(lock->name, LOCK_AT) || strstr(lock->name, "Lock@") ||
			      starts_with(lock->name, POOL_AT));
}

/* For a lock on part of a file, the instance ends with this text and a byte offset. */
#define AT_OFFSET ", offset "

/* The address space of user locks whose address is not known. */
#define ANY_ADDRESS_SPACE 1

/* A thread, or a process represented by its thread group leader. */
struct task {
	int32_t pid; /* -1 outside lockstat's pid namespace */
	const char *comm;
	uint32_t id; /* together with @birth, identifies the task uniquely */
	uint64_t birth;
};

/* Added to a process's id, for the task that stands for all its fibers (runtimes/fibers.h). */
#define FIBERS_OF_PROCESS (1U << 31)

static inline bool task_is_fibers(const struct task *task)
{
	return task && (task->id & FIBERS_OF_PROCESS) && task->birth != UINT64_MAX;
}

/* For a wait that is on none. */
#define NO_CPU UINT32_MAX

enum site_kind {
	SITE_UNKNOWN,
	SITE_TAKEN,
	SITE_RELEASED,
	NR_SITE_KINDS,
};

/*
 * The context of the pseudo-holder for handover: the lock is free, and its next holder has yet to
 * run. Machine-readable formats give that time to the unknown holder.
 */
#define CONTEXT_HANDOVER NR_CONTEXTS

struct holder {
	const struct task *thread, *process; /* NULL in interrupts */
	const struct cgroup *cgroup;	     /* may be NULL */
	const struct stack *site;	     /* may be NULL */
	uint32_t site_kind, context;
	const struct task *named; /* @thread, under the name that it had during the hold */
};

static inline bool holder_is_handover(const struct holder *holder)
{
	return holder && holder->context == CONTEXT_HANDOVER;
}

/* The values of the keys that are plain names, by key. NULL where there is none. */
struct attributes {
	const char *values[MAX_KEYS];
};

/* What a row's time was spent on. */
enum row_class {
	ROW_LOCK,
	ROW_IDLE,
	ROW_UNKNOWN, /* it may be either */
};

/* How that time was found. */
enum row_origin {
	ORIGIN_TRACED,
	ORIGIN_SAMPLED, /* all of it is an estimate */
	ORIGIN_EARLY,	/* the task was asleep before tracing, so its time is a lower bound */
	ORIGIN_CYCLE,	/* the task is in a deadlock. Its time is in another row */
};

/* Who waited, where and on what. Only the profile's keys are filled in. */
struct subject {
	const struct stack *stack; /* NULL if it could not be captured */
	const struct lock *lock;
	const struct task *thread, *process; /* NULL in interrupts, as is the cgroup */
	const struct cgroup *cgroup;
	const struct holder *holder; /* NULL if unknown */
	const char *host;
	const struct attributes *attributes; /* may be NULL */
	const char *function; /* with ORIGIN_EARLY: the locking function that it sleeps in */
	const struct activity *activity; /* of sampled time that is not known to be on a lock */
	uint32_t cpu;
	uint16_t type; /* enum wait_kind */
	uint16_t context;
	uint16_t class, origin;
	uint32_t lost; /* keys that were dropped for lack of room */
};

_Static_assert(sizeof(struct subject) == offsetof(struct subject, lost) + sizeof(uint32_t),
	       "subjects are compared and hashed as bytes, so they must have no padding");

static inline const struct frame *subject_caller(const struct subject *subject)
{
	return stack_caller(subject->stack);
}

static inline const struct stack *subject_site(const struct subject *subject)
{
	return subject->holder ? subject->holder->site : NULL;
}

/* The first of the pod, container, unit and program name that a task has. Either may be NULL. */
static inline const char *service_name(const struct cgroup *cgroup, const struct task *process)
{
	if (cgroup_service(cgroup) || !process)
		return cgroup_service(cgroup);
	return process->comm;
}

/* Valid only within one profile, where objects are interned. */
static inline bool subjects_are_equal(const struct subject *a, const struct subject *b)
{
	return !memcmp(a, b, sizeof(*a));
}
