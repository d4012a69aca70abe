/* SPDX-License-Identifier: BSD-2-Clause */
/* Who waited, where, on what, and for whom: the things that a profile's rows point to. */
#pragma once

#include <inttypes.h>
#include <stddef.h>

#include "profile/wait_kind.h"

/*
 * What rows can be told apart by. Saved profiles hold these numbers, as they do all enumerations'.
 */
enum key {
	KEY_CALLER,
	KEY_STACK,
	KEY_TYPE,
	KEY_LOCK,
	KEY_CLASS,
	KEY_THREAD,
	KEY_PROCESS,
	KEY_CGROUP,
	KEY_CPU,
	KEY_NODE,
	KEY_CONTEXT,
	KEY_HOLDER,
	KEY_HOLDER_PROCESS,
	KEY_HOLDER_CGROUP,
	KEY_HOLDER_SITE,
	KEY_HOLDER_STACK,
	KEY_HOST,
	NR_KEYS,
};

#define KEY_BIT(key) (1U << (key))
#define STACK_KEYS   (KEY_BIT(KEY_CALLER) | KEY_BIT(KEY_STACK))
#define LOCK_KEYS    (KEY_BIT(KEY_LOCK) | KEY_BIT(KEY_CLASS))
#define TASK_KEYS    (KEY_BIT(KEY_THREAD) | KEY_BIT(KEY_PROCESS) | KEY_BIT(KEY_CGROUP))
#define SITE_KEYS    (KEY_BIT(KEY_HOLDER_SITE) | KEY_BIT(KEY_HOLDER_STACK))
#define HOLDER_TASK_KEYS \
	(KEY_BIT(KEY_HOLDER) | KEY_BIT(KEY_HOLDER_PROCESS) | KEY_BIT(KEY_HOLDER_CGROUP))
#define HOLDER_KEYS (HOLDER_TASK_KEYS | SITE_KEYS)
#define ALWAYS_KEYS \
	(KEY_BIT(KEY_TYPE) | KEY_BIT(KEY_CONTEXT) | KEY_BIT(KEY_HOST)) /* all sources have */
#define WAITER_KEYS (KEY_BIT(KEY_CONTEXT + 1) - 1)

/* Where an address lies in the source: the innermost inlined function first, the real one last. */
struct source {
	uint32_t nr;
	struct source_line {
		const char *function, *file;
		int line;
	} lines[];
};

struct frame {
	uint64_t address;	     /* 0 if it differs among merged runs */
	uint64_t offset;	     /* within the function */
	const char *function;	     /* NULL if the address has no name */
	const char *module;	     /* NULL for the kernel itself */
	const struct source *source; /* NULL unless it was asked for and found */
};

/* Innermost first. The frames before @shown are those of the locking functions. */
struct stack {
	uint32_t nr, shown, caller;
	const struct frame *frames[];
};

/* A lock with no name of its own is called after the function that waits for it most. */
#define LOCK_AT "lock@"

struct lock {
	uint64_t address;
	const char *name;     /* NULL until profile_name_locks(), and then only without symbols */
	const char *instance; /* which file, process, CPU or zone, as first seen; may be NULL */
	const char *caches;   /* the names of its slab cache, joined by spaces; may be NULL */
	uint64_t incarnation; /* tells it from other locks that had its address; 0 if unknown */

	/* Only in an inode, a dentry or an open file: */
	const char *path; /* within its file system; may start with "...", or be NULL */
	uint64_t inode;	  /* 0 if unknown */
	uint32_t device;
};

/* In place of the path of a cgroup of which only the id is known. */
#define NAMELESS_CGROUP "[cgroup %" PRIu64 "]"

/* A thread, or a process by its first thread. */
struct task {
	int32_t pid; /* -1 outside lockstat's pid namespace */
	const char *comm;
	uint32_t id; /* with @birth, what tells it from all others */
	uint64_t birth;
};

enum site_kind {
	SITE_UNKNOWN,
	SITE_TAKEN,
	SITE_RELEASED,
	NR_SITE_KINDS,
};

struct holder {
	const struct task *thread, *process; /* NULL in interrupts */
	const char *cgroup;		     /* may be NULL */
	const struct stack *site;	     /* may be NULL */
	uint32_t site_kind, context;
};

/* Who waited, where and on what. Only the profile's keys are filled in. */
struct subject {
	const struct stack *stack; /* NULL if it could not be had */
	const struct lock *lock;
	const struct task *thread, *process; /* NULL in interrupts, as is the cgroup */
	const char *cgroup;
	const struct holder *holder; /* NULL if unknown */
	const char *host;
	uint32_t cpu, node;
	uint8_t type, context;
	uint32_t lost; /* keys that were given up for lack of room */
};

static inline const struct frame *stack_caller(const struct stack *stack)
{
	return stack ? stack->frames[stack->caller] : NULL;
}

static inline const struct frame *subject_caller(const struct subject *subject)
{
	return stack_caller(subject->stack);
}

static inline const struct stack *subject_site(const struct subject *subject)
{
	return subject->holder ? subject->holder->site : NULL;
}

/* Within one profile. */
static inline bool subjects_are_equal(const struct subject *a, const struct subject *b)
{
	return a->stack == b->stack && a->lock == b->lock && a->thread == b->thread &&
	       a->process == b->process && a->cgroup == b->cgroup && a->holder == b->holder &&
	       a->host == b->host && a->cpu == b->cpu && a->node == b->node && a->type == b->type &&
	       a->context == b->context && a->lost == b->lost;
}
