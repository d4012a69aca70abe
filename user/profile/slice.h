/* SPDX-License-Identifier: BSD-2-Clause */
/* Cutting a profile down to a range of time, for --from and --to. */
#pragma once

#include "base/moment.h"
#include "profile/profile.h"

struct time_range {
	struct moment from, to; /* either may be MOMENT_NONE */
};

static inline bool time_range_is_set(const struct time_range *range)
{
	return range->from.kind || range->to.kind;
}

/*
 * Keeps the intervals in @range, and makes the rest of @profile their sum, as if tracing had
 * stopped there. An offset counts from the start of each run. @name is for errors.
 */
int profile_slice(struct profile *profile, const struct time_range *range, const char *name);
