/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Wait time by stack, summed since the first request, as Go's runtime serves it. Continuous
 * profilers subtract one such profile from the next. Tasks and locks are grouped by name, to keep
 * the number of rows small.
 */
#pragma once

#include "analysis/query.h"

/* @keys are those of the results that will be added. */
struct cumulative *cumulative_new(uint32_t keys);
void cumulative_free(struct cumulative *cumulative);

/* Adds the waits that have ended. With too many rows, the sums restart after the next read. */
void cumulative_add(struct cumulative *cumulative, const struct result *result);

/* The profile is dated now, has no duration, and is valid until the next cumulative_add(). */
struct profile *cumulative_read(struct cumulative *cumulative);
