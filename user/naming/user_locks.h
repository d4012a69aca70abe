/* SPDX-License-Identifier: BSD-2-Clause */
/* User space's part in bpf/abi/futexes.h: classifying the stacks of sleeps, and naming their locks. */
#pragma once

#include "locks/sleep_rules.h"
#include "naming/user_stacks.h"

struct user_locks {
	struct hooks *hooks;	  /* NULL if sleeps are not traced */
	struct sleep_info *infos; /* by stack */
	__u32 *pending;		  /* the stacks that the hooks want to have classified */
	__u64 *idle_calls;
	struct user_stacks *stacks;
	struct map promoted; /* signatures, by the profile's stacks */
};

void user_locks_declare(struct hooks *hooks);
void user_locks_init(struct user_locks *locks, struct hooks *hooks, struct user_stacks *stacks);

/* Classifies the stacks that the hooks have queued since the last call. */
void user_locks_drain(const struct user_locks *locks, struct profile *profile);

/* The class of a stack by its id. Classifies the stack first if it is still pending. */
struct sleep_info user_locks_info(const struct user_locks *locks, struct profile *profile,
				  uint32_t stack);

enum inference {
	IS_NO_LOCK,
	IS_LOCK,
	IS_POOL,
	IS_LED, /* a lock whose holders wait for events */
	NR_INFERENCES,
};

/* The frames of stack @id if its sleeps are on a condition or a semaphore, and else NULL. */
const struct stack *user_locks_condition(const struct user_locks *locks, struct profile *profile,
					 uint32_t id);

/* Classifies the sleeps on a condition that have the frames @stack anew; see bpf/abi/turns.h. */
void user_locks_infer(struct user_locks *locks, struct profile *profile, const struct stack *stack,
		      enum inference inference);

/* Clears the stack's class, because its id is about to be reused. */
void user_locks_forget(const struct user_locks *locks, uint32_t stack);

/* Classifies a user stack without storing the result. @stack may be NULL. */
struct sleep_info user_locks_classify(const struct user_locks *locks, struct profile *profile,
				      uint32_t signature, const struct stack *stack,
				      struct waited_object object);

/* Returns @stack with the application's frame as its caller. @rule is NULL for a release. */
const struct stack *user_locks_trim(struct profile *profile, const struct sleep_rule *rule,
				    const struct stack *stack);

/* @stack must come from user_locks_trim(). */
const struct lock *user_locks_name(const struct user_locks *locks, struct profile *profile,
				   const struct sleep_rule *rule, const struct lock_facts *facts,
				   const struct stack *stack, struct waited_object object);
