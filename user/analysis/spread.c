// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/spread.h"

#include <sys/param.h>

#include "base/memory.h"
#include "base/units.h"

/*
 * Short intervals are joined into samples of about a second. A short last interval joins the sample
 * before it, since it holds the whole length of every wait that was still open.
 */
#define LEAST_SAMPLE	  (9 * NS_PER_SEC / 10)
#define LEAST_LAST_SAMPLE (NS_PER_SEC / 2)

struct spreads {
	size_t nr, nr_samples;
	uint64_t duration; /* of all intervals */
	uint64_t sampled;  /* of the finished samples */
	uint64_t pending;  /* of the current sample */
	struct spread {
		double pending, sum;
		double squares; /* the sum of amount^2 / seconds over the samples */
	} items[];
};

struct spreads *spreads_new(size_t nr, uint64_t duration)
{
	struct spreads *spreads = xcalloc(1, sizeof(*spreads) + nr * sizeof(*spreads->items));

	spreads->nr = nr;
	spreads->duration = duration;
	return spreads;
}

void spreads_free(struct spreads *spreads)
{
	free(spreads);
}

void spreads_add(struct spreads *spreads, size_t index, uint64_t amount)
{
	spreads->items[index].pending += (double)amount;
}

void spreads_advance(struct spreads *spreads, uint64_t duration)
{
	uint64_t left;

	spreads->pending += duration;
	left = spreads->duration - MIN(spreads->duration, spreads->sampled + spreads->pending);
	if (spreads->pending < (left ? LEAST_SAMPLE : LEAST_LAST_SAMPLE))
		return;
	if (left && left < LEAST_LAST_SAMPLE)
		return;
	for (struct spread *spread = spreads->items; spread < spreads->items + spreads->nr;
	     spread++) {
		spread->sum += spread->pending;
		spread->squares +=
			spread->pending * spread->pending * NS_PER_SEC / (double)spreads->pending;
		spread->pending = 0;
	}
	spreads->sampled += spreads->pending;
	spreads->pending = 0;
	spreads->nr_samples++;
}

bool spreads_are_known(const struct spreads *spreads)
{
	return spreads->nr_samples >= 2;
}

double spreads_variance(const struct spreads *spreads, size_t index)
{
	const struct spread *spread = &spreads->items[index];
	double seconds = (double)spreads->sampled / NS_PER_SEC;
	double deviations = spread->squares - spread->sum * spread->sum / seconds;

	return MAX(deviations, 0) / (double)(spreads->nr_samples - 1) / seconds;
}
