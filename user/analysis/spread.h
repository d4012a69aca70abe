/* SPDX-License-Identifier: BSD-2-Clause */
/* How much several rates vary from second to second, and so how well their means are known. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For @nr amounts, over intervals that add up to @duration. */
struct spreads *spreads_new(size_t nr, uint64_t duration);
void spreads_free(struct spreads *spreads);

/* Add all amounts of an interval, and then advance by its duration. */
void spreads_add(struct spreads *spreads, size_t index, uint64_t amount);
void spreads_advance(struct spreads *spreads, uint64_t duration);

/* After the last interval: whether there were two seconds or more. */
bool spreads_are_known(const struct spreads *spreads);

/* The square of the standard error of the mean amount per second. */
double spreads_variance(const struct spreads *spreads, size_t index);
