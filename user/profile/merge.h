/* SPDX-License-Identifier: BSD-2-Clause */
/* Adding up profiles from many runs or hosts. */
#pragma once

#include "profile/profile.h"

/* The sum keeps those of @keys that all its parts have. */
struct merger *merger_new(uint32_t keys);

/*
 * For the intervals of one trace. A lock gets a single name, even if the intervals name it after
 * different callers.
 */
struct merger *merger_new_for_trace(uint32_t keys);

/* Once the sum has @limit rows and names, further waits lose keys and count as FAILURE_DATA. */
void merger_set_limit(struct merger *merger, size_t limit);

/*
 * Keeps no pointer into @part. A part that follows an interval continues that interval's run, and
 * the sum's open waits and blocked tasks are then those of the latest part. The sum has
 * intervals if all its parts do.
 */
void merger_add(struct merger *merger, const struct profile *part);

/* Likewise for one interval of a trace, which becomes one of the sum's intervals too. */
void merger_add_interval(struct merger *merger, const struct profile *part);

/* Frees the merger. The caller owns the sum. */
struct profile *merger_finish(struct merger *merger);

/* A deep copy of @profile, with only the names that it uses. */
struct profile *profile_copy(const struct profile *profile);

size_t merger_size(const struct merger *merger); /* in rows */
