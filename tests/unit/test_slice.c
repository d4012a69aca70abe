// SPDX-License-Identifier: BSD-2-Clause
/* What --from and --to leave of a profile. */
#include <time.h>

#include "profile/intervals.h"
#include "profile/slice.h"
#include "unit.h"

#define START	  (1800000000 * NS_PER_SEC) /* 2027-01-15 08:00:00 UTC */
#define LATER	  (START + 100 * NS_PER_SEC)
#define AT_MS(ms) (START + (ms)*NS_PER_MS)

/* Adds four seconds. Each interval has a bit of its own as its waiting, blame and running time. */
static void add_run(struct profile *profile, const char *host, uint64_t start)
{
	profile_add_run(profile,
			&(struct run){ .host = host, .start = start, .duration = 4 * NS_PER_SEC });
	profile->duration += 4 * NS_PER_SEC;
	for (int i = 0; i < 4; i++) {
		struct profile *part = profile_new(profile->keys);
		uint64_t bit = 1 << profile->intervals.nr;
		const struct row row = { .subject.stack = STACK(profile, "take"),
					 .stats = { .count = 1, .total = bit } };
		const struct budget_row times = { .values[BUDGET_RUNNING] = bit };
		struct profile *const both[] = { part, profile };

		for (int j = 0; j < 2; j++) {
			vec_push(&both[j]->rows, row);
			vec_push(&both[j]->blame, row);
			budget_add(&both[j]->budget, &times);
		}
		part->duration = NS_PER_SEC;
		intervals_add(profile, &(struct interval){ .part = part,
							   .run = profile->runs.nr - 1,
							   .start = start + i * NS_PER_SEC });
	}
}

static struct profile *new_runs(int nr)
{
	struct profile *profile = profile_new(keys_without(0));

	profile->budget.is_kept = true;
	add_run(profile, "one", START);
	if (nr > 1)
		add_run(profile, "two", LATER);
	return profile;
}

/* Either may be NULL. */
static int slice(struct profile *profile, const char *from, const char *to)
{
	struct time_range range = {};

	setenv("TZ", "UTC", true);
	tzset();
	assert_true(!from || moment_parse(from, &range.from));
	assert_true(!to || moment_parse(to, &range.to));
	return profile_slice(profile, &range, "file");
}

static struct profile *sliced(struct profile *profile, const char *from, const char *to)
{
	assert_int_equal(slice(profile, from, to), 0);
	return profile;
}

