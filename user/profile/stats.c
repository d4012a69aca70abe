// SPDX-License-Identifier: BSD-2-Clause
#include "profile/stats.h"

#include <sys/param.h>

#include "base/memory.h"

void stats_add_wait(struct stats *stats, const struct span *span)
{
	const struct stats one = {
		.count = 1,
		.total = span->total,
		.min = span->total,
		.max = span->total,
		.spin = span->spin,
		.overlap = span->overlap,
		.overlap_spin = span->overlap_spin,
	};

	stats_merge(stats, &one);
	histogram_add(&stats->histogram, bucket_of(span->total), 1);
}

void stats_merge(struct stats *into, const struct stats *from)
{
	if (from->count)
		into->min = into->count ? MIN(into->min, from->min) : from->min;
	into->open += from->open;
	into->max = MAX(into->max, from->max);
	into->count += from->count;
	into->total += from->total;
	into->spin += from->spin;
	into->overlap += from->overlap;
	into->overlap_spin += from->overlap_spin;
	into->failed += from->failed;
	into->unfinished += from->unfinished;
	histogram_merge(&into->histogram, &from->histogram);
	into->observed += from->observed;
	vec_for_each(reason, &from->reasons)
		reasons_add(&into->reasons, reason);
}

void stats_free(struct stats *stats)
{
	histogram_free(&stats->histogram);
	vec_free(&stats->reasons);
}

uint64_t stats_percentile(const struct stats *stats, unsigned int percent)
{
	uint64_t estimate = histogram_percentile(&stats->histogram, percent);

	return MIN(MAX(estimate, stats->min), stats->max);
}
