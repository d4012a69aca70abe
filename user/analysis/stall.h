/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finding stalls in a trace's intervals. A stall is a wait that reaches the trigger, or a deadlock,
 * along with the long waits that overlap it on the same lock or on a lock whose chain leads there.
 *
 * An interval skips a wait that ends while it is being cut: too late for its sums, and no longer
 * open. The next interval has it.
 */
#pragma once

#include "analysis/query.h"
#include "profile/lock_id.h"

#define STALL_TEXT_SIZE 512

struct stalled_lock {
	struct lock_id id;
	uint64_t until; /* the latest end of a long wait for it */
	bool is_old;	/* its stall began in an earlier interval */
};

/* Set only @trigger and @filter. */
struct stall_finder {
	uint64_t trigger;
	const struct filter *filter;
	vec(struct stalled_lock) locks;
	uint64_t now; /* the end of the latest interval */
	uint64_t last_duration;

	/* Of the last stall's first wait: */
	struct lock_id lock;
	uint32_t thread;
	bool is_open;
	bool was_skipped; /* by the latest interval */
};

/*
 * Returns true if @may_begin and a new stall shows in @interval. Sets interval->stall in that
 * interval, and in later ones until the stall's wait has ended.
 */
bool stall_finder_follow(struct stall_finder *finder, struct profile *interval, bool may_begin);
void stall_finder_free(struct stall_finder *finder);

/* The wait of the result's stall. NULL if there is none, or if a deadlock already explains it. */
const struct slow *stall_of(const struct result *result);

/* Whether @other is a wait for a lock in the chain of @wait, at the same time. */
bool is_in_chain(const struct slow *wait, const struct slow *other);

/* As in "nginx (tid 12) waited 2.00 s for mmap_lock, held by agent (tid 9)". Not escaped. */
const char *stall_text(const struct slow *wait, char buffer[STALL_TEXT_SIZE]);
