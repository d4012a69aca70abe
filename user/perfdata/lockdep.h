/* SPDX-License-Identifier: BSD-2-Clause */
/* The order of lockdep's events: acquire, perhaps contended, acquired, and release. */
#pragma once

#include "perfdata/event.h"

/*
 * One task's locks, each kept from its acquire until its slot is reused after its release. A zeroed
 * struct is empty. Free it with vec_free().
 */
struct held_locks {
	struct held_lock {
		uint64_t address;
		uint32_t depth; /* a reader can take it again */
		bool is_reader;
		uint8_t last; /* enum lock_event */
		struct event contended;
	} * items;
	size_t nr, room;
};

/*
 * Returns the failure counter for an out-of-order event, and otherwise NR_FAILURES. If the event
 * ends a wait, @begin is set to the event that began it, which is valid until the next call.
 */
enum failure lockdep_check(struct held_locks *held, const struct event *event,
			   const struct event **begin);
