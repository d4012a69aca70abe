/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Sleeps that are still open, and whose stacks the hooks would take only as they end (see
 * bpf/sleeps/deferred.h), or had no room for. A hang is made of those, so they are examined from here.
 */
#pragma once

#include "naming/naming.h"
#include "sources/waits/open_wait.h"

/* What has been found out about them. All zeroes is empty. */
struct deferred_sleeps {
	struct map known, earlier; /* by thread and start, in this round and in the one before */
	struct map by_futex;	   /* the first of this round's that waits on each */
	struct map holds;	   /* for stuck_look_at_owner() */
	uint64_t now;
	int pauses_left;
	bool is_last;
	size_t nr_read; /* stacks, in this round */
};

/* Finds out what those of @open wait for. This must be done before the budget is read. */
void deferred_sleeps_examine(struct deferred_sleeps *sleeps, struct naming *naming,
			     struct open_waits *open, uint64_t now, bool is_last);

/* Call it too when the profile is replaced. */
void deferred_sleeps_free(struct deferred_sleeps *sleeps);
