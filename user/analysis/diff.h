/* SPDX-License-Identifier: BSD-2-Clause */
/* Comparing two profiles by names that survive a reboot and a rebuild, and by rates. */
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
	double more_waiting; /* nanoseconds a second; negative for less */
};

struct diff {
	struct key_list by;
	struct result *results[NR_SIDES];
	vec(struct change) changes; /* largest first, in either direction */
	struct change total;
	/*
	 * The larger of the rise of all waiting and that of any row, as a percentage of all before.
	 */
	double regression;
	const char *regressed[MAX_KEYS]; /* the labels of that row, or NULLs for all waiting */
	struct map strings;
};

/* The profiles and the filter must outlive the diff. */
struct diff *diff_new(const struct query *query, struct profile *profiles[NR_SIDES]);
void diff_free(struct diff *diff);

/* @amount, of one side, for each second of that. */
double diff_rate(const struct diff *diff, enum side side, uint64_t amount);

/* From one to the other, in percent. Infinite if only the first is 0. */
double percent_change(double before, double after);
