/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A source of events: the user-space side of one part of the hooks. Each is listed in capture.c,
 * and none depends on the order in which they are called.
 */
#pragma once

#include "capture/config.h"
#include "capture/hooks/snapshot.h"
#include "capture/naming.h"

/* What the sources share. It outlives them. */
struct capture_context {
	const struct capture_config *config;
	struct kernel *kernel;
	struct hooks *hooks;
	struct naming naming; /* has the profile that is being filled */
	uint64_t start;	      /* of tracing; like all times here, by the hooks' clock */
	uint64_t nr_waits;    /* so far */
};

/* An interval that is ending. A run without intervals is one. */
struct interval_end {
	uint64_t end;
	uint64_t to_wall_clock; /* what to add to a time for nanoseconds since 1970 */
	bool is_last;
	struct snapshot snapshot; /* taken between prepare() and report() */
};

enum snapshot_need {
	NEEDS_WAITERS = 1 << 0,
	NEEDS_ALL_TASKS = 1 << 1,
};

/* All but the first and the last may be NULL. */
struct source_ops {
	/* Before tracing starts. Returns the source, or NULL if it is off. */
	void *(*open)(struct capture_context *context);
	/* Just after that, with a snapshot of all tasks. */
	void (*start)(void *source, const struct snapshot *snapshot);

	/* Empties what fills fast. Returns within how many nanoseconds it must be called again. */
	uint64_t (*drain)(void *source);
	/* About once a second: names what is new, while its modules and cgroups are still there. */
	void (*poll)(void *source);

	/* As an interval ends. Returns what the snapshot must have: a set of enum snapshot_need. */
	uint32_t (*prepare)(void *source, const struct interval_end *interval);
	/* Adds the interval to the profile. */
	void (*report)(void *source, const struct interval_end *interval);
	/* Begins the next. If the profile @is_new, all pointers into the old one are stale. */
	void (*resume)(void *source, bool is_new);

	void (*close)(void *source);
};

extern const struct source_ops waits_source, blocked_source, sampler_source;
