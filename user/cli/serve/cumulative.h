/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Waiting by stack since the first request, as Go's runtime serves it. Continuous profilers subtract
 * one such profile from the next. Tasks and locks count by name, so that the rows stay few.
 */
#pragma once

#include "analysis/query.h"

/* @keys are those of the results that will be added. */
struct cumulative *cumulative_new(uint32_t keys);
void cumulative_free(struct cumulative *cumulative);

/* Adds the waits that have ended. Once it has too many rows, it starts again from 0 after the next read. */
void cumulative_add(struct cumulative *cumulative, const struct result *result);

/* Valid until the next cumulative_add(). It is dated now, and has no duration. */
struct profile *cumulative_read(struct cumulative *cumulative);
