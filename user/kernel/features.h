/* SPDX-License-Identifier: BSD-2-Clause */
/* The table of optional kernel features. Each is probed, never inferred from the version. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct btf;

/* A probe returns 0 if the feature is missing. Otherwise it returns 1, or the value noted below. */
enum feature {
	FEATURE_LOCK_TRACEPOINTS,
	FEATURE_DIRECT_READS,
	FEATURE_SLAB_KFUNC,
	FEATURE_MODULES,
	FEATURE_PREEMPT_RT,
	FEATURE_RUN_DELAY,
	FEATURE_LOCKDEP_MUTEXES, /* every mutex_lock() takes the slow path, and so is traced */
	FEATURE_PREEMPT_COUNT,	 /* the shift of the hardirq count in preempt_count */
	FEATURE_RELEASE_TRACEPOINT,
	FEATURE_MMAP_TRACEPOINTS, /* the index of the "success" argument */
	FEATURE_EXEC_TRACEPOINT,
	FEATURE_SYSCALL_TRACEPOINTS,
	FEATURE_STACK_CACHE,
	FEATURE_PERF_EVENTS,
	FEATURE_PMU,
	FEATURE_PMU_NMIS, /* the PMU can sample code that runs with interrupts off */
	FEATURE_RESUME_TRACEPOINT,
	NR_FEATURES,
};

#define FEATURE_BIT(feature) (1U << (feature))

/* The feature that "--debug NAME" turns off, or -1. */
int feature_switched_off_by(const char *name);

bool feature_needs_btf(enum feature feature);
long feature_probe(enum feature feature, const struct btf *btf);

/* On x86, the preempt count's offset from the CPU's run queue. 0 elsewhere, or if unknown. */
long preempt_count_offset(const struct btf *btf);
