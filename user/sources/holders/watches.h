/* SPDX-License-Identifier: BSD-2-Clause */
/* User space's part in the hooks' struct lock_watch. */
#pragma once

#include "hooks/tables.h"
#include "sources/waits/reclaim.h"

/* Open waits whose end is known to be lost. */
struct stale_waits {
	struct stale_wait {
		const struct wait *live;
		uint32_t locker;
	} * items;
	size_t nr, room;
};

/*
 * A wait whose end is lost stays in its lock's count of waiters, and the hooks would then write
 * events about that lock for ever. This corrects the counts from the waits that are open.
 */
void watches_recount(const struct hooks *hooks, const struct stale_waits *stale);

/*
 * If watch @index is sampling a lock whose holder has not changed since before the last tick, fills
 * @sample with the event that the release would write, and returns true.
 */
bool watches_pending_sample(const struct hooks *hooks, uint32_t index, uint64_t now,
			    struct holder_event *sample);

void watches_keep_stacks(const struct hooks *hooks, struct reclaim *reclaim);
