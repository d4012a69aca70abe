/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The collector: a thread that drains the kernel's buffers on time, even if report output is stuck,
 * and queues a profile for each interval.
 *
 * The queue is bounded. If its consumer falls behind, later intervals are merged into one, which
 * counts them as DIAG_MERGED_INTERVALS. No wait is lost.
 */
#pragma once

#include "profile/profile.h"

/* What the collector reads from. These are called only on its thread. */
struct collector_ops {
	uint64_t (*drain)(void *context); /* returns the most ns until the next call */
	uint64_t (*poll)(void *context);  /* once a second; returns the number of waits so far */
	struct profile *(*cut)(void *context); /* ends an interval; the caller owns the profile */
	struct profile *(*finish)(void *context); /* the same for the last interval */
};

struct collector_config {
	const struct collector_ops *ops;
	void *context;
	uint64_t interval; /* 0 for one profile, at the end */
	uint64_t duration; /* 0 to run until collector_stop() */
};

/* The thread has the caller's capabilities, and blocks all signals. */
struct collector *collector_start(const struct collector_config *config);

/* Returns once the last profile, whose is_interval is false, is queued. Safe to call twice. */
void collector_stop(struct collector *collector);

/* Stops the collector, and frees the profiles still in the queue. */
void collector_free(struct collector *collector);

/* With intervals: ends one now, and returns once it is queued. */
void collector_cut(struct collector *collector);

/* The oldest profile, for the caller to free, or NULL if there is none at present. */
struct profile *collector_take(struct collector *collector);

/* Like collector_take(), but waits for a profile. Returns NULL after the last one. */
struct profile *collector_wait(struct collector *collector);

/* A descriptor that is readable while collector_take() has a profile to return. */
int collector_fd(const struct collector *collector);

struct collector_status {
	uint64_t nr_waits;
	uint64_t nr_queued; /* intervals, including the merged ones */
};

struct collector_status collector_status(struct collector *collector);
