/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeping the cost of holders low, whatever the load. */
#pragma once

#include "hooks/tables.h"

struct governor {
	struct hooks *hooks;
	uint64_t since;	    /* the start of the present measurement */
	uint64_t nr_events; /* since then; the caller increments it */
	uint64_t throttled_at, mmap_contended_at, mmap_detached_at;
	uint64_t mmap_locks, mmap_waited; /* the hooks' counts at @since */
};

void governor_init(struct governor *governor, struct hooks *hooks);

/*
 * Call after each drain. If events come too fast, raises the throttle, so that more locks are
 * sampled and at a longer period. If mmap_lock is taken very often but is not contended, detaches
 * its hooks for a while.
 */
void governor_adjust(struct governor *governor, uint64_t now);
