/* SPDX-License-Identifier: BSD-2-Clause */
/* All that a profile says of each group of locks: those of one class whose waiters and holders are alike. */
#pragma once

#include "analysis/hang.h"
#include "analysis/lock_groups.h"
#include "analysis/query.h"
#include "analysis/tally.h"

enum tally_kind {
	BY_LOCK,   /* the example is a subject, as for the next */
	BY_CALLER, /* in the kernel and in the application */
	BY_WAITING_THREAD,
	BY_WAITING_PROCESS,
	BY_HOLDING_THREAD, /* the example is a holder, as for the next two */
	BY_HOLDING_PROCESS,
	BY_SITE,
	BY_SLEEP_STACK,
	BY_OUTER_LOCK, /* whose holders waited for this one. The example is the lock */
	NR_TALLIES,
};

struct lock_totals {
	struct group_key key;
	/* With that of those who queued behind its waiters, and without the reverse. */
	uint64_t time;
	uint64_t sampled; /* the part of that which is an estimate */
	struct stats waits;
	uint64_t states[NR_STATES]; /* of its holders, by the waiting that they caused */
	uint64_t in_convoy;
	const struct task *queued_writer;
	uint64_t hold_weight;		/* the waiting behind holds of a known length */
	double hold_sum;		/* of that length, for each nanosecond of it */
	bool is_in_cycle, begins_cycle; /* of a deadlock */
	struct hang hang;
	struct tally tallies[NR_TALLIES];
};

/* Points into the profile and into its own results. */
struct all_lock_totals {
	vec(struct lock_totals *) classes;
	struct result *waits, *blame; /* @blame is NULL without holders */
	struct lock_groups groups;
	struct map by_key, by_function, by_address, callers;
	struct arena arena;
};

/* A lock with less waiting than @least stays with the rest of its class, unless it is hung. */
void lock_totals_gather(struct all_lock_totals *all, struct profile *profile,
			const struct filter *filter, uint64_t least);
void lock_totals_free(struct all_lock_totals *all);
