/* SPDX-License-Identifier: BSD-2-Clause */
/* The recent intervals of lockstat top. Rows are matched across intervals by name. */
#pragma once

#include "output/columns.h"

#define MAX_INTERVALS 60
#define NR_GROUPINGS  8

struct grouping {
	const char *name;
	struct key_list by;
};

/* All zeroes is an empty history. */
struct history {
	struct interval {
		struct profile *profile;
		struct map
			times[NR_GROUPINGS]; /* by a row's name; filled when it is first needed */
	} intervals[MAX_INTERVALS];	     /* the latest first */
	size_t nr;
};

const struct grouping *grouping_at(unsigned int index);

/* Takes ownership of @profile. */
void history_add(struct history *history, struct profile *profile);
void history_free(struct history *history);

/* The nanoseconds that the row @name waited, @age intervals ago. */
uint64_t history_time(struct history *history, const struct query *query, unsigned int grouping,
		      size_t age, const char *name);

/* Merges all intervals into one run. The caller frees the result. */
struct profile *history_sum(const struct history *history);

/* A row's name: escaped, and the same in every interval. */
const char *row_name(const struct key_list *by, const struct subject *subject,
		     char name[ESCAPED_CELL_SIZE]);
