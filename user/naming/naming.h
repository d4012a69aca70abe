/* SPDX-License-Identifier: BSD-2-Clause */
/* Turning what the hooks recorded into the subjects of a profile. */
#pragma once

#include "kernel/cgroups.h"
#include "locks/names.h"
#include "naming/user_locks.h"

/* Owns only its maps. */
struct naming {
	struct profile *profile;
	struct symbols *symbols;
	struct lock_namer *locks; /* NULL if not requested, and in a replay */
	struct cgroups *cgroups;  /* likewise */
	bool has_cgroups;
	struct user_stacks *user_stacks; /* NULL if not requested */
	struct user_locks user_locks;
	struct hooks *hooks;
	const char *host;
	struct stack_shape shape;
	struct map stacks; /* by id */
	struct map bare_locks, locks_by_row, locks_by_handle;
	struct map full_names; /* by a thread's id and birth */
	uint64_t nr_start_overs;
	vec(uint32_t) kept_stacks; /* the ids of sleepers' stacks that outlast the profile */
};

void naming_free(struct naming *naming);

/* Switches to a new, empty profile, and frees the old one. */
void naming_start_over(struct naming *naming);

/* Marks cached names as possibly out of date: modules and cgroups may have been added. */
void naming_expire(struct naming *naming);

const struct task *name_task(struct naming *naming, const struct task_name *name);
/* From now on the task has the name @full, a string of the profile, in place of its comm. */
void name_task_in_full(struct naming *naming, const struct task_name *name, const char *full);
const struct cgroup *name_cgroup(struct naming *naming, uint64_t id); /* NULL if not requested */

/*
 * @kind is SITE_TAKEN for a waiter's stack, SITE_RELEASED for a release's, and SITE_UNKNOWN for a
 * sleeping holder's.
 */
const struct stack *name_stack(struct naming *naming, uint32_t id, enum site_kind kind);

/* Adds a sleeping task's user frames to its stack. Returns an id for name_stack(). */
uint32_t name_sleeper_stack(struct naming *naming, uint32_t kernel_part,
			    const struct sleeping_task *task);

/* Makes an id from name_sleeper_stack() survive naming_start_over(). Other ids are ignored. */
void naming_keep_stack(struct naming *naming, uint32_t id);

/* The class and kind of a row's waits. Waits from the lock tracepoints are always SLEEP_LOCK. */
struct sleep_info classify_row(struct naming *naming, const struct row_entry *row);
struct sleep_info row_sleep_info(struct naming *naming, uint32_t id);
struct sleep_info stack_sleep_info(struct naming *naming, uint32_t id);

/* Whether the row is of waits for a managed object, and row_sleep_info() has yet to give its final answer. */
bool row_awaits_class(const struct naming *naming, uint32_t id);

/* Names @lock after the caller in @stack, unless it already has a name. */
void name_after_caller(struct naming *naming, const struct lock *lock, const struct stack *stack);

/* Makes name_bare_lock() return the lock of @row for @handle, which identifies a sleep's lock. */
void name_lock_by_row(struct naming *naming, uint64_t handle, uint32_t row);

/* Names a lock from its address alone. May return NULL for the lock of a sleep. */
const struct lock *name_bare_lock(struct naming *naming, uint64_t address, uint8_t type);

struct subject name_slow(struct naming *naming, const struct slow_entry *entry);
struct subject name_row(struct naming *naming, uint32_t row);

/* Names the @keys of an open wait without its row. @task may be NULL. */
struct subject name_wait(struct naming *naming, const struct wait *wait,
			 const struct task_record *task, uint32_t keys);

/* Names all parts of a task from a snapshot, except the stack and the lock. */
struct subject name_snapshot_task(struct naming *naming, const struct task_record *task);

/* The same, with the stack. @function is the one that the task sleeps in, or NULL. */
struct subject name_sleeping_task(struct naming *naming, const struct task_record *task,
				  const char *function);

/* Sets the attributes of a task that sleeps on a futex. Without @sleep, its node is not known. */
void name_futex_attributes(struct naming *naming, struct subject *subject,
			   const struct task_record *task, const struct sleep *sleep);
