/* SPDX-License-Identifier: BSD-2-Clause */
/* Compares the rates of two profiles, matching rows by names that survive a reboot or rebuild. */
#pragma once

#include "analysis/query.h"

enum side {
	BEFORE,
	AFTER,
	NR_SIDES,
};

struct change {
	const char *labels[MAX_KEYS]; /* in the order of the keys */
	struct stats sides[NR_SIDES];
	double more_waiting;   /* nanoseconds per second; negative for a decrease */
	double variance;       /* of @more_waiting, from the spread between seconds */
	const char *main_lock; /* the class with the most waiting; NULL unless diff.has_locks */
	uint64_t main_lock_time;
	bool has_blocked; /* includes tasks blocked before tracing, which are in no interval */
};

struct diff {
	struct key_list by;
	struct result *results[NR_SIDES];
	vec(struct change) changes; /* largest first, in either direction */
	size_t nr_changes;	    /* also those beyond the limit */
	struct change total;
	bool has_locks;	  /* the rows are callers, and have their main lock */
	bool knows_noise; /* both sides have two seconds or more, with the keys of the rows */
	/*
	 * The largest increase in waiting, in the total or in any one row, as a percentage of the
	 * total before. With a noise floor, it is 0 for a row that is within noise or below the floor.
	 */
	double regression;
	const char *regressed[MAX_KEYS]; /* that row's labels, or NULLs for the total */
	struct map strings;
	struct map indexes; /* by labels, while the diff is being made */
};

/*
 * The profiles and the filter must outlive the diff. @noise_floor is a percentage of the threads' time,
 * or negative for none.
 */
struct diff *diff_new(const struct query *query, struct profile *profiles[NR_SIDES],
		      double noise_floor);
void diff_free(struct diff *diff);

/* False if the noise is not known. */
bool change_is_noise(const struct diff *diff, const struct change *change);

/* @amount per second of that side's profile. */
double diff_rate(const struct diff *diff, enum side side, uint64_t amount);

/* The change from @before to @after, in percent. Infinite if only @before is 0, and -100 only if @after is. */
double percent_change(double before, double after);
