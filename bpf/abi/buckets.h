/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Histogram buckets. Compiles for BPF and the host.
 *
 * Bucket 0 is everything below 16 ns. Above that, each power of 2 has four buckets whose bounds
 * grow by the fourth root of 2, so one value represents a whole bucket with an error below 9%. Four
 * buckets of equal width would give 11%.
 */
#pragma once

#include <linux/types.h>

#define BUCKET_MIN_LOG2	   4
#define BUCKET_MAX_LOG2	   48 /* 78 hours */
#define BUCKETS_PER_OCTAVE 4
#define NR_BUCKETS	   (1 + (BUCKET_MAX_LOG2 - BUCKET_MIN_LOG2) * BUCKETS_PER_OCTAVE)

/* 2^(1/4), 2^(2/4) and 2^(3/4) in fixed point. */
#define BUCKET_POINT  15
#define BUCKET_STEP_1 38968
#define BUCKET_STEP_2 46341
#define BUCKET_STEP_3 55109

/* Branchless, which avoids branch mispredictions and saves the verifier 512 paths. */
static inline __u64 at_least(__u64 value, __u64 bound)
{
	return (bound - 1 - value) >> 63;
}

static inline __u32 bucket_of(__u64 ns)
{
	__u64 log2, mantissa;

	if (ns < 1ULL << BUCKET_MIN_LOG2)
		return 0;
	if (ns >= 1ULL << BUCKET_MAX_LOG2)
		return NR_BUCKETS - 1;

	log2 = at_least(ns, 1ULL << 32) << 5;
	log2 |= at_least(ns >> log2, 1 << 16) << 4;
	log2 |= at_least(ns >> log2, 1 << 8) << 3;
	log2 |= at_least(ns >> log2, 1 << 4) << 2;
	log2 |= at_least(ns >> log2, 1 << 2) << 1;
	log2 |= at_least(ns >> log2, 1 << 1);
	mantissa = (ns << BUCKET_POINT) >> log2;

	return 1 + (log2 - BUCKET_MIN_LOG2) * BUCKETS_PER_OCTAVE +
	       at_least(mantissa, BUCKET_STEP_1) + at_least(mantissa, BUCKET_STEP_2) +
	       at_least(mantissa, BUCKET_STEP_3);
}
