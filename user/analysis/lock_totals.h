/* SPDX-License-Identifier: BSD-2-Clause */
/* The waiting and holding of each group of locks (see lock_groups.h). Findings are made from these. */
#pragma once

#include "analysis/hang.h"
#include "analysis/lock_groups.h"
#include "analysis/query.h"
#include "analysis/tally.h"

enum tally_kind {
	BY_LOCK,   /* example: a subject */
	BY_CALLER, /* the kernel's and the application's, as a pair; example: a subject */
	BY_WAITING_THREAD,
	BY_WAITING_PROCESS, /* example: a subject */
	BY_HOLDING_THREAD,  /* example: a holder */
	BY_HOLDING_PROCESS, /* example: a holder */
	BY_SITE,	    /* example: a holder */
	BY_SLEEP_STACK,
	BY_OUTER_LOCK, /* the lock_totals whose holders waited for this lock; example: a lock */
	NR_TALLIES,
};

struct lock_totals {
	struct group_key key;
	/* The waiting charged to this group. Waiting behind a chain is charged to its last lock. */
	uint64_t time;
	uint64_t sampled; /* the part of @time that is estimated from samples */
	struct stats waits;
	uint64_t states[NR_STATES]; /* the waiting, by the holder's state */
	uint64_t in_convoy;
	const struct task *queued_writer;
	uint64_t hold_weight; /* the waiting behind holds of a known length */
	double hold_sum;      /* the sum of hold lengths, each weighted by its waiting */
	struct holds holds;
	bool holds_are_sampled;
	bool is_in_cycle, begins_cycle; /* of a deadlock */
	struct hang hang;
	struct tally tallies[NR_TALLIES];
};

/* Points into the profile and into its own results. */
struct all_lock_totals {
	vec(struct lock_totals *) list;
	struct result *waits, *blame; /* @blame is NULL without holders */
	struct lock_groups groups;
	struct map by_key, by_function, by_address, callers;
	struct arena arena;
};

/* A lock with less waiting than @least stays with the rest of its class, unless it is hung. */
void lock_totals_gather(struct all_lock_totals *all, struct profile *profile,
			const struct filter *filter, uint64_t least);
void lock_totals_free(struct all_lock_totals *all);
