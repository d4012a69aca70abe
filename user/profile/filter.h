/* SPDX-License-Identifier: BSD-2-Clause */
/* Which of a profile's waits a query looks at. */
#pragma once

#include "profile/profile.h"

struct string_list {
	const char **items;
	size_t nr, room;
};

struct number_list {
	uint64_t *items;
	size_t nr, room;
};

struct range_list {
	struct range {
		uint64_t start, end;
	} * items;
	size_t nr, room;
};

/*
 * A wait must match one value of each non-empty list; pids, tids and names count as one list. A
 * zeroed filter matches everything.
 */
struct filter {
	struct string_list functions;  /* one of them must be in the stack */
	struct string_list lock_names; /* as they are printed, or &cache */
	struct range_list lock_ranges;
	struct number_list pids, tids, cpus;
	struct string_list names;   /* of processes */
	struct string_list cgroups; /* each includes its descendants */
	const char *service;	    /* the profile's own string, or NULL */
	uint64_t rejected_types;    /* a bit for each enum wait_kind */
};

/* Copies the lists, but shares the strings. */
struct filter filter_copy(const struct filter *filter);
void filter_free(struct filter *filter);

/* The keys that the filter needs. */
uint32_t filter_needs(const struct filter *filter);

/* Whether it selects locks by more than their class: by address, slab cache or index. */
bool filter_needs_instances(const struct filter *filter);

enum match {
	MATCH_NO,
	MATCH_YES,
	MATCH_UNKNOWN, /* the subject has lost a key that the filter needs */
};

/*
 * Collects the matching locks in @locks. This is a separate pass because "lock@function" selects
 * all waits for any lock that is taken in that function.
 */
void filter_find_locks(const struct filter *filter, const struct profile *profile,
		       struct map *locks);

/* If @locks is NULL, any lock matches. */
enum match filter_match(const struct filter *filter, const struct map *locks,
			const struct subject *subject);

/* Whether @name, which may be NULL, names @variable or a member or element of it. */
bool lock_name_is_in(const char *name, const char *variable);

/* Whether a process with this @comm is called @name, which may be longer than the kernel keeps. */
bool comm_is(const char *comm, const char *name);
