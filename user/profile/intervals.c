// SPDX-License-Identifier: BSD-2-Clause
#include "profile/intervals.h"

#include <sys/param.h>

#include "base/text.h"
#include "profile/label.h"

#define BRIEF_KEYS (ALWAYS_KEYS | KEY_BIT(KEY_CALLER) | KEY_BIT(KEY_CLASS))

/* In rows, each of which takes some 400 bytes. */
#define MAX_SIZE 200000

uint32_t intervals_keys(const struct profile *whole)
{
	return whole->keys & (whole->intervals.are_brief ? BRIEF_KEYS : UINT32_MAX);
}

/* NULL for a kernel lock named after its main caller, which only the whole profile can tell. */
static const char *own_class_name(const struct lock *lock)
{
	const char *name;

	if (!lock)
		return NULL;
	name = (lock->class ?: lock)->name;
	return name && (lock->address_space || !starts_with(name, LOCK_AT)) ? name : NULL;
}

static struct subject brief_subject(struct profile *whole, const struct subject *subject)
{
	const struct frame *caller = subject_caller(subject);
	struct subject brief = { .stack = caller ? profile_stack(whole, &caller, 1, 0, 0) : NULL,
				 .host = subject->host,
				 .type = subject->type,
				 .context = subject->context,
				 .lost = subject->lost };
	char label[LABEL_SIZE];

	if (subject->lock) {
		const struct lock lock = {
			.name = own_class_name(subject->lock) ?: lock_at_label(caller, label),
			.address_space = subject->lock->address_space ? ANY_ADDRESS_SPACE : 0,
		};

		brief.lock = profile_lock(whole, &lock);
	}
	return brief;
}

/* Open waits have rows of their own. */
static struct stats *stats_at(struct brief_intervals *intervals, const struct subject *subject,
			      bool is_open)
{
	const uint64_t key[] = {
		(uintptr_t)subject_caller(subject),
		(uintptr_t)own_class_name(subject->lock),
		(uintptr_t)subject->host,
		(uint64_t)subject->lost << 32 | subject->type << 16 | subject->context << 1 |
			is_open,
	};
	void **index = map_at(&intervals->indexes, key, sizeof(key));

	if (!*index) {
		vec_push(&intervals->rows,
			 (struct row){ .subject = brief_subject(intervals->whole, subject) });
		*index = (void *)intervals->rows.nr;
	}
	return &intervals->rows.items[(size_t)*index - 1].stats;
}

struct stats *brief_intervals_at(struct brief_intervals *intervals, const struct subject *subject)
{
	return stats_at(intervals, subject, false);
}

void brief_intervals_add_open(struct brief_intervals *intervals, const struct subject *subject,
			      uint64_t age)
{
	stats_merge(stats_at(intervals, subject, true),
		    &(struct stats){ .unfinished = 1, .open = age });
}

static struct stats *open_stats_in(struct profile *whole, struct profile *part,
				   const struct subject *subject)
{
	const struct subject brief = brief_subject(whole, subject);

	vec_for_each(row, &part->rows)
		if (row->stats.open && subjects_are_equal(&row->subject, &brief))
			return &row->stats;
	vec_push(&part->rows, (struct row){ .subject = brief });
	whole->intervals.size++;
	return &part->rows.items[part->rows.nr - 1].stats;
}

void brief_intervals_add_past(struct brief_intervals *intervals, const struct subject *subject,
			      uint64_t start, uint64_t end)
{
	for (size_t i = intervals->whole->intervals.nr; i-- > 0;) {
		const struct interval *interval = &intervals->whole->intervals.items[i];
		uint64_t cut = interval->start + interval->part->duration;

		if (cut < start + NOTEWORTHY_AGE)
			return;
		if (cut <= end)
			stats_merge(open_stats_in(intervals->whole, interval->part, subject),
				    &(struct stats){ .unfinished = 1, .open = cut - start });
	}
}

static struct profile *take_brief_part(struct brief_intervals *intervals, uint64_t duration)
{
	struct profile *part = profile_new(intervals->whole->keys & BRIEF_KEYS);

	part->duration = duration;
	part->rows = intervals->rows;
	intervals->rows = (struct rows){};
	map_free(&intervals->indexes);
	return part;
}

