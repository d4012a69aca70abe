/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Where threads sleep when they are in no traced wait. A stack for each such sleep would be too costly,
 * so the sleeping threads are sampled, and each thread's idle time is divided as its samples are.
 */
#pragma once

#include "sources/source.h"
#include "runtimes/activity.h"

struct idle_sites *idle_sites_new(struct capture_context *context);
void idle_sites_free(struct idle_sites *sites);

/* Takes samples if some are due, for about a millisecond at most. Call it often. */
void idle_sites_sample(struct idle_sites *sites, uint64_t now);
/* As tracing stops: samples all threads, however long that takes. */
void idle_sites_complete(struct idle_sites *sites, const struct snapshot *snapshot);

/*
 * Adds the activities of the thread of @row to the profile, and corrects the row's unseen time. Of its idle
 * time, it has spent @for_turns where threads take turns.
 */
void idle_sites_divide(struct idle_sites *sites, struct budget_row *row, uint64_t for_turns);

/* Begins the next interval. @snapshot has the threads that are left. */
void idle_sites_carry(struct idle_sites *sites, const struct snapshot *snapshot);
/* Adds a row to the profile, for @time of that @thread. @site may be NULL. */
void idle_sites_add(struct idle_sites *sites, const struct budget_row *thread,
		    const struct stack *site, const struct activity *activity, uint64_t time);

/* The profile has been cleared. If it @is_new, the samples point to nothing. */
void idle_sites_resume(struct idle_sites *sites, bool is_new);
