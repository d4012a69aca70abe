// SPDX-License-Identifier: BSD-2-Clause
/* Reads a profile's rows, its sections and its intervals. */
#include <sys/param.h>

#include "profile/intervals.h"
#include "store/reader.h"
#include "runtimes/runtimes.h"

/* The limit for one row, since profile_close_waits() loops over them. */
#define MAX_OPEN_WAITS 65536

/* The next row of @table, or if @interval is not 0, that interval's next row of @interval_table. */
static struct cursor *next_of_part(struct reader *reader, enum store_table table,
				   enum store_table interval_table, uint64_t interval)
{
	if (interval)
		return store_next_of(&reader->store, interval_table, interval);
	return store_next(&reader->store, table);
}

/* Rows must refer to the subjects in order, one each. The subject must have all of @keys. */
static struct subject take_subject(struct reader *reader, struct cursor *row, uint32_t keys)
{
	const struct subject *subject = reference(reader, row, TABLE_SUBJECTS);
	const void **subjects = reader->objects[TABLE_SUBJECTS].items;
	size_t nr = reader->objects[TABLE_SUBJECTS].nr;

	if (!subject || subject != subjects[MIN(reader->last_subject, nr - 1)]) {
		cursor_reject(row, "a row is missing");
		return (struct subject){};
	}
	reader->last_subject++;
	require(row, subject_has(subject, keys));
	return *subject;
}

static struct reason read_reason(struct reader *reader, struct cursor *row)
{
	struct reason reason = {};

	reason.stack = reference(reader, row, TABLE_STACKS);
	reason.chain = reference(reader, row, TABLE_LINKS);
	reason.time = amount(row);
	reason.state = holder_state(reader, row);
	return reason;
}

static struct row read_row(struct reader *reader, struct cursor *row, uint32_t keys, bool is_blame,
			   bool of_interval)
{
	struct row read = { .subject = take_subject(reader, row, keys) };
	struct stats *stats = &read.stats;
	uint64_t *const columns[] = {
		&stats->count,	    &stats->total,    &stats->min,	    &stats->max,
		&stats->spin,	    &stats->overlap,  &stats->overlap_spin, &stats->failed,
		&stats->unfinished, &stats->observed,
	};

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		*columns[i] = amount(row);
	if (is_blame) {
		stats->estimated = amount(row);
		stats->holds.count = amount(row);
		stats->holds.total = amount(row);
		stats->holds.max = amount(row);
	}
	stats->open = of_interval ? amount(row) : 0;
	if (!is_blame) {
		stats->unfinished_time = amount(row);
		stats->estimated = amount(row);
	}
	stats->uncounted = amount(row);
	stats->samples = is_blame ? 0 : amount(row);
	require(row, stats->min <= stats->max && stats->spin <= stats->total);
	require(row, !stats->open || stats->unfinished <= MAX_OPEN_WAITS);
	for_each_child(cell, reader, TABLE_HISTOGRAMS, reader->last_subject) {
		unsigned int bucket = cursor_number(cell, NR_BUCKETS - 1);

		histogram_add(&stats->histogram, bucket, cursor_number(cell, stats->count));
	}
	for_each_child(reason, reader, TABLE_REASONS, reader->last_subject)
		vec_push(&stats->reasons, read_reason(reader, reason));
	/* The file stores handover as a row with no holder, whose only reason is STATE_HANDOVER. */
	if (!read.subject.holder && stats->reasons.nr == 1 &&
	    stats->reasons.items[0].state == STATE_HANDOVER)
		read.subject.holder = profile_handover(reader->profile);
	return read;
}

static struct budget_row read_budget_row(struct reader *reader, struct cursor *row)
{
	struct budget_row part = { .thread = reference(reader, row, TABLE_TASKS) };
	const char *name;
	uint64_t value;

	part.process = reference(reader, row, TABLE_TASKS);
	name = text(reader, row);
	value = amount(row);
	part.cgroup = reference(reader, row, TABLE_CGROUPS);
	require(row, !part.thread == !part.process);
	for (int i = 0; i < NR_BUDGET_VALUES; i++)
		part.values[i] = strcmp(name, budget_name(i)) ? 0 : value;
	return part;
}

