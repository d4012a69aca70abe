// SPDX-License-Identifier: BSD-2-Clause
#include "profile/merge.h"

#include <stdio.h>
#include <sys/param.h>

#include "profile/import.h"
#include "profile/intervals.h"

struct merger {
	struct profile *sum;
	size_t exact_slowest;
	struct importer importer;
	struct map rows, blame;		   /* by subject: the index in the sum, plus 1 */
	struct rows open_rows, open_blame; /* the provisional rows of the last interval */
	size_t limit;
	bool lacks_intervals; /* some part had none */
};

struct merger *merger_new(uint32_t keys)
{
	struct merger *merger = xcalloc(1, sizeof(*merger));

	merger->sum = merger->importer.into = profile_new(keys);
	merger->exact_slowest = merger->limit = SIZE_MAX;
	return merger;
}

struct merger *merger_new_for_trace(uint32_t keys)
{
	struct merger *merger = merger_new(keys);

	merger->importer.is_of_one_trace = true;
	return merger;
}

void merger_set_limit(struct merger *merger, size_t limit)
{
	merger->limit = limit;
}

/* Drops the lock and the task keys before the caller, as the hooks do when rows run out. */
static uint32_t keys_to_drop(const struct merger *merger)
{
	size_t size = merger_size(merger) + profile_nr_names(merger->sum);

	if (size < merger->limit)
		return 0;
	return WAITER_KEYS & ~(ALWAYS_KEYS | (size / 2 < merger->limit ? STACK_KEYS : 0));
}

/* The keys that rows of @view have, whichever keys were recorded for the traced waits. */
static uint32_t own_keys(enum row_view view)
{
	if (view == VIEW_WAITS)
		return 0;
	if (view == VIEW_BLOCKED || view == VIEW_DEADLOCKS || view == VIEW_ACTIVITIES)
		return WAITER_KEYS;
	return STACK_KEYS;
}

static struct subject import_row_subject(struct merger *merger, struct subject subject,
					 uint32_t lost)
{
	uint32_t keys = merger->sum->keys | own_keys(subject_view(&subject));

	if (lost) {
		subject.lost |= lost;
		subject.holder = NULL;
		keys &= WAITER_KEYS & ~lost;
	}
	return import_subject(&merger->importer, &subject, keys);
}

static void add_stats(struct merger *merger, struct stats *sum, const struct stats *stats,
		      uint32_t lost)
{
	struct stats plain = *stats;

	plain.reasons = (struct reasons){};
	stats_merge(sum, &plain);
	vec_for_each(reason, &stats->reasons) {
		struct reason copy = { .time = reason->time };

		if (!lost)
			copy = import_reason(&merger->importer, reason);
		reasons_add(&sum->reasons, &copy);
	}
}

static void append_row(struct merger *merger, struct rows *rows, const struct row *row,
		       uint32_t lost)
{
	vec_push(rows, (struct row){ .subject = import_row_subject(merger, row->subject, lost) });
	add_stats(merger, &rows->items[rows->nr - 1].stats, &row->stats, lost);
}

static void add_row(struct merger *merger, const struct row *row, bool is_blame)
{
	struct profile *sum = merger->sum;
	struct rows *rows = is_blame ? &sum->blame : &sum->rows;
	uint32_t lost = row_is_single(row) ? 0 : keys_to_drop(merger);
	struct subject subject;

	if (!is_blame && (lost & sum->keys) && subject_view(&row->subject) == VIEW_WAITS &&
	    profile_failure_of(sum, &row->subject) == NR_FAILURES)
		sum->failures[FAILURE_DATA] += row->stats.count;
	if (row_is_provisional(row))
		rows = is_blame ? &merger->open_blame : &merger->open_rows;
	if (row_is_provisional(row) || row_is_single(row)) {
		append_row(merger, rows, row, lost);
		return;
	}
	subject = import_row_subject(merger, row->subject, lost);
	add_stats(merger,
		  rows_at_subject(rows, is_blame ? &merger->blame : &merger->rows, &subject),
		  &row->stats, lost);
}

