/* SPDX-License-Identifier: BSD-2-Clause */
/* What one group of locks costs, and why. */
#pragma once

#include "analysis/gain.h"
#include "analysis/hang.h"
#include "base/units.h"
#include "profile/profile.h"

#define MAX_NAMED_HOLDERS 3
#define MAX_NAMED_WAITERS 3

/* Below this length, contention is due more to the number of holds than to any one of them. */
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
	CAUSE_POOL_EXHAUSTED,
	CAUSE_OVERSUBSCRIBED,
	NR_CAUSES,
};

/* Whether the holder is waiting for work, so that its waiters are really idle too. */
enum idling {
	NOT_IDLE,
	MAY_BE_IDLE,
	IS_IDLE,
};

/* Points into the profile. */
struct finding {
	uint64_t time, sampled;
	/* The part of @time that is from a sample of sleeps. @sampled is from spinning. */
	uint64_t estimated;
	double percent; /* of the time that was not idle; without a budget, of all waiting */
	uint64_t nr_waits, p99;
	/* The type, lock and stack with the most waiting. The lock and the stack may be NULL. */
	struct subject subject;
	size_t nr_locks;
	bool is_one_lock; /* subject.lock has most of the waiting */
	/* A lock whose holder waits for this one, if much of the waiting is for it; else NULL. */
	const struct lock *outer;

	struct finding_waiter {
		const struct task *process;
		const char *service;
		double percent;
	} waiters[MAX_NAMED_WAITERS];
	size_t nr_processes, nr_threads; /* that waited; 0 if the profile does not tell */
	const char *fibers; /* their name if they, and not threads, have waited; else NULL */
	double mean_waiters;
	/* What @waiters wait for: the outer lock if this one has no waiters of its own. May be NULL. */
	const struct lock *waited_for;
	struct hang hang;
	enum idling idling;

	struct finding_holder {
		const struct holder *holder;
		double percent; /* of the waiting that has a known holder */
	} holders[MAX_NAMED_HOLDERS];
	size_t nr_holders; /* also those that are not named */
	/* A process that does most of the holding, and little of the waiting; or NULL. */
	const struct task *outsider;
	bool holders_are_waiters;  /* the same threads hold and wait, and none dominates */
	enum holder_state state;   /* the holders' commonest state */
	const struct stack *sleep; /* where they slept, if asleep; may be NULL */
	const struct holder *site; /* a holder with the commonest site; may be NULL */
	uint64_t hold;		   /* the length of a typical hold; 0 if unknown */
	const struct task *queued_writer;

	enum cause cause;
	struct gain gain;
	bool is_among_services; /* its waiters are one of several services that were traced */
	bool is_services_worst; /* of a service for which locks are a bottleneck */
	bool is_hung;		/* a hang makes up most of its waiting */
	bool begins_cycle;	/* its lock is the first of a deadlock */
	bool has_stacks;	/* false if the profile has only callers, as brief intervals do */
	bool is_stall;		/* it describes the one wait that triggered the flight recorder */
};

/* A hung lock does not count as a hang if its waiters may only be waiting for work. */
static inline bool finding_is_hang(const struct finding *finding)
{
	return finding->is_hung && finding->idling == NOT_IDLE;
}

struct lock_totals;

void finding_init(struct finding *finding, const struct lock_totals *totals,
		  const struct profile *profile);
