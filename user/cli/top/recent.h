/* SPDX-License-Identifier: BSD-2-Clause */
/* The recent intervals of lockstat top. Rows are matched across intervals by name. */
#pragma once

#include "output/columns.h"
#include "profile/history.h"

#define MAX_INTERVALS 60
#define NR_GROUPINGS  8

struct grouping {
	const char *name;
	struct key_list by;
};

/* All zeroes is empty. */
struct recent {
	struct history history;
	/* Maps from a row's name to its wait time, by age and grouping. Filled on first use. */
	struct map times[MAX_INTERVALS][NR_GROUPINGS];
};

const struct grouping *grouping_at(unsigned int index);

/* Takes ownership of @profile. */
void recent_add(struct recent *recent, struct profile *profile);
void recent_free(struct recent *recent);

/* The nanoseconds that the row @name waited, @age intervals ago. */
uint64_t recent_time(struct recent *recent, const struct query *query, unsigned int grouping,
		     size_t age, const char *name);

/* A row's name: escaped, and the same in every interval. */
const char *row_name(const struct key_list *by, const struct subject *subject,
		     char name[ESCAPED_CELL_SIZE]);