/* Reads the WHOSE columns of schema.c. An older file lacks them, so they read as NULL. */
static void read_whose(struct reader *reader, struct cursor *row, struct subject *subject)
{
	subject->thread = reference(reader, row, TABLE_TASKS);
	subject->process = reference(reader, row, TABLE_TASKS);
	subject->cgroup = reference(reader, row, TABLE_CGROUPS);
	subject->lock = reference(reader, row, TABLE_LOCKS);
	subject->cpu = cursor_number(row, UINT32_MAX);
	subject->context = cursor_number(row, NR_CONTEXTS - 1);
	subject->lost = WAITER_KEYS & ~(key_set(reader, row) | STACK_KEYS | ALWAYS_KEYS);
}

static struct row read_spin(struct reader *reader, struct cursor *row)
{
	struct subject subject = { .stack = reference(reader, row, TABLE_STACKS) };
	uint64_t samples = amount(row), time = amount(row);

	subject.type = wait_kind(reader, row);
	read_whose(reader, row, &subject);
	return spin_row(&subject, samples, time);
}

static struct row read_unclassified(struct reader *reader, struct cursor *row)
{
	struct row sleeps = { .subject.class = ROW_UNKNOWN };

	sleeps.subject.stack = reference(reader, row, TABLE_STACKS);
	sleeps.stats.count = amount(row);
	sleeps.stats.total = amount(row);
	sleeps.subject.type = cursor_number(row, true) ? WAIT_KERNEL_SLEEP : WAIT_FUTEX_SLEEP;
	read_whose(reader, row, &sleeps.subject);
	sleeps.stats.estimated = amount(row);
	return sleeps;
}

static struct row read_activity(struct reader *reader, struct cursor *row)
{
	struct subject subject = { .thread = reference(reader, row, TABLE_TASKS) };
	const struct activity *activity;

	subject.process = reference(reader, row, TABLE_TASKS);
	subject.cgroup = reference(reader, row, TABLE_CGROUPS);
	subject.stack = reference(reader, row, TABLE_STACKS);
	activity = activity_named(text(reader, row));
	require(row, !subject.thread == !subject.process);
	return activity_row(&subject, activity, amount(row));
}

/* An older budget counts unseen time as idle. The file has that time, but not its threads. */
static void derive_unseen_time(const struct reader *reader, struct profile *part)
{
	for (size_t i = 0, nr = part->rows.nr; i < nr; i++) {
		const struct row sleeps = part->rows.items[i];

		if (subject_view(&sleeps.subject) == VIEW_FUTEX_SLEEPS)
			vec_push(&part->rows,
				 activity_row(&(struct subject){ .stack = sleeps.subject.stack },
					      &activity_futex, sleeps.stats.total));
	}
	vec_for_each(note, &reader->profile->notes) {
		const struct activity *activity = activity_with_note(note->text);

		if (activity && activity->is_unbounded)
			vec_push(&part->rows, activity_row(&(struct subject){}, activity, 0));
	}
}

/* Reads the tables that both the whole profile and an interval have. @interval is an id, or 0. */
static void read_part(struct reader *reader, struct profile *part, uint64_t interval)
{
	struct cursor *row;

	while ((row = next_of_part(reader, TABLE_WAITS, TABLE_INTERVAL_WAITS, interval)))
		vec_push(&part->rows, read_row(reader, row, part->keys, false, interval));
	while ((row = next_of_part(reader, TABLE_BLAME, TABLE_INTERVAL_BLAME, interval)))
		vec_push(&part->blame, read_row(reader, row, part->keys, true, interval));
	while ((row = next_of_part(reader, TABLE_SPINNING, TABLE_INTERVAL_SPINNING, interval)))
		vec_push(&part->rows, read_spin(reader, row));
	while ((row = next_of_part(reader, TABLE_UNCLASSIFIED, TABLE_INTERVAL_UNCLASSIFIED,
				   interval)))
		vec_push(&part->rows, read_unclassified(reader, row));
	while ((row = next_of_part(reader, TABLE_BUDGET, TABLE_INTERVAL_BUDGET, interval))) {
		const struct budget_row times = read_budget_row(reader, row);

		budget_add(&part->budget, &times);
	}
	while ((row = next_of_part(reader, TABLE_ACTIVITIES, TABLE_INTERVAL_ACTIVITIES, interval)))
		vec_push(&part->rows, read_activity(reader, row));
	if (part->budget.rows.nr && !reader->has_unseen_time)
		derive_unseen_time(reader, part);
}

