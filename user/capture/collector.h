/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The collector: a thread that drains the kernel's buffers on time, whatever becomes of the
 * reports, and queues a profile for each interval.
 *
 * The queue is bounded. If its sink falls behind, later intervals are added up into one, which
 * counts them as DIAG_MERGED_INTERVALS. No wait is lost.
 */
#pragma once

#include "profile/profile.h"

/* What it collects from. These are called only on its thread. */
struct collector_ops {
	uint64_t (*drain)(void *context); /* returns within how long to call it again */
	uint64_t (*poll)(void *context);  /* once a second; returns the number of waits so far */
	struct profile *(*cut)(void *context); /* ends an interval; the caller owns the profile */
	struct profile *(*finish)(void *context); /* likewise the last */
};

struct collector_config {
	const struct collector_ops *ops;
	void *context;
	uint64_t interval; /* 0 for one profile, at the end */
	uint64_t duration; /* 0 for until collector_stop() */
};

/* The thread has the caller's capabilities, and takes no signals. */
struct collector *collector_start(const struct collector_config *config);

/* Returns once the last profile, whose is_interval is false, is queued. It may be called again. */
void collector_stop(struct collector *collector);

/* Stops it, and drops what has not been taken. */
void collector_free(struct collector *collector);

/* With intervals: ends one now, and returns once it is queued. */
void collector_cut(struct collector *collector);

/* The oldest profile, for the caller to free, or NULL if there is none at present. */
struct profile *collector_take(struct collector *collector);

/* Likewise, but it waits for one. Returns NULL after the last. */
struct profile *collector_wait(struct collector *collector);

/* Is readable while collector_take() has a profile. */
int collector_fd(const struct collector *collector);

struct collector_status {
	uint64_t nr_waits;
	uint64_t nr_queued; /* intervals, also the merged ones */
};

struct collector_status collector_status(struct collector *collector);