void brief_intervals_cut(struct brief_intervals *intervals, uint64_t end)
{
	struct profile *part = take_brief_part(intervals, end - intervals->start);

	intervals->whole->intervals.are_brief = true;
	intervals_add(intervals->whole,
		      &(struct interval){ .part = part, .start = intervals->start });
	intervals->start = end;
}

void brief_intervals_free(struct brief_intervals *intervals)
{
	rows_free(&intervals->rows);
	map_free(&intervals->indexes);
}

static void measure(struct intervals *intervals)
{
	intervals->size = 0;
	vec_for_each(interval, intervals)
		intervals->size += profile_size(interval->part);
}

static void make_part_brief(struct profile *whole, struct interval *interval)
{
	struct brief_intervals brief = { .whole = whole };
	struct profile *full = interval->part;

	for_each_row_in(row, &full->rows, VIEW_WAITS)
		stats_merge(stats_at(&brief, &row->subject, row->stats.open), &row->stats);
	interval->part = take_brief_part(&brief, full->duration);
	profile_free(full);
}

void intervals_make_brief(struct profile *whole)
{
	if (whole->intervals.are_brief)
		return;
	vec_for_each(interval, &whole->intervals)
		make_part_brief(whole, interval);
	whole->intervals.are_brief = true;
	measure(&whole->intervals);
}

static void add_rows(struct rows *sum, struct map *indexes, const struct rows *rows, bool with_open)
{
	vec_for_each(row, rows) {
		if (!row->stats.open)
			stats_merge(rows_at_subject(sum, indexes, &row->subject), &row->stats);
		else if (with_open)
			rows_add_copy(sum, row);
	}
}

void interval_part_add(struct profile *sum, struct map indexes[2], const struct profile *part,
		       bool is_last)
{
	sum->duration += part->duration;
	add_rows(&sum->rows, &indexes[0], &part->rows, is_last);
	add_rows(&sum->blame, &indexes[1], &part->blame, is_last);
	vec_for_each(row, &part->budget.rows)
		budget_add(&sum->budget, row);
}

static struct profile *join_parts(struct profile *first, struct profile *second)
{
	struct profile *sum = profile_new(first->keys);
	struct map indexes[2] = {};

	interval_part_add(sum, indexes, first, false);
	interval_part_add(sum, indexes, second, true);
	map_free(&indexes[0]);
	map_free(&indexes[1]);
	profile_free(first);
	profile_free(second);
	return sum;
}

/*
 * Joins only pairs of up to three times the average length. Otherwise the oldest intervals would
 * double in length each time.
 */
static void join_neighbours(struct intervals *intervals)
{
	uint64_t longest = 0;
	size_t kept = 0;

	vec_for_each(interval, intervals)
		longest += 3 * (interval->part->duration / intervals->nr + 1);
	for (size_t i = 0; i < intervals->nr; i++) {
		struct interval interval = intervals->items[i];

		if (i + 1 < intervals->nr && intervals->items[i + 1].run == interval.run &&
		    interval.part->duration + intervals->items[i + 1].part->duration <= longest)
			interval.part = join_parts(interval.part, intervals->items[++i].part);
		intervals->items[kept++] = interval;
	}
	intervals->nr = kept;
	measure(intervals);
}

void intervals_add(struct profile *whole, const struct interval *interval)
{
	struct intervals *intervals = &whole->intervals;
	struct interval own = *interval;

	if (intervals->are_brief && (own.part->keys & ~BRIEF_KEYS))
		make_part_brief(whole, &own);
	vec_push(intervals, own);
	intervals->size += profile_size(own.part);
	if (intervals->size <= MAX(MAX_SIZE, intervals->limit))
		return;
	if (intervals->are_brief)
		join_neighbours(intervals);
	else
		intervals_make_brief(whole);
	/* Runs of a single interval cannot shrink, so wait for more growth before trying again. */
	intervals->limit = intervals->size * 5 / 4;
}

void intervals_drop(struct profile *whole)
{
	vec_for_each(interval, &whole->intervals)
		profile_free(interval->part);
	vec_free(&whole->intervals);
	whole->intervals = (struct intervals){};
}
