/* SPDX-License-Identifier: BSD-2-Clause */
/* Adding up the shares of waits by row and holder, and naming what they refer to. */
#pragma once

#include "blame/blame.h"
#include "profile/profile.h"

/* How the source names its ids. */
struct blame_names {
	void *context;
	const struct task *(*task)(void *context, const struct task_name *name);
	const char *(*cgroup)(void *context, uint64_t id);
	const struct stack *(*stack)(void *context, uint32_t id, enum site_kind kind);
	const struct lock *(*lock)(void *context, uint64_t address, uint8_t type);
};

/* Remembers who held up the @nr_slowest longest waits. @profile must outlive it. */
struct blame_totals *blame_totals_new(struct profile *profile, const struct blame_names *names,
				      size_t nr_slowest);
void blame_totals_free(struct blame_totals *totals);

/* Its context is the ledger. */
blame_receiver blame_totals_add;

/*
 * Adds the blame for @row to the profile. @waits are all that the row has, and those that the
 * journal missed are charged to nobody. NULL says that it has missed none.
 */
void blame_totals_close_row(struct blame_totals *totals, uint32_t row,
			    const struct subject *subject, const struct stats *waits);

/* Gives the profile's slowest waits their holders. Their starts are still the journal's. */
void blame_totals_explain_slowest(const struct blame_totals *totals);

/* The rows that have had waits. Fails beyond the last. */
bool blame_totals_nth_row(const struct blame_totals *totals, size_t n, uint32_t *row);
