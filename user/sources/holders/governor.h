/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeping the cost of holders low, whatever the load. */
#pragma once

#include "hooks/tables.h"

struct governor {
	struct hooks *hooks;
	uint64_t since;	    /* the start of the present measurement */
	uint64_t nr_events; /* meanwhile; for the caller to raise */
	uint64_t throttled_at, mmap_contended_at, mmap_detached_at;
	uint64_t mmap_locks, mmap_waited; /* the hooks' counts at @since */
};

void governor_init(struct governor *governor, struct hooks *hooks);

/*
 * Call it after each drain. If events come too fast, has more locks sampled, at a longer period. If
 * mmap_lock is taken very often and not waited for, detaches its hooks until it is.
 */
void governor_adjust(struct governor *governor, uint64_t now);
