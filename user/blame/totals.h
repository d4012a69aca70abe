/* SPDX-License-Identifier: BSD-2-Clause */
/* Adding up the shares of waits by row and holder. */
#pragma once

#include "blame/namer.h"

/* Remembers who held up the @nr_slowest longest waits. @profile must outlive it. */
struct blame_totals *blame_totals_new(struct profile *profile, const struct blame_names *names,
				      size_t nr_slowest);
void blame_totals_free(struct blame_totals *totals);

/*
 * N threads that wait for each other make up to N^2 pairs of a row and a holder. Beyond @max_pairs,
 * a new pair's blame goes to a pool: a row for all those that differ only in their waiting task.
 */
void blame_totals_limit_pairs(struct blame_totals *totals, size_t max_pairs);

/* Its context is a struct blame_totals. */
blame_receiver blame_totals_add;

/* An interval's events reach a moment further than its sums. This leaves that much to the next one. */
void blame_totals_carry(struct blame_totals *next, const struct blame_totals *closed);

/* Likewise, the holders of the slowest waits that have ended @since. Both must be of one profile. */
void blame_totals_carry_slowest(struct blame_totals *next, const struct blame_totals *closed,
				uint64_t since);

/*
 * Adds the blame for @row to the profile. @waits are all that the row has. Those that had no event
 * are charged like the sampled ones, or else to nobody.
 */
void blame_totals_close_row(struct blame_totals *totals, uint32_t row,
			    const struct subject *subject, const struct stats *waits,
			    bool events_were_lost);

/*
 * Call it once all rows are closed. Adds the pools to the profile, and gives its slowest waits their
 * holders. Their starts are still by the events' clock.
 */
void blame_totals_finish(const struct blame_totals *totals);

/* The rows that have had waits. Fails beyond the last. */
bool blame_totals_nth_row(const struct blame_totals *totals, size_t n, uint32_t *row);
