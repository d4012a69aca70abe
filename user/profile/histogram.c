// SPDX-License-Identifier: BSD-2-Clause
#include "profile/histogram.h"

#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/macros.h"

static void cover(struct histogram *histogram, unsigned int first, unsigned int end)
{
	uint64_t *counts;

	if (histogram->nr) {
		first = MIN(first, histogram->first);
		end = MAX(end, (unsigned int)histogram->first + histogram->nr);
	}
	if (end - first == histogram->nr)
		return;
	counts = xcalloc(end - first, sizeof(*counts));
	if (histogram->nr)
		memcpy(counts + (histogram->first - first), histogram->counts,
		       histogram->nr * sizeof(*counts));
	free(histogram->counts);
	*histogram = (struct histogram){ .counts = counts, .first = first, .nr = end - first };
}

void histogram_add(struct histogram *histogram, unsigned int bucket, uint64_t count)
{
	if (!count)
		return;
	cover(histogram, bucket, bucket + 1);
	histogram->counts[bucket - histogram->first] += count;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	if (!from->nr)
		return;
	cover(into, from->first, from->first + from->nr);
	for (unsigned int i = 0; i < from->nr; i++)
		into->counts[from->first - into->first + i] += from->counts[i];
}

void histogram_scale(struct histogram *histogram, uint64_t old_sum, uint64_t new_sum)
{
	for (unsigned int i = 0; i < histogram->nr; i++) {
		uint64_t scaled = scale(histogram->counts[i], new_sum, old_sum);

		old_sum -= histogram->counts[i];
		new_sum -= scaled;
		histogram->counts[i] = scaled;
	}
}

void histogram_free(struct histogram *histogram)
{
	free(histogram->counts);
	*histogram = (struct histogram){};
}

uint64_t bucket_start(unsigned int bucket)
{
	static const uint64_t steps[] = { 1 << BUCKET_POINT, BUCKET_STEP_1, BUCKET_STEP_2,
					  BUCKET_STEP_3 };
	uint64_t fixed;

	if (!bucket--)
		return 0;
	fixed = steps[bucket % BUCKETS_PER_OCTAVE]
		<< (BUCKET_MIN_LOG2 + bucket / BUCKETS_PER_OCTAVE);
	return (fixed + steps[0] - 1) >> BUCKET_POINT;
}

/* The harmonic mean is equally far from both bounds in relative terms. */
static uint64_t bucket_middle(unsigned int bucket)
{
	double low = (double)bucket_start(bucket), high = (double)bucket_start(bucket + 1) - 1;

	return (uint64_t)(2 * low * high / (low + high) + 0.5);
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned int percent)
{
	uint64_t count = 0, rank;

	for (unsigned int i = 0; i < histogram->nr; i++)
		count += histogram->counts[i];
	rank = (count * percent + 99) / 100;
	for (unsigned int i = 0; i < histogram->nr; i++) {
		if (histogram->counts[i] >= rank)
			return bucket_middle(histogram->first + i);
		rank -= histogram->counts[i];
	}
	return 0;
}
