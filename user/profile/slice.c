// SPDX-License-Identifier: BSD-2-Clause
#include "profile/slice.h"

#include <sys/param.h>
#include <limits.h>
#include <stdio.h>

#include "base/error.h"
#include "base/units.h"
#include "profile/intervals.h"

#define NS_PER_MINUTE (60 * NS_PER_SEC)

/* The start and end of one run, by the clock of its intervals. */
struct bounds {
	uint64_t start, end;
};

static uint64_t end_of(const struct interval *interval)
{
	return interval->start + interval->part->duration;
}

/* An array indexed by run, with zeroes for a run without intervals. The caller frees it. */
static struct bounds *find_bounds(const struct profile *profile)
{
	struct bounds *bounds = xcalloc(profile->runs.nr, sizeof(*bounds));

	vec_for_each(interval, &profile->intervals) {
		if (!bounds[interval->run].end)
			bounds[interval->run].start = interval->start;
		bounds[interval->run].end = end_of(interval);
	}
	return bounds;
}

/* An interval's ends are late by some milliseconds, so a slight overlap does not count. */
static bool is_wanted(const struct interval *interval, const struct bounds *run,
		      const struct time_range *range)
{
	uint64_t from = 0, to = UINT64_MAX, first, last;

	if (range->from.kind)
		from = moment_resolve(&range->from, run->start, run->end);
	if (range->to.kind)
		to = moment_resolve(&range->to, run->start, run->end);
	first = MAX(from, interval->start);
	last = MIN(to, end_of(interval));
	return first < last && last - first > MIN(interval->part->duration, to - from) / 10;
}

static int reject_range(const struct profile *profile, const struct bounds *bounds,
			const char *name)
{
	char time[TIME_TEXT_SIZE], first[DATE_TEXT_SIZE], last[DATE_TEXT_SIZE];
	const struct interval *interval = profile->intervals.items;
	const struct bounds *run = &bounds[interval->run];
	const char *which = profile->runs.nr > 1 ? "Its first run" : "It";

	format_time_short(time, run->end - run->start);
	if (!profile->runs.items[interval->run].start)
		return fail(
			-ERANGE,
			"%s has nothing between --from and --to. %s lasts %s and has no dates, so give offsets within that",
			name, which, time);
	return fail(
		-ERANGE,
		"%s has nothing between --from and --to. %s lasts %s, from %.19s to %.19s in local time. Give times within that",
		name, which, time, format_date(first, run->start), format_date(last, run->end));
}

/* How far a time of day lies outside the nearest run. 0 for any other kind of moment. */
static uint64_t distance_from_runs(const struct profile *profile, const struct bounds *bounds,
				   const struct moment *moment)
{
	uint64_t least = moment->kind == MOMENT_OF_DAY ? UINT64_MAX : 0;

	for (const struct bounds *run = bounds; least && run < bounds + profile->runs.nr; run++) {
		uint64_t time = moment_resolve(moment, run->start, run->end);

		if (run->end)
			least = MIN(least, MAX(time, run->start) - MIN(time, run->end));
	}
	return least;
}

/* "0:05" may be meant as five seconds in. As a time of day, it would quietly cut nothing off. */
static int check_times_of_day(struct profile *profile, const struct bounds *bounds,
			      const struct time_range *range, bool selects_all, const char *name)
{
	uint64_t from = distance_from_runs(profile, bounds, &range->from);
	uint64_t to = distance_from_runs(profile, bounds, &range->to);
	char time[TIME_TEXT_SIZE], text[PATH_MAX];

	if (MAX(from, to) <= NS_PER_MINUTE)
		return 0;
	snprintf(
		text, sizeof(text),
		"%s has a colon, so it is a time of day, and lies %s %s of %s. For a time since the start, write 5s or 1m30s",
		from > to ? "--from" : "--to", format_time_short(time, MAX(from, to)),
		from > to ? "before the start" : "after the end", name);
	if (selects_all && MAX(from, to) > 60 * NS_PER_MINUTE)
		return fail(-ERANGE, "%s", text);
	profile_note(profile, NOTE_LIMIT, "%s", text);
	return 0;
}

/* Drops the other intervals, and the runs that have none left. */
static void keep_wanted(struct profile *profile, const struct bounds *bounds,
			const struct time_range *range)
{
	struct intervals *intervals = &profile->intervals;
	size_t kept = 0, nr_runs = 0, last_run = SIZE_MAX;
	struct run *runs = profile->runs.items;

	for (size_t i = 0; i < intervals->nr; i++) {
		struct interval interval = intervals->items[i];

		if (!is_wanted(&interval, &bounds[interval.run], range)) {
			profile_free(interval.part);
			continue;
		}
		if (interval.run != last_run) {
			runs[nr_runs] = runs[interval.run];
			if (runs[nr_runs].start)
				runs[nr_runs].start = interval.start;
			runs[nr_runs++].duration = 0;
		}
		last_run = interval.run;
		interval.run = nr_runs - 1;
		runs[interval.run].duration += interval.part->duration;
		intervals->items[kept++] = interval;
	}
	intervals->nr = kept;
	profile->runs.nr = nr_runs;
}