static struct slow read_slow(struct reader *reader, struct cursor *row, uint32_t keys)
{
	struct slow slow = { .subject = take_subject(reader, row, keys) };

	slow.start = amount(row);
	slow.is_dated = cursor_number(row, true);
	slow.length = amount(row);
	slow.observed = amount(row);
	slow.failed = cursor_number(row, true);
	slow.unfinished = cursor_number(row, true);
	for_each_child(reason, reader, TABLE_REASONS, reader->last_subject)
		slow.reason = read_reason(reader, reason);
	return slow;
}

static struct row read_blocked(struct reader *reader, struct cursor *row)
{
	struct subject subject = take_subject(reader, row, 0);
	struct row blocked;
	uint64_t time;

	require(row, subject.thread);
	/* Version 1 stored the first lock type where there was no lock. */
	if (!subject.lock)
		subject.type = WAIT_UNKNOWN;
	subject.function = text(reader, row);
	time = amount(row);
	blocked = blocked_row(&subject, time, cursor_number(row, true));
	for_each_child(reason, reader, TABLE_REASONS, reader->last_subject)
		vec_push(&blocked.stats.reasons, read_reason(reader, reason));
	return blocked;
}

/* A step's holder is the next step's thread. The last step's holder is the cycle's first thread. */
static void read_deadlocks(struct reader *reader)
{
	struct rows *rows = &reader->profile->rows;
	const struct holder *first = NULL;

	for_each_row(row, reader, TABLE_DEADLOCKS) {
		bool is_first = cursor_number(row, true);
		const struct holder *holder;
		struct holder task = {};
		struct subject step = {};

		step.thread = reference(reader, row, TABLE_TASKS);
		step.process = reference(reader, row, TABLE_TASKS);
		step.lock = reference(reader, row, TABLE_LOCKS);
		step.type = wait_kind(reader, row);
		step.stack = reference(reader, row, TABLE_STACKS);
		step.cgroup = reference(reader, row, TABLE_CGROUPS);
		step.cpu = cursor_number(row, UINT32_MAX);
		require(row, step.thread && step.lock && (is_first || first));
		if (reader->store.is_bad)
			return;
		task.thread = step.thread;
		task.process = step.process;
		holder = profile_holder(reader->profile, &task);
		if (is_first)
			first = holder;
		else
			rows->items[rows->nr - 1].subject.holder = holder;
		vec_push(rows, deadlock_row(&step, first));
	}
}

static void read_sections(struct reader *reader)
{
	struct profile *profile = reader->profile;

	for_each_row(row, reader, TABLE_SLOWEST) {
		const struct slow slow = read_slow(reader, row, SLOW_KEYS);

		require(row, slow.subject.lock);
		vec_push(&profile->slowest, slow);
	}
	for_each_row(row, reader, TABLE_STALL) {
		profile->stall.wait =
			read_slow(reader, row, KEY_BIT(KEY_THREAD) | KEY_BIT(KEY_PROCESS));
		profile->stall.trigger = amount(row);
	}
	for_each_row(row, reader, TABLE_BLOCKED)
		vec_push(&profile->rows, read_blocked(reader, row));
	for_each_row(row, reader, TABLE_SAMPLER) {
		profile->sampling.hz = cursor_number(row, UINT32_MAX);
		profile->sampling.event = optional_text(reader, row);
	}
	read_deadlocks(reader);
}

static void read_intervals(struct reader *reader)
{
	struct profile *profile = reader->profile;
	uint64_t nr = 0, last_run = 1, duration = 0;

	for_each_row(row, reader, TABLE_INTERVALS) {
		struct interval interval = { .part = profile_new(intervals_keys(profile)) };
		uint64_t run;

		require(row, amount(row) == ++nr);
		run = cursor_number(row, profile->runs.nr);
		interval.start = amount(row);
		interval.part->duration = amount(row);
		duration += interval.part->duration;
		require(row, run >= last_run && duration <= MAX_AMOUNT);
		last_run = run;
		interval.run = run - 1;
		read_part(reader, interval.part, nr);
		vec_push(&profile->intervals, interval);
	}
}

void read_waits(struct reader *reader)
{
	read_part(reader, reader->profile, 0);
	read_sections(reader);
	read_intervals(reader);
}
