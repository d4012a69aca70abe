/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Sleeps that are still open, and whose stacks the hooks would take only as they end (see
 * bpf/sleeps/deferred.h). A hang is made of those, so they are examined from here.
 */
#pragma once

#include "hooks/snapshot.h"
#include "naming/naming.h"
#include "base/units.h"

/* What has been found out about them. All zeroes is empty. */
struct deferred_sleeps {
	struct map known, earlier; /* by thread and start, in this round and in the one before */
	struct map by_futex;	   /* the first of this round's that waits on each */
	uint64_t now;
	bool is_last;
	size_t nr_read; /* stacks, in this round */
};

struct examined_sleep {
	/* Unclassified if neither its stack nor that of a sleep on its futex was read. */
	enum sleep_class class;
	struct subject subject; /* it lacks the stack if that was not read */
};

static inline bool sleep_is_young(const struct wait *wait, uint64_t now)
{
	return wait->start + 500 * NS_PER_MS > now;
}

/* Reading a stack takes some 50 us, so only a round that @is_last reads thousands. */
void deferred_sleeps_begin_round(struct deferred_sleeps *sleeps, uint64_t now, bool is_last);

/* Give it the oldest sleeps first. @task may be NULL. */
struct examined_sleep deferred_sleeps_examine(struct deferred_sleeps *sleeps, struct naming *naming,
					      const struct wait *wait, const struct sleep *sleep,
					      const struct task_record *task);

/* Call it too when the profile is replaced. */
void deferred_sleeps_free(struct deferred_sleeps *sleeps);