static struct slow import_slow(struct merger *merger, struct slow slow)
{
	slow.subject = import_subject(&merger->importer, &slow.subject, WAITER_KEYS);
	slow.reason = import_reason(&merger->importer, &slow.reason);
	return slow;
}

/* @to is the sum, or one of its intervals. */
static void add_budget(struct merger *merger, struct profile *to, const struct profile *part)
{
	struct importer *importer = &merger->importer;

	vec_for_each(row, &part->budget.rows) {
		struct budget_row copy = *row;

		copy.thread = import_task(importer, row->thread);
		copy.process = import_task(importer, row->process);
		copy.cgroup = profile_cgroup(merger->sum, row->cgroup);
		budget_add(&to->budget, &copy);
	}
}

static void add_sections(struct merger *merger, const struct profile *part)
{
	struct profile *sum = merger->sum;

	/* A full list may have dropped waits, so the sum is exact only up to its length. */
	if (part->slowest.nr >= part->slowest.limit)
		merger->exact_slowest = MIN(merger->exact_slowest, part->slowest.limit);
	sum->slowest.limit = MIN(MAX(sum->slowest.limit, MIN(part->slowest.limit, MAX_SLOWEST)),
				 merger->exact_slowest);
	sum->slowest.nr = MIN(sum->slowest.nr, sum->slowest.limit);
	vec_for_each(slow, &part->slowest) {
		struct slow copy;

		if (slow->length <= slowest_floor(&sum->slowest))
			continue;
		copy = import_slow(merger, *slow);
		slowest_add(&sum->slowest, &copy);
	}
	add_budget(merger, sum, part);
	if (part->stall.trigger) {
		sum->stall.trigger = part->stall.trigger;
		sum->stall.wait = import_slow(merger, part->stall.wait);
	}
	if (!sum->sampling.hz)
		sum->sampling.hz = part->sampling.hz;
	if (!sum->sampling.event)
		sum->sampling.event = profile_string(sum, part->sampling.event);
}

static void add_counters(struct profile *sum, const struct profile *part)
{
	sum->untraced_types =
		part->untraced_types & (sum->duration ? sum->untraced_types : UINT64_MAX);
	sum->has_all_tasks = part->has_all_tasks && (sum->has_all_tasks || !sum->duration);
	sum->duration += part->duration;
	sum->lacks_blocked |= part->lacks_blocked;
	sum->is_narrowed |= part->is_narrowed;
	sum->has_user_locks |= part->has_user_locks;
	sum->has_other_waits |= part->has_other_waits;
	sum->budget.is_kept |= part->budget.is_kept;
	sum->budget.steal += part->budget.steal;
	sum->budget.cpu_time += part->budget.cpu_time;
	sum->budget.free_cpu_time += part->budget.free_cpu_time;
	sum->spin_is_upper_bound |= part->spin_is_upper_bound;
	if (sum->is_interval && sum->runs.nr)
		sum->runs.items[sum->runs.nr - 1].duration += part->duration;
	else
		vec_for_each(run, &part->runs)
			profile_add_run(sum, run);
	sum->is_interval = part->is_interval;
	for (int i = 0; i < NR_FAILURES; i++)
		sum->failures[i] += part->failures[i];
	for (int i = 0; i < NR_DIAGNOSTICS; i++)
		sum->diagnostics[i] += part->diagnostics[i];
	for (int i = 0; i < NR_COSTS; i++)
		sum->costs[i] += part->costs[i];
	vec_for_each(note, &part->notes)
		profile_add_note(sum, note);
}

/*
 * Drops the previous interval's open waits and blocked tasks: the next interval either shows them
 * again or counts them as finished.
 */
static void drop_unfinished(struct merger *merger)
{
	struct profile *sum = merger->sum;
	size_t kept = 0;

	vec_for_each(slow, &sum->slowest)
		if (!slow->unfinished)
			sum->slowest.items[kept++] = *slow;
	sum->slowest.nr = kept;
	rows_free(&merger->open_rows);
	rows_free(&merger->open_blame);
}

