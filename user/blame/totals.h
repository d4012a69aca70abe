/* SPDX-License-Identifier: BSD-2-Clause */
/* Adding up the shares of waits by row and holder. */
#pragma once

#include "blame/namer.h"

/* Also records the holders for the @nr_slowest longest waits. @profile must outlive the totals. */
struct blame_totals *blame_totals_new(struct profile *profile, const struct blame_names *names,
				      size_t nr_slowest);
void blame_totals_free(struct blame_totals *totals);

/*
 * N threads that wait for each other make up to N^2 pairs of a row and a holder. Beyond @max_pairs,
 * a new pair's blame goes to a pool: a row for all those that differ only in their waiting task.
 */
void blame_totals_limit_pairs(struct blame_totals *totals, size_t max_pairs);

/* Whether the wait that ends with @end would now be among the slowest. */
bool blame_totals_is_slow(const struct blame_totals *totals, const struct holder_event *end);

/* Its context is a struct blame_totals. */
blame_receiver blame_totals_add;

/* An interval's events extend slightly past its sums. Carries the excess over to @next. */
void blame_totals_carry(struct blame_totals *next, const struct blame_totals *closed);

/*
 * Likewise for the holders of the slowest waits that ended at or after @since. Both totals must be
 * for the same profile.
 */
void blame_totals_carry_slowest(struct blame_totals *next, const struct blame_totals *closed,
				uint64_t since);

/*
 * Adds the blame for @row to the profile. @waits are the row's complete sums. Waits that had no
 * event are charged like the sampled ones, or else to the unknown holder.
 */
void blame_totals_close_row(struct blame_totals *totals, uint32_t row,
			    const struct subject *subject, const struct stats *waits,
			    bool events_were_lost);

/*
 * Call it once all rows are closed. Adds the pools to the profile, and gives the profile's slowest
 * waits their holders. The starts of those waits must still be in the events' clock.
 */
void blame_totals_finish(const struct blame_totals *totals);

/* Sets @row to the @n-th row that has had waits. Returns false past the last. */
bool blame_totals_nth_row(const struct blame_totals *totals, size_t n, uint32_t *row);
