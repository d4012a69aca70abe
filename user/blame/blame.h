/* SPDX-License-Identifier: BSD-2-Clause */
/* Following the journal, to split each wait among those who held its lock meanwhile. */
#pragma once

#include "blame/lock_state.h"

/* Gets each wait that has a row, as it ends. The shares are tidy, and add up to its length. */
typedef void blame_receiver(void *context, const struct holder_event *end,
			    const struct shares *shares);

struct blame *blame_new(blame_receiver *receive, void *context);
void blame_free(struct blame *blame);

/* Takes the entries in the order of their times. */
void blame_follow(struct blame *blame, const struct holder_event *entry);

/* Entries were lost. The waits that are open now will be charged to nobody. */
void blame_forget(struct blame *blame);

/* Finds the chains among the waits that are still open. Those can then be ended as failed. */
void blame_link_open_waits(struct blame *blame, uint64_t now);

/*
 * For ids and memory to be used again: calls @keep with each stack that a wait may yet be charged
 * with.
 */
void blame_list_stacks(const struct blame *blame, void (*keep)(void *context, uint32_t id),
		       void *context);

/* How many tasks and chains it remembers, which only grows. */
size_t blame_size(const struct blame *blame);
