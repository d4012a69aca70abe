/* SPDX-License-Identifier: BSD-2-Clause */
/* Following the holder events, to split each wait among those who held its lock meanwhile. */
#pragma once

#include "blame/receiver.h"

/* @tick_seed is the one that the source gives to next_tick(). */
struct blame *blame_new(blame_receiver *receive, void *context, uint64_t tick_seed);
void blame_free(struct blame *blame);

/* Takes the events in the order of their times. */
void blame_follow(struct blame *blame, const struct holder_event *event);

/* The same at less cost, for the end of a wait: see split_wait(). */
void blame_follow_coarsely(struct blame *blame, const struct holder_event *end);

/* Events were lost. The waits that are open now will be charged to nobody. */
void blame_forget(struct blame *blame);

/* Forgets @locker's wait for @lock, whose end event was lost. */
void blame_drop_wait(struct blame *blame, uint32_t locker, uint64_t lock);

/* Finds the chains among the waits that are still open. Call it before ending them as failed. */
void blame_link_open_waits(struct blame *blame, uint64_t now);

/* Calls @keep with each stack that a wait may yet be charged with, so its id is not reused. */
void blame_list_stacks(const struct blame *blame, void (*keep)(void *context, uint32_t id),
		       void *context);

/*
 * If many tasks and chains have piled up, frees those that no open wait needs, and returns true.
 * The source must then send the names of its tasks again.
 */
bool blame_sweep(struct blame *blame);