TEST(a_part_is_the_sum_of_the_intervals_that_overlap_its_range_by_more_than_a_tenth)
{
	static const struct {
		const char *from, *to;
		uint64_t bits;
	} cases[] = {
		{ "1", "3", 0x66 },	    { "2", NULL, 0xcc },
		{ NULL, "1", 0x11 },	    { "0.9", "2.1", 0x22 },
		{ "0.89", "2.11", 0x77 },   { "1.5", "1.51", 0x22 },
		{ "0.99", "1.01", 0x33 },   { "08:00:03", "08:01:41", 0x18 },
		{ "08:01:42", NULL, 0xc0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct profile *part = new_runs(2);
		uint64_t bits = cases[i].bits, nr = __builtin_popcount(bits);

		part->budget.steal = part->budget.cpu_time = part->budget.free_cpu_time = 1;
		sliced(part, cases[i].from, cases[i].to);
		assert_int_equal(part->rows.nr, 1);
		assert_int_equal(part->rows.items->stats.total, bits);
		assert_int_equal(part->blame.nr, 1);
		assert_int_equal(part->blame.items->stats.total, bits);
		assert_true(part->budget.is_kept);
		assert_int_equal(part->budget.rows.items->values[BUDGET_RUNNING], bits);
		assert_false(part->budget.steal || part->budget.cpu_time ||
			     part->budget.free_cpu_time);
		assert_int_equal(part->intervals.nr, nr);
		assert_int_equal(part->duration, nr * NS_PER_SEC);
		assert_int_equal(part->notes.nr, 1);
		profile_free(part);
	}
}

TEST(each_run_of_a_part_has_its_own_start_and_duration)
{
	struct profile *part = sliced(new_runs(2), "08:00:01", "08:01:42");

	assert_int_equal(part->runs.nr, 2);
	assert_int_equal(part->runs.items[0].start, AT_MS(1000));
	assert_int_equal(part->runs.items[0].duration, 3 * NS_PER_SEC);
	assert_int_equal(part->runs.items[1].start, LATER);
	assert_int_equal(part->runs.items[1].duration, 2 * NS_PER_SEC);
	assert_string_equal(part->notes.items->text, "these are intervals of 5.00 s, of 8.00 s");
	profile_free(part);

	part = sliced(new_runs(2), "08:01:41", "08:01:43");
	assert_int_equal(part->runs.nr, 1);
	assert_string_equal(part->runs.items->host, "two");
	assert_int_equal(part->runs.items->start, LATER + NS_PER_SEC);
	assert_int_equal(part->intervals.items[1].run, 0);
	assert_string_equal(part->notes.items->text,
			    "these are the intervals from 1.00 s to 3.00 s, of 8.00 s");
	profile_free(part);
}

TEST(a_part_of_a_run_without_a_date_has_none)
{
	struct profile *part = new_runs(1);

	part->runs.items->start = 0;
	assert_int_equal(sliced(part, "1", NULL)->runs.items->start, 0);
	profile_free(part);
}

TEST(a_wait_that_is_open_at_the_end_of_a_runs_part_is_unfinished)
{
	struct profile *part = new_runs(2);
	uint64_t age = 1000;

	vec_for_each(interval, &part->intervals) {
		const struct row open = { .stats = { .unfinished = 2, .open = age += 1000 } };

		vec_push(&interval->part->rows, open);
		vec_push(&interval->part->blame, open);
	}
	sliced(part, NULL, "2");
	assert_int_equal(part->rows.nr, 3);
	assert_int_equal(part->blame.nr, 3);
	for (int i = 0; i < 4; i++) {
		const struct stats *stats =
			&(i < 2 ? part->rows : part->blame).items[1 + i % 2].stats;
		uint64_t total = i % 2 ? 7000 : 3000;

		assert_int_equal(stats->count, 2);
		assert_int_equal(stats->unfinished, 2);
		assert_int_equal(stats->total, total);
		assert_int_equal(stats->unfinished_time, total);
		assert_int_equal(stats->max, total / 2);
		assert_int_equal(stats->open, 0);
	}
	profile_free(part);
}

TEST(a_part_keeps_the_slowest_waits_and_the_stall_that_overlap_it_on_their_host)
{
	static const struct {
		const char *host;
		uint64_t start, length;
		bool is_kept;
	} cases[] = {
		{ "one", AT_MS(1000) - 5, 5, false }, { "one", AT_MS(1000) - 5, 6, true },
		{ "one", AT_MS(3000) - 1, 5, true },  { "one", AT_MS(3000), 5, false },
		{ "two", AT_MS(2000), 5, false },     { "two", LATER + NS_PER_SEC, 5, true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct slow slow = { .subject.host = cases[i].host,
					   .start = cases[i].start,
					   .length = cases[i].length };
		struct profile *part = new_runs(2);

		part->slowest.limit = 5;
		vec_push(&part->slowest, (struct slow){ .length = 9 });
		vec_push(&part->slowest, slow);
		part->stall = (struct stall){ .trigger = 1, .wait = slow };
		sliced(part, "1", "3");
		assert_int_equal(part->slowest.nr, cases[i].is_kept);
		assert_int_equal(part->slowest.limit, 5);
		assert_true(!cases[i].is_kept || part->slowest.items->start == slow.start);
		assert_int_equal(part->stall.trigger, cases[i].is_kept);
		profile_free(part);
	}
}

TEST(a_part_of_a_full_list_of_slowest_waits_is_full_too)
{
	struct profile *part = new_runs(1);

	part->slowest.limit = 4;
	for (int i = 0; i < 4; i++)
		vec_push(&part->slowest, (struct slow){ .subject.host = "one",
							.start = AT_MS(1000 * i),
							.length = 1 });
	assert_int_equal(sliced(part, "2", NULL)->slowest.limit, 2);
	profile_free(part);
}

TEST(a_blocked_task_has_only_the_time_that_lies_in_the_part)
{
	static const struct {
		uint64_t ms, kept_ms;
		bool has_ended, ends_in_part;
	} cases[] = { { 1000, 0, true, false },
		      { 1500, 500, true, true },
		      { 3000, 2000, true, true },
		      { 3001, 2000, true, false },
		      { 4000, 2000, false, false } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct profile *part = new_runs(1);

		vec_push(&part->rows, blocked_row(&(struct subject){}, cases[i].ms * NS_PER_MS,
						  cases[i].has_ended));
		sliced(part, "1", "3");
		assert_int_equal(rows_count(&part->rows, VIEW_BLOCKED), cases[i].kept_ms != 0);
		for_each_row_in(row, &part->rows, VIEW_BLOCKED) {
			assert_int_equal(blocked_time(part, row), cases[i].kept_ms * NS_PER_MS);
			assert_int_equal(row->stats.unfinished, !cases[i].ends_in_part);
			assert_int_equal(row->stats.min, row->stats.total);
			assert_int_equal(row->stats.max, row->stats.total);
		}
		profile_free(part);
	}
}

TEST(only_a_part_that_reaches_the_end_has_the_deadlocks)
{
	for (int reaches_end = 0; reaches_end < 2; reaches_end++) {
		struct profile *part = new_runs(1);

		vec_push(&part->rows, deadlock_row(&(struct subject){}, NULL));
		sliced(part, "1", reaches_end ? "4" : "3");
		assert_int_equal(rows_count(&part->rows, VIEW_DEADLOCKS), reaches_end);
		profile_free(part);
	}
}

TEST(bad_waits_are_recounted_from_the_rows_and_lost_ones_get_a_note)
{
	struct profile *part = new_runs(1);

	for (int i = 0; i < NR_FAILURES; i++)
		part->failures[i] = 1 << i;
	vec_for_each(interval, &part->intervals) {
		struct rows *rows = &interval->part->rows;

		rows->items->subject.lost = KEY_BIT(KEY_CPU);
		vec_push(rows, (struct row){ .stats.count = 10 });
		vec_push(rows, (struct row){ .subject.cpu = 1, .stats.count = 100 });
	}
	sliced(part, "1", "3");
	assert_int_equal(part->failures[FAILURE_DATA], 2);
	assert_int_equal(part->failures[FAILURE_STACK], 220);
	assert_int_equal(profile_bad(part), 222);
	/* All but the 2 of FAILURE_STACK and the 8 of FAILURE_DATA. */
	assert_contains(part->notes.items->text, "245 waits of the whole profile were lost");
	profile_free(part);
}

TEST(a_part_of_brief_intervals_has_no_tasks_holders_or_budget)
{
	struct profile *part = new_runs(1);

	intervals_make_brief(part);
	sliced(part, "1", "3");
	assert_int_equal(part->keys, ALWAYS_KEYS | KEY_BIT(KEY_CALLER) | KEY_BIT(KEY_CLASS));
	assert_int_equal(part->rows.items->stats.total, 6);
	assert_int_equal(part->blame.nr, 0);
	assert_false(part->budget.is_kept);
	assert_int_equal(part->notes.nr, 2);
	profile_free(part);
}

TEST(a_time_of_day_far_outside_the_runs_gets_a_warning_or_is_refused)
{
	static const struct {
		const char *from, *to, *text;
		bool is_refused;
	} cases[] = {
		{ "07:59:00", "08:02:44", "these are intervals", false },
		{ "07:58:59", NULL, "--from has a colon", false },
		{ "07:58:30", "08:02:45", "1.50 m before the start of file", false },
		{ "07:58:59", "08:03:44", "2.00 m after the end of file", false },
		{ NULL, "08:02:45", "--to has a colon", false },
		{ "07:00:00", NULL, "--from has a colon", false },
		{ "06:59:59", NULL, "--from has a colon", true },
		{ NULL, "09:01:45", "--to has a colon", true },
		{ "06:59:59", "08:01:43", "--from has a colon", false },
		{ "2027-01-14 08:00", NULL, "these are intervals", false },
		{ "5", NULL,
		  "first run lasts 4.00 s, from 2027-01-15T08:00:00 to 2027-01-15T08:00:04", true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct profile *part = new_runs(2);
		int err = slice(part, cases[i].from, cases[i].to);
		const char *text = err ? taken_error() : part->notes.items->text;

		assert_int_equal(err, cases[i].is_refused ? -ERANGE : 0);
		assert_contains(text, cases[i].text);
		profile_free(part);
	}
}

RUN_TESTS(T(a_part_is_the_sum_of_the_intervals_that_overlap_its_range_by_more_than_a_tenth),
	  T(each_run_of_a_part_has_its_own_start_and_duration),
	  T(a_part_of_a_run_without_a_date_has_none),
	  T(a_wait_that_is_open_at_the_end_of_a_runs_part_is_unfinished),
	  T(a_part_keeps_the_slowest_waits_and_the_stall_that_overlap_it_on_their_host),
	  T(a_part_of_a_full_list_of_slowest_waits_is_full_too),
	  T(a_blocked_task_has_only_the_time_that_lies_in_the_part),
	  T(only_a_part_that_reaches_the_end_has_the_deadlocks),
	  T(bad_waits_are_recounted_from_the_rows_and_lost_ones_get_a_note),
	  T(a_part_of_brief_intervals_has_no_tasks_holders_or_budget),
	  T(a_time_of_day_far_outside_the_runs_gets_a_warning_or_is_refused))
