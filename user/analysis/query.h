/* SPDX-License-Identifier: BSD-2-Clause */
/* Filtering, grouping and sorting a profile's rows. */
#pragma once

#include "analysis/budget.h"
#include "profile/field.h"
#include "profile/filter.h"
#include "profile/key_list.h"
#include "profile/label.h"

struct field_list {
	enum field fields[NR_FIELDS];
	unsigned int nr;
};

/* Appends @field unless it is already in the list. */
void field_list_add(struct field_list *list, enum field field);

struct query {
	struct key_list by;
	struct field_list sort; /* largest first */
	size_t nr_slowest;
	bool with_sites;      /* also report the holders' stacks */
	bool shows_handover;  /* as a holder of its own, and not as part of [unknown] */
	bool has_all_blocked; /* also the tasks that woke soon after tracing began */
	size_t limit;	      /* 0 for all rows */

	/* A wait that lost a key the filter needs might have matched, so it goes in [overflow]. */
	struct filter filter;
};

/* The keys that a profile must have for @query. */
uint32_t query_needs(const struct query *query);

/* Whether the profile's intervals, if it has any, can answer @query too. */
bool query_fits_intervals(const struct query *query, const struct profile *profile);

struct unclassified {
	struct rows rows;     /* by stack, longest first */
	uint64_t count, time; /* also of those beyond the limit */
};

/* Points into the profile, which must outlive it. */
struct result {
	struct profile *profile;
	struct query query; /* shares the filter's lists, which must outlive the result too */
	struct key_list by;
	struct rows rows;      /* a row's subject is that of any one of its waits */
	struct rows blocked;   /* longest first; ties are grouped by stack */
	struct rows spins;     /* by type, and by stack or caller as @rows; largest first */
	struct rows deadlocks; /* the cycles with a step that passes the filter */
	struct unclassified futex_sleeps, kernel_sleeps;
	struct budget_summary budget;
	struct slowest slowest;
	const struct stall *stall; /* NULL if there is none, or it does not pass the filter */
	struct result *sites;	   /* the same waiting by type and holder's stack; may be NULL */
	uint64_t own_time;	   /* of all rows, also those beyond the limit */
	uint64_t count, nr_rows, unfinished; /* likewise */
	uint64_t unfinished_time;	     /* an upper bound */
};

struct result *query_run(const struct query *query, struct profile *profile);
void result_free(struct result *result);

static inline bool result_has_holders(const struct result *result)
{
	return result->by.bits & HOLDER_KEYS;
}

/* For formats with one stack per row: the waiter's stack if that is a key, else the holder's. */
static inline enum key result_stack_key(const struct result *result)
{
	return key_list_has(&result->by, KEY_STACK) ? KEY_STACK : KEY_HOLDER_STACK;
}

static inline const struct stack *result_stack(const struct result *result,
					       const struct subject *subject)
{
	return result_stack_key(result) == KEY_STACK ? subject->stack : subject_site(subject);
}

/* @ns as a percentage of all the waiting in @result. */
double result_share(const struct result *result, uint64_t ns);

/*
 * Keeps the first @limit rows. With all keys but the last, a row is part of a group, and the largest
 * row of each of the @nr_groups largest groups stays too.
 */
void result_truncate_by_group(struct result *result, size_t limit, size_t nr_groups);
