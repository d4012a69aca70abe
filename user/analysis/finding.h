/* SPDX-License-Identifier: BSD-2-Clause */
/* What one group of locks costs, and why. */
#pragma once

#include "analysis/hang.h"
#include "base/units.h"
#include "profile/profile.h"

#define MAX_NAMED_HOLDERS 3
#define MAX_NAMED_WAITERS 3

/* A thousand such holds fill a second. Below it, the number of holds is more to blame than any one. */
#define LONG_HOLD NS_PER_MS

enum cause {
	CAUSE_UNKNOWN,
	CAUSE_DEADLOCK,
	CAUSE_CONVOY,
	CAUSE_THROTTLED,
	CAUSE_PREEMPTED,
	CAUSE_RECLAIM,
	CAUSE_IO,
	CAUSE_OUTSIDER,
	CAUSE_SLEEPING,
	CAUSE_LONG_HOLDER,
	CAUSE_SHORT_HOLDS,
	CAUSE_GRACE_PERIOD,
	CAUSE_HUNG,
	NR_CAUSES,
};

/* Whether the waiters are only waiting for work, behind a holder that does. */
enum idling {
	NOT_IDLE,
	MAY_BE_IDLE,
	IS_IDLE,
};

/* Points into the profile. */
struct finding {
	uint64_t time, sampled;
	double percent; /* of the time that was not idle; without a budget, of all waiting */
	uint64_t nr_waits, p99;
	struct subject
		subject; /* the type, the lock and the stack with the most waiting; those may be NULL */
	size_t nr_locks;
	bool is_one_lock; /* that one has most of the waiting */
	const struct lock
		*outer; /* much of the waiting is for this, whose holder waits; may be NULL */

	struct finding_waiter {
		const struct task *process;
		double percent;
	} waiters[MAX_NAMED_WAITERS];
	size_t nr_processes, nr_threads; /* that waited; 0 if the profile does not tell */
	const struct lock
		*waited_for; /* by those: @outer if none waited for this one; may be NULL */
	struct hang hang;
	enum idling idling;

	struct finding_holder {
		const struct holder *holder;
		double percent; /* of the waiting that has a known holder */
	} holders[MAX_NAMED_HOLDERS];
	size_t nr_holders;	  /* also those that are not named */
	bool holders_are_waiters; /* and none stands out */
	enum holder_state state;  /* in which they mostly were */
	const struct stack *sleep;
	const struct holder *site; /* one with the commonest site; may be NULL */
	uint64_t hold;		   /* a typical one's length; 0 if it is not known */
	const struct task *queued_writer;

	enum cause cause;
	bool is_hung;	   /* a hang makes up most of its waiting */
	bool begins_cycle; /* its lock is the first of a deadlock */
	bool has_stacks;   /* and not only callers, as a part of brief intervals has */
	bool is_stall;	   /* it is of the one wait that triggered the flight recorder */
};

/* One that may only be waiting for work is not called that. */
static inline bool finding_is_hang(const struct finding *finding)
{
	return finding->is_hung && finding->idling == NOT_IDLE;
}

struct lock_totals;

void finding_draw(struct finding *finding, const struct lock_totals *totals,
		  const struct profile *profile);

/* As function_is_one_of(), for any frame of @stack, which may be NULL. */
bool stack_has_function(const struct stack *stack, const char *const *patterns);
