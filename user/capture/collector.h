/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The collector: a thread that drains the kernel's buffers on time, even if report output is stuck,
 * and queues a profile for each interval.
 */
#pragma once

#include "capture/interval_queue.h"

#define MAX_COLLECTOR_QUEUES 3

/* What the collector reads from. These are called only on its thread. */
struct collector_ops {
	uint64_t (*drain)(void *context); /* returns the maximum ns until the next call */
	uint64_t (*poll)(void *context);  /* once a second; returns the number of waits so far */
	struct profile *(*cut)(void *context); /* ends an interval; the caller owns the profile */
	struct profile *(*finish)(void *context); /* the same for the last interval */
};

struct collector_config {
	const struct collector_ops *ops;
	void *context;
	uint64_t interval;				     /* 0 for one profile, at the end */
	uint64_t duration;				     /* 0 to run until collector_stop() */
	struct interval_queue *queues[MAX_COLLECTOR_QUEUES]; /* each gets all profiles; borrowed */
	size_t nr_queues;
};

/* The thread has the caller's capabilities, and blocks all signals. */
struct collector *collector_start(const struct collector_config *config);

/* Returns once the last profile, whose is_interval is false, is queued. Safe to call twice. */
void collector_stop(struct collector *collector);

/* Calls collector_stop() first. */
void collector_free(struct collector *collector);

/* With intervals: ends one now, and returns once it is queued. */
void collector_cut(struct collector *collector);

/* The number of waits since the start, as of the last poll. */
uint64_t collector_nr_waits(struct collector *collector);
