/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Passes a trace's profiles from one thread to another. The queue is bounded. If its consumer falls
 * behind, later intervals are merged into one, which counts them as DIAG_MERGED_INTERVALS. No wait
 * is lost.
 */
#pragma once

#include "profile/profile.h"

/* Raises an error and returns NULL if no descriptor is free. */
struct interval_queue *interval_queue_new(void);

/* Also frees the profiles that are still in it. */
void interval_queue_free(struct interval_queue *queue);

/* Takes ownership of @profile. One whose is_interval is false is the last. */
void interval_queue_push(struct interval_queue *queue, struct profile *profile);

/* The oldest profile, for the caller to free, or NULL if there is none at present. */
struct profile *interval_queue_take(struct interval_queue *queue);

/* Likewise, but waits for a profile. Returns NULL after the last one, or once it is closed. */
struct profile *interval_queue_wait(struct interval_queue *queue);

/* Tells the consumer that no more profiles will come. */
void interval_queue_close(struct interval_queue *queue);

/* A descriptor that is readable while there is a profile to take. */
int interval_queue_fd(const struct interval_queue *queue);

/* In intervals, including the merged ones. */
uint64_t interval_queue_length(struct interval_queue *queue);
