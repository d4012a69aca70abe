/* SPDX-License-Identifier: BSD-2-Clause */
/* The one table of what a kernel may or may not offer. Each is probed, and none goes by version. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct btf;

/* A probe gives 0 for a feature that is missing, and else 1 unless its comment says otherwise. */
enum feature {
	FEATURE_LOCK_TRACEPOINTS,
	FEATURE_DIRECT_READS,
	FEATURE_SLAB_KFUNC,
	FEATURE_MODULES,
	FEATURE_PREEMPT_RT,
	FEATURE_RUN_DELAY,
	FEATURE_LOCKDEP_MUTEXES, /* every mutex_lock() takes the slow path, and so is traced */
	FEATURE_PREEMPT_COUNT,	 /* where the count of hard interrupts lies in it */
	FEATURE_RELEASE_TRACEPOINT,
	FEATURE_MMAP_TRACEPOINTS, /* which argument says that the lock was acquired */
	FEATURE_STACK_CACHE,
	FEATURE_PERF_EVENTS,
	FEATURE_PMU,
	FEATURE_PMU_NMIS, /* so that it can sample code that runs with interrupts off */
	NR_FEATURES,
};

#define FEATURE_BIT(feature) (1U << (feature))

/* The feature that "--debug NAME" turns off, or -1. */
int feature_switched_off_by(const char *name);

bool feature_needs_btf(enum feature feature);
long feature_probe(enum feature feature, const struct btf *btf);

/* On x86, the preempt count's distance from the CPU's run queue. Else, or if unknown, 0. */
long preempt_count_offset(const struct btf *btf);
