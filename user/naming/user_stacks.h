/* SPDX-License-Identifier: BSD-2-Clause */
/* Naming user stacks, and keeping the files and processes that this takes. */
#pragma once

#include "bpf/abi/event_log.h"
#include "hooks/tables.h"
#include "locks/sleep_rules.h"
#include "naming/sleeper_copies.h"
#include "naming/user_code.h"

void user_stacks_declare(struct hooks *hooks);
struct user_stacks *user_stacks_new(struct hooks *hooks, bool with_lines);
void user_stacks_free(struct user_stacks *stacks);

/*
 * Unwinds the hooks' stack copies, and publishes the rules used. Returns whether it has postponed some
 * because of a busy read. Their stacks stay pending, with the frames that are known so far.
 */
bool user_stacks_drain(struct user_stacks *stacks);

/*
 * Counts the reads of a process's memory that have failed because its mmap_lock was held. What is named
 * while this grows may lack frames or names that a later try will have, so it must not be cached.
 */
uint64_t user_stacks_nr_busy_reads(const struct user_stacks *stacks);

/* Reads the names of the managed frames in new stacks, while their code is still there. */
void user_stacks_read_names(struct user_stacks *stacks);

/* Call it about once a second, and whenever the profile @is_new. */
void user_stacks_expire(struct user_stacks *stacks, bool is_new);

/*
 * Call it between intervals. Now and then it closes the files that are no longer in use. If it returns
 * true, their ids may come to mean other files, and the profile must start over.
 */
bool user_stacks_reclaim(struct user_stacks *stacks);

/* Only the user frames, or NULL if there are none. */
const struct stack *user_stacks_name(struct user_stacks *stacks, struct profile *profile,
				     uint32_t id);

/* What the futex call with that stack waits for, in a managed process. */
struct waited_object user_stacks_object(struct user_stacks *stacks, struct profile *profile,
					uint32_t id);

struct sleeper_stack {
	const struct stack *stack; /* NULL if the task has run, or is gone */
	struct waited_object object;
	const char *thread_name; /* in its managed runtime, if it waits for a lock with an owner */
	bool was_notified;	 /* see notified.h */
	bool is_copied; /* false if mmap_lock was busy; @stack then has only its first frame */
	bool is_polled; /* the fibers of its process are read */
	struct sleeper_request answer;
	struct script_lock script_lock;
};

/* The pid of the thread that holds @lock, for which task @pid waits. -1 if unknown. */
int user_stacks_find_owner(struct user_stacks *stacks, const struct script_lock *lock, int pid);

/* Names frames that have no id, as of a fiber. */
const struct stack *user_stacks_name_frames(struct user_stacks *stacks, struct profile *profile,
					    const struct logged_frames *frames);

struct sleeper_stack user_stacks_of_sleeper(struct user_stacks *stacks, struct profile *profile,
					    const struct sleeping_task *task);

struct managed_processes *user_stacks_processes(const struct user_stacks *stacks);
struct user_code *user_stacks_code(struct user_stacks *stacks);

/* Adds source lines, counts the waits with incomplete user stacks, and notes what would help. */
void user_stacks_finish(struct user_stacks *stacks, struct profile *profile);
