/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A source of events: the user-space side of one part of the hooks. Sources are called in the order
 * of their list in capture.c, so each can use the results of the earlier ones.
 */
#pragma once

#include "hooks/config.h"
#include "hooks/snapshot.h"
#include "naming/naming.h"

/* State that all sources share, and that outlives them. */
struct capture_context {
	const struct capture_config *config;
	struct kernel *kernel;
	struct hooks *hooks;
	struct naming naming; /* holds the profile that is being filled */
	uint64_t start;	      /* of tracing; like all times here, on the hooks' clock */
	struct early_sleeps *early_sleeps;
	struct polled_waits *polled_waits; /* NULL without user locks */
	struct brief_intervals *seconds;   /* NULL unless the waits are kept by second */
	uint64_t nr_waits;		   /* so far */
};

/* An interval that is ending. A run without intervals counts as a single one. */
struct interval_end {
	uint64_t end;
	uint64_t to_wall_clock; /* add to a time to get nanoseconds since 1970 */
	bool is_last;
	struct snapshot snapshot; /* taken between prepare() and report() */
};

enum snapshot_need {
	NEEDS_WAITERS = 1 << 0,
	NEEDS_ALL_TASKS = 1 << 1,
};

/* All but open() may be NULL. */
struct source_ops {
	/* Before the hooks are loaded: completes their settings, and adds its tables and programs. */
	int (*declare)(struct hooks *hooks, const struct capture_config *config);

	/* Before tracing starts. Returns the source, or NULL if it is off. */
	void *(*open)(struct capture_context *context);
	/* Just after tracing starts, with a snapshot of all tasks. */
	void (*start)(void *source, const struct snapshot *snapshot);

	/* Drains buffers that fill quickly. Returns the maximum ns until the next call. */
	uint64_t (*drain)(void *source, uint64_t now);
	/* About once a second: names new rows while their modules and cgroups still exist. */
	void (*poll)(void *source);

	/* As an interval ends. Returns what the snapshot must have: a set of enum snapshot_need. */
	uint32_t (*prepare)(void *source, const struct interval_end *interval);
	/* Adds the interval to the profile. */
	void (*report)(void *source, const struct interval_end *interval);
	/* Begins the next interval. If the profile @is_new, pointers into the old one are stale. */
	void (*resume)(void *source, bool is_new);

	void (*close)(void *source);
};

extern const struct source_ops throttle_source, fibers_source, waits_source, early_source,
	deadlocks_source, sampler_source, user_stacks_source, sleeps_source, restarts_source,
	budget_source, locking_functions_source, turns_source;