static void keep_interval(struct merger *merger, const struct profile *part, size_t run,
			  uint64_t start)
{
	struct profile *copy = profile_new(part->keys);
	uint32_t lost = keys_to_drop(merger);

	copy->duration = part->duration;
	vec_for_each(row, &part->rows)
		if (!row_is_single(row))
			append_row(merger, &copy->rows, row, lost);
	if (merger->sum->keys & HOLDER_KEYS)
		vec_for_each(row, &part->blame)
			append_row(merger, &copy->blame, row, lost);
	add_budget(merger, copy, part);
	intervals_add(merger->sum, &(struct interval){ .part = copy, .run = run, .start = start });
}

static void add_part(struct merger *merger, const struct profile *part)
{
	struct profile *sum = merger->sum;

	sum->keys &= part->keys;
	if (sum->is_interval)
		drop_unfinished(merger);
	vec_for_each(row, &part->rows)
		add_row(merger, row, false);
	if (sum->keys & HOLDER_KEYS)
		vec_for_each(row, &part->blame)
			add_row(merger, row, true);
	add_sections(merger, part);
	add_counters(sum, part);
}

void merger_add(struct merger *merger, const struct profile *part)
{
	size_t first_run = merger->sum->runs.nr;

	add_part(merger, part);
	merger->lacks_intervals |= !part->intervals.nr;
	if (part->intervals.are_brief)
		intervals_make_brief(merger->sum);
	vec_for_each(interval, &part->intervals)
		keep_interval(merger, interval->part, first_run + interval->run, interval->start);
	importer_forget_source(&merger->importer);
}

/* A profile lists only the deadlocks that exist at its end, so an earlier one gets a note. */
static void note_ended_deadlock(const struct merger *merger, const struct profile *next)
{
	struct profile *sum = merger->sum;
	const struct lock *lock = NULL;
	char time[TIME_TEXT_SIZE], topic[256];

	for_each_row_in(step, &merger->open_rows, VIEW_DEADLOCKS)
		if (!lock)
			lock = step->subject.lock;
	if (!lock || rows_count(&next->rows, VIEW_DEADLOCKS))
		return;
	snprintf(topic, sizeof(topic), "deadlock %s", lock->name ?: "");
	profile_note_on(
		sum, topic, NOTE_HINT,
		"a deadlock on %s ended about %s into this profile, as when a program is killed or a timed lock expires",
		lock->name ?: "a lock", format_time_short(time, sum->duration));
}

void merger_add_interval(struct merger *merger, const struct profile *part)
{
	const struct run *run;

	note_ended_deadlock(merger, part);
	add_part(merger, part);
	/* Not the part's own date, since the clock may have been set meanwhile. */
	run = &merger->sum->runs.items[merger->sum->runs.nr - 1];
	keep_interval(merger, part, merger->sum->runs.nr - 1,
		      run->start + run->duration - part->duration);
	importer_forget_source(&merger->importer);
}

static void move_rows(struct rows *to, struct rows *from)
{
	vec_for_each(row, from)
		vec_push(to, *row);
	vec_free(from);
}

struct profile *merger_finish(struct merger *merger)
{
	struct profile *sum = merger->sum;

	move_rows(&sum->rows, &merger->open_rows);
	move_rows(&sum->blame, &merger->open_blame);
	if (!(sum->keys & HOLDER_KEYS))
		rows_free(&sum->blame);
	if (merger->importer.is_of_one_trace)
		profile_name_locks(sum);
	if (merger->lacks_intervals)
		intervals_drop(sum);
	vec_for_each(interval, &sum->intervals)
		interval->part->keys = intervals_keys(sum);
	if (sum->runs.nr > 1)
		sum->stall = (struct stall){};
	importer_free(&merger->importer);
	map_free(&merger->rows);
	map_free(&merger->blame);
	free(merger);
	return sum;
}

struct profile *profile_copy(const struct profile *profile)
{
	struct merger *merger = merger_new(profile->keys);

	merger_add(merger, profile);
	return merger_finish(merger);
}

size_t merger_size(const struct merger *merger)
{
	return merger->sum->rows.nr + merger->sum->blame.nr;
}
