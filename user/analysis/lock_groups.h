/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Groups the locks that share a finding. A class is one group, except that a lock with much of the
 * class's waiting is set apart. Groups with similar waiters and holders can then be joined again.
 */
#pragma once

#include "analysis/query.h"

struct group_key {
	const void *name; /* of the class; or for a lock without one, its caller */
	uint64_t type;
	const void *group; /* NULL for the rest of the class */
};

/* All zeroes sets no lock apart. */
struct lock_groups {
	struct map instances; /* by struct lock_id */
	struct map joined;    /* by key: the key of the group that it has joined */
	struct arena arena;
};

/*
 * @waits must be grouped by lock and process. A lock with less waiting than @least is set apart only
 * if it is hung.
 */
void lock_groups_init(struct lock_groups *groups, const struct result *waits, uint64_t least);
void lock_groups_free(struct lock_groups *groups);

struct group_key lock_groups_key(const struct lock_groups *groups, const struct subject *subject);
void lock_groups_join(struct lock_groups *groups, const struct group_key *key,
		      const struct group_key *into);
