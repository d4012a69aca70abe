// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/hang.h"

#include <sys/param.h>

#include "base/units.h"

/* A wait is a hang if it lasts for this percentage of the trace, and for a minimum time. */
#define MOST_OF_TRACE  75
#define LEAST_IF_ENDED (900 * NS_PER_MS)
#define LEAST_IF_OPEN  (400 * NS_PER_MS)
/* A wait that is still open after this long is a hang, however late it began. */
#define LONG_IF_OPEN (3 * NS_PER_SEC)

/* A lock changes hands all the time if waits end in so many quarters of the trace. */
#define QUARTERS_OF_QUEUE 3

static uint64_t length_of_trace(const struct profile *profile)
{
	return profile->duration / MAX(profile->runs.nr, 1);
}

static bool fills_trace(const struct profile *profile, uint64_t length, uint64_t least)
{
	uint64_t trace = length_of_trace(profile);

	return trace && percent_of(length, trace) >= MOST_OF_TRACE && length >= least;
}

static bool is_hang(const struct profile *profile, uint64_t length, bool is_open)
{
	if (!is_open)
		return fills_trace(profile, length, LEAST_IF_ENDED);
	return length >= LONG_IF_OPEN || fills_trace(profile, length, LEAST_IF_OPEN);
}

static struct hang hang_of(uint64_t threads, uint64_t length, bool goes_on)
{
	return (struct hang){
		.threads = threads, .time = threads * length, .longest = length, .goes_on = goes_on
	};
}

static uint64_t mean_unfinished(const struct stats *stats)
{
	if (!stats->unfinished)
		return 0;
	if (stats->open)
		return stats->open / stats->unfinished;
	if (stats->count == stats->unfinished)
		return stats->total / stats->unfinished;
	return stats->unfinished_time / stats->unfinished;
}

struct hang hang_of_row(const struct profile *profile, const struct row *row)
{
	const struct stats *stats = &row->stats;
	bool all_failed = stats->failed && stats->failed + stats->unfinished >= stats->count;

	if (wait_kind_has(row->subject.type, WAIT_IS_GRACE_PERIOD))
		return (struct hang){};
	if (is_hang(profile, mean_unfinished(stats), true))
		return hang_of(stats->unfinished, mean_unfinished(stats), true);
	if (row->subject.thread && all_failed && fills_trace(profile, stats->total, LEAST_IF_OPEN))
		return hang_of(1, stats->total, true);
	if (is_hang(profile, stats->max, false))
		return hang_of(1, stats->max, false);
	return (struct hang){};
}

struct hang hang_of_blocked(const struct profile *profile, const struct row *blocked)
{
	uint64_t length = blocked_time(profile, blocked);
	struct hang hang = {};

	if (is_hang(profile, length, blocked->stats.unfinished))
		hang = hang_of(1, length, blocked->stats.unfinished);
	if (!blocked->stats.unfinished)
		hang.ends = 1 << MIN(4 * length / MAX(length_of_trace(profile), 1), 3);
	return hang;
}

void hang_add(struct hang *sum, struct hang hang)
{
	sum->threads += hang.threads;
	sum->time += hang.time;
	sum->longest = MAX(sum->longest, hang.longest);
	sum->goes_on |= hang.goes_on;
	sum->ends |= hang.ends;
}

bool hang_is_queue(const struct hang *hang)
{
	return __builtin_popcount(hang->ends) >= QUARTERS_OF_QUEUE;
}
