// SPDX-License-Identifier: BSD-2-Clause
/* Adding up the intervals of one trace. */
#include <sys/param.h>

#include "profile/intervals.h"
#include "profile/merge.h"
#include "unit.h"

static struct profile *new_interval(void)
{
	struct profile *interval = profile_new(ALWAYS_KEYS | LOCK_KEYS | STACK_KEYS);

	interval->duration = NS_PER_SEC;
	interval->is_interval = true;
	profile_add_run(interval, &(struct run){ .duration = NS_PER_SEC });
	return interval;
}

static void add_and_free(struct merger *merger, struct profile *interval)
{
	profile_name_locks(interval);
	merger_add_interval(merger, interval);
	profile_free(interval);
}

TEST(a_lock_whose_main_caller_changes_is_one_lock_with_the_name_of_the_greatest)
{
	const char *const callers[] = { "rare", "main", "other" };
	struct merger *merger = merger_new_for_trace(UINT32_MAX);
	struct profile *sum;

	for (size_t i = 0; i < ARRAY_SIZE(callers); i++) {
		struct profile *interval = new_interval();

		add_wait(interval,
			 (struct subject){ .stack = STACK(interval, callers[i]),
					   .lock = profile_lock(
						   interval, &(struct lock){ .address = 0x1000 }) },
			 (struct span){ .total = i == 1 ? 100 : 1 });
		add_and_free(merger, interval);
	}
	sum = merger_finish(merger);
	assert_int_equal(sum->rows.nr, 3);
	assert_ptr_equal(sum->rows.items[0].subject.lock, sum->rows.items[2].subject.lock);
	assert_string_equal(sum->rows.items->subject.lock->name, "lock@main");
	profile_free(sum);
}

TEST(a_note_with_a_new_figure_in_each_interval_stands_once)
{
	struct merger *merger = merger_new_for_trace(UINT32_MAX);
	struct profile *sum;

	for (int i = 0; i < 10; i++) {
		struct profile *interval = new_interval();

		profile_note_on(interval, i % 2 ? "read" : "write",
				i < 4 ? NOTE_ROUTINE : NOTE_PASSING, "restarted about %d times", i);
		add_and_free(merger, interval);
	}
	sum = merger_finish(merger);
	assert_int_equal(sum->notes.nr, 2);
	assert_contains(sum->notes.items->text, "about 4 times");
	profile_free(sum);
}

TEST(a_deadlock_that_has_ended_leaves_a_note)
{
	struct merger *merger = merger_new_for_trace(UINT32_MAX);
	struct profile *sum;

	for (int i = 0; i < 9; i++) {
		struct profile *interval = new_interval();
		const struct subject step = { .lock = profile_lock(interval,
								   &(struct lock){ .name = "a" }) };

		if (i % 3 < 2)
			vec_push(&interval->rows, deadlock_row(&step, NULL));
		add_and_free(merger, interval);
	}
	sum = merger_finish(merger);
	assert_int_equal(rows_count(&sum->rows, VIEW_DEADLOCKS), 0);
	assert_int_equal(sum->notes.nr, 1);
	assert_contains(sum->notes.items->text, "deadlock on a ended about 2");
	profile_free(sum);
}

TEST(the_intervals_of_a_week_are_of_about_one_length)
{
	const uint64_t week = 7 * 24 * 3600;
	struct brief_intervals seconds = { .whole = profile_new(ALWAYS_KEYS) };
	uint64_t longest = 0;

	for (uint64_t end = 1; end <= week; end++)
		brief_intervals_cut(&seconds, end * NS_PER_SEC);
	vec_for_each(interval, &seconds.whole->intervals)
		longest = MAX(longest, interval->part->duration / NS_PER_SEC);
	assert_in_range(longest, 2, 4 * week / seconds.whole->intervals.nr);
	profile_free(seconds.whole);
}

RUN_TESTS(T(a_lock_whose_main_caller_changes_is_one_lock_with_the_name_of_the_greatest),
	  T(a_note_with_a_new_figure_in_each_interval_stands_once),
	  T(a_deadlock_that_has_ended_leaves_a_note),
	  T(the_intervals_of_a_week_are_of_about_one_length))
