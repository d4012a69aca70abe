/* SPDX-License-Identifier: BSD-2-Clause */
/* Adding up profiles from many runs or hosts. */
#pragma once

#include "profile/profile.h"

/* The sum tells rows apart by those of @keys that all its parts have. */
struct merger *merger_new(uint32_t keys);

/* Once it has so many rows and names, further waits lose keys and count as FAILURE_DATA. */
void merger_set_limit(struct merger *merger, size_t limit);

/*
 * Copies all that it needs. A part that follows an interval is taken to continue its run: what is
 * open or blocked in the sum is as in the last of them.
 */
void merger_add(struct merger *merger, const struct profile *part);

/* Frees the merger. The caller owns the sum. */
struct profile *merger_finish(struct merger *merger);

/* One that shares nothing with @profile, and has only the names that it needs. */
struct profile *profile_copy(const struct profile *profile);

size_t merger_size(const struct merger *merger); /* in rows */
