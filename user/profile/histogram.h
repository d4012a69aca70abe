/* SPDX-License-Identifier: BSD-2-Clause */
/* The distribution of a row's wait times. bpf/abi/buckets.h defines the buckets. */
#pragma once

#include <stdint.h>

#include "bpf/abi/buckets.h"

/* Holds only the buckets from the lowest to the highest in use. All zeroes is an empty one. */
struct histogram {
	uint64_t *counts;
	uint16_t first, nr;
};

void histogram_add(struct histogram *histogram, unsigned int bucket, uint64_t count);
void histogram_merge(struct histogram *into, const struct histogram *from);

/* Changes the sum of its counts from @old_sum to @new_sum, in proportion. */
void histogram_scale(struct histogram *histogram, uint64_t old_sum, uint64_t new_sum);

void histogram_free(struct histogram *histogram);

/* The shortest wait that falls into @bucket, which may be NR_BUCKETS. */
uint64_t bucket_start(unsigned int bucket);

/* The wait time at percentile @percent, accurate to 9% from 64 ns up. 0 if empty. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned int percent);