static void add_up_intervals(struct profile *profile)
{
	const struct interval *end = profile->intervals.items + profile->intervals.nr;
	struct map indexes[2] = {};

	rows_keep(&profile->rows, row_is_single);
	rows_free(&profile->blame);
	budget_clear(&profile->budget);
	profile->duration = 0;
	vec_for_each(interval, &profile->intervals)
		interval_part_add(profile, indexes, interval->part,
				  interval + 1 == end || interval[1].run != interval->run);
	map_free(&indexes[0]);
	map_free(&indexes[1]);
	profile_close_waits(profile);
	profile->keys = intervals_keys(profile);
	profile->budget.is_kept &= !profile->intervals.are_brief;
}

static bool overlaps(const struct profile *profile, const struct bounds *bounds,
		     const struct slow *slow)
{
	for (size_t i = 0; i < profile->runs.nr; i++)
		if (slow->start < bounds[i].end && slow->start + slow->length > bounds[i].start &&
		    !strcmp(slow->subject.host ?: "", profile->runs.items[i].host))
			return true;
	return false;
}

static void keep_single_waits(struct profile *profile)
{
	struct bounds *bounds = find_bounds(profile);
	struct slowest *slowest = &profile->slowest;
	size_t kept = 0;

	vec_for_each(slow, slowest)
		if (overlaps(profile, bounds, slow))
			slowest->items[kept++] = *slow;
	/* A full list may have dropped the next longest waits of this slice. */
	if (slowest->nr && slowest->nr >= slowest->limit)
		slowest->limit = MAX(kept, 1);
	slowest->nr = kept;
	if (!overlaps(profile, bounds, &profile->stall.wait))
		profile->stall = (struct stall){};
	free(bounds);
}

static bool has_time(const struct row *row)
{
	return subject_view(&row->subject) != VIEW_BLOCKED || row->stats.count;
}

/* A blocked task's time counts from the start of tracing. The slice starts @offset later. */
static void keep_blocked(struct profile *profile, uint64_t offset)
{
	for_each_row_in(row, &profile->rows, VIEW_BLOCKED) {
		struct stats *stats = &row->stats;

		if (stats->unfinished || stats->total > offset + profile->duration)
			stats->unfinished = 1;
		else if (stats->total > offset)
			stats->total = stats->min = stats->max = stats->total - offset;
		else
			stats->count = 0;
	}
	rows_keep(&profile->rows, has_time);
}

static bool is_no_deadlock(const struct row *row)
{
	return subject_view(&row->subject) != VIEW_DEADLOCKS;
}

/* Failure counters are not kept by interval. Recomputes those that the rows imply. */
static void recount(struct profile *profile)
{
	uint64_t nr_lost = profile_bad(profile) - profile->failures[FAILURE_STACK] -
			   profile->failures[FAILURE_DATA];

	if (nr_lost)
		profile_note(profile, NOTE_LIMIT,
			     "%" PRIu64
			     " waits of the whole profile were lost, perhaps in this part",
			     nr_lost);
	memset(profile->failures, 0, sizeof(profile->failures));
	vec_for_each(row, &profile->rows) {
		enum failure failure = profile_failure_of(profile, &row->subject);

		if (failure != NR_FAILURES)
			profile->failures[failure] += row->stats.count;
	}
}

static void note_range(struct profile *profile, uint64_t offset, uint64_t whole)
{
	char from[TIME_TEXT_SIZE], to[TIME_TEXT_SIZE], all[TIME_TEXT_SIZE];

	format_time_short(all, whole);
	if (profile->runs.nr == 1)
		profile_note(profile, NOTE_HINT, "these are the intervals from %s to %s, of %s",
			     format_time_short(from, offset),
			     format_time_short(to, offset + profile->duration), all);
	else
		profile_note(profile, NOTE_HINT, "these are intervals of %s, of %s",
			     format_time_short(to, profile->duration), all);
}

int profile_slice(struct profile *profile, const struct time_range *range, const char *name)
{
	const struct interval *first = NULL, *last = NULL;
	uint64_t whole = profile->duration, offset;
	struct bounds *bounds;
	int err;

	if (!profile->intervals.nr)
		return fail(
			-EINVAL,
			"%s has no intervals, since an earlier release saved it. Leave out --from and --to",
			name);
	bounds = find_bounds(profile);
	vec_for_each(interval, &profile->intervals) {
		if (is_wanted(interval, &bounds[interval->run], range)) {
			if (!first)
				first = interval;
			last = interval;
		}
	}
	if (!first)
		err = reject_range(profile, bounds, name);
	else
		err = check_times_of_day(profile, bounds, range,
					 (size_t)(last - first) + 1 == profile->intervals.nr, name);
	if (!first || err) {
		free(bounds);
		return err;
	}
	offset = first->start - bounds[first->run].start;
	/* Deadlocks are detected only when tracing stops. */
	if (end_of(last) < bounds[last->run].end)
		rows_keep(&profile->rows, is_no_deadlock);
	keep_wanted(profile, bounds, range);
	free(bounds);
	add_up_intervals(profile);
	keep_single_waits(profile);
	keep_blocked(profile, offset);
	recount(profile);
	note_range(profile, offset, whole);
	if (profile->intervals.are_brief)
		profile_note(
			profile, NOTE_HINT,
			"these intervals have no stacks, holders or budget. A trace with -I and --save keeps all");
	return 0;
}
