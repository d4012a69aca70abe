/* SPDX-License-Identifier: BSD-2-Clause */
/* Prometheus's text format. Results are added up, so that counters never go down. */
#pragma once

#include <stdatomic.h>

#include "output/report.h"

/* The keys that results must be grouped by, and those that are optional. */
#define METRICS_KEYS	      (KEY_BIT(KEY_TYPE) | KEY_BIT(KEY_CLASS))
#define METRICS_OPTIONAL_KEYS CGROUP_KEYS

/* The flight recorder's thread adds to these. */
struct stall_counts {
	atomic_uint_fast64_t saved, unsaved;
};

struct metrics *metrics_new(void);
void metrics_free(struct metrics *metrics);

/* @counts must outlive the last metrics_write(). */
void metrics_show_stalls(struct metrics *metrics, const struct stall_counts *counts);

/* The gauges are those of the last result. */
void metrics_add(struct metrics *metrics, const struct result *result);
void metrics_write(FILE *out, const struct metrics *metrics);
