/* SPDX-License-Identifier: BSD-2-Clause */
/* The latest intervals of a trace, each a profile of its own. */
#pragma once

#include "profile/profile.h"

/* All zeroes is an empty history. */
struct history {
	vec(struct profile *) intervals; /* the oldest first */
	vec(size_t) sizes;		 /* when added, since queries add names to a profile */
	uint64_t duration;
	size_t size;
};

/* Takes ownership of @interval. */
void history_add(struct history *history, struct profile *interval);

/*
 * Drops the oldest intervals until at most @nr remain, none is beyond what it takes to cover
 * @duration, and their total size is within a fixed limit. The latest always stays.
 */
void history_trim(struct history *history, size_t nr, uint64_t duration);

void history_free(struct history *history);

static inline struct profile *history_at(const struct history *history, size_t age)
{
	return history->intervals.items[history->intervals.nr - 1 - age];
}

/* Their sum as one run, which retains the intervals if @keeps_intervals. The caller frees it. */
struct profile *history_sum(const struct history *history, bool keeps_intervals);
