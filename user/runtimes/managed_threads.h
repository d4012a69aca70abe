/* SPDX-License-Identifier: BSD-2-Clause */
/* Searching the threads of a managed process, of which there can be thousands. */
#pragma once

#include "base/map.h"
#include "runtimes/managed.h"

/* All zeroes is an empty one. */
struct thread_search {
	struct managed_view live;
	struct map values; /* what earlier searches have read, by address and size */
	uint64_t fresh_until;
	uint64_t last_owner;
};

/* The thread that holds the lock of @wait, or 0. */
uint64_t managed_find_owner(struct thread_search *search, struct managed_view view,
			    struct managed_wait *wait);

void managed_list_threads(struct thread_search *search, struct managed_view view,
			  struct thread_addresses *threads);

void thread_search_free(struct thread_search *search);
