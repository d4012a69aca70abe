// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/hang.h"

#include <sys/param.h>

#include "base/units.h"

/* A wait is a hang if it lasts for this share of the trace, in percent, and is not brief. */
#define MOST_OF_TRACE  75
#define BRIEF_IF_ENDED (900 * NS_PER_MS)
#define BRIEF_IF_OPEN  (400 * NS_PER_MS)
/* One that has not ended after so long is a hang, however late it began. */
#define LONG_IF_OPEN (3 * NS_PER_SEC)

static bool fills_trace(const struct profile *profile, uint64_t length, uint64_t least)
{
	uint64_t trace = profile->duration / MAX(profile->runs.nr, 1);

	return trace && percent_of(length, trace) >= MOST_OF_TRACE && length >= least;
}

static bool is_hang(const struct profile *profile, uint64_t length, bool is_open)
{
	return is_open ? length >= LONG_IF_OPEN || fills_trace(profile, length, BRIEF_IF_OPEN) :
			 fills_trace(profile, length, BRIEF_IF_ENDED);
}

static struct hang hang_of(uint64_t threads, uint64_t length, bool goes_on)
{
	return (struct hang){
		.threads = threads, .time = threads * length, .longest = length, .goes_on = goes_on
	};
}

static uint64_t mean_unfinished(const struct stats *stats)
{
	uint64_t time = stats->count == stats->unfinished ? stats->total : stats->unfinished_time;

	return stats->unfinished ? (stats->open ?: time) / stats->unfinished : 0;
}

struct hang hang_of_row(const struct profile *profile, const struct row *row)
{
	const struct stats *stats = &row->stats;
	bool all_failed = stats->failed && stats->failed + stats->unfinished >= stats->count;

	if (row->subject.type == WAIT_RCU)
		return (struct hang){};
	if (is_hang(profile, mean_unfinished(stats), true))
		return hang_of(stats->unfinished, mean_unfinished(stats), true);
	if (row->subject.thread && all_failed && fills_trace(profile, stats->total, BRIEF_IF_OPEN))
		return hang_of(1, stats->total, true);
	return is_hang(profile, stats->max, false) ? hang_of(1, stats->max, false) :
						     (struct hang){};
}

struct hang hang_of_blocked(const struct profile *profile, const struct row *blocked)
{
	uint64_t length = blocked_time(profile, blocked);

	return is_hang(profile, length, blocked->stats.unfinished) ?
		       hang_of(1, length, blocked->stats.unfinished) :
		       (struct hang){};
}

void hang_add(struct hang *sum, struct hang hang)
{
	sum->threads += hang.threads;
	sum->time += hang.time;
	sum->longest = MAX(sum->longest, hang.longest);
	sum->goes_on |= hang.goes_on;
}
