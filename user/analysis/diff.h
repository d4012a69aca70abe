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
	double more_waiting; /* nanoseconds per second; negative for a decrease */
};

struct diff {
	struct key_list by;
	struct result *results[NR_SIDES];
	vec(struct change) changes; /* largest first, in either direction */
	size_t nr_changes;	    /* also those beyond the limit */
	struct change total;
	/*
	 * The largest increase in waiting, in the total or in any one row, as a percentage of the
	 * total before.
	 */
	double regression;
	const char *regressed[MAX_KEYS]; /* that row's labels, or NULLs for the total */
	struct map strings;
};

/* The profiles and the filter must outlive the diff. */
struct diff *diff_new(const struct query *query, struct profile *profiles[NR_SIDES]);
void diff_free(struct diff *diff);

/* @amount per second of that side's profile. */
double diff_rate(const struct diff *diff, enum side side, uint64_t amount);

/* The change from @before to @after, in percent. Infinite if only @before is 0. */
double percent_change(double before, double after);
