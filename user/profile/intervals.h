/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A profile's waiting over time. To bound their memory, the intervals become brief (rows by type,
 * class and caller only) once they have too many rows. After that, neighbours are joined.
 */
#pragma once

#include "profile/profile.h"

/* Under heavy contention some wait is always open. An interval shows only those older than this. */
#define NOTEWORTHY_AGE (10 * NS_PER_MS)

/* The keys of the intervals of @whole. */
uint32_t intervals_keys(const struct profile *whole);

/* Takes ownership of the interval's part. */
void intervals_add(struct profile *whole, const struct interval *interval);

void intervals_make_brief(struct profile *whole);
void intervals_drop(struct profile *whole);

/*
 * Adds @part to @sum. Both must share their interned objects. Open waits are left out unless
 * @is_last. @indexes are for the rows and the blame of @sum.
 */
void interval_part_add(struct profile *sum, struct map indexes[2], const struct profile *part,
		       bool is_last);

/* Builds brief intervals for a source that reports only once. Set the first two fields. */
struct brief_intervals {
	struct profile *whole;
	uint64_t start; /* of the current interval */
	struct rows rows;
	struct map indexes;
};

/* Where to add waits of @subject in the current interval. Valid until the next call. */
struct stats *brief_intervals_at(struct brief_intervals *intervals, const struct subject *subject);

/* Shows a wait as open at the end of the current interval. */
void brief_intervals_add_open(struct brief_intervals *intervals, const struct subject *subject,
			      uint64_t age);
/* Likewise in the earlier intervals, for a wait from @start to @end that was discovered late. */
void brief_intervals_add_past(struct brief_intervals *intervals, const struct subject *subject,
			      uint64_t start, uint64_t end);

/* Ends the current interval, and adds it to the whole profile. */
void brief_intervals_cut(struct brief_intervals *intervals, uint64_t end);

void brief_intervals_free(struct brief_intervals *intervals);
