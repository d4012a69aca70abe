// SPDX-License-Identifier: BSD-2-Clause
/* Which waits are hangs. Times are in milliseconds. */
#include "analysis/hang.h"
#include "unit.h"

static struct hang hang_in(uint64_t trace, struct subject subject, struct stats stats)
{
	stats.total *= NS_PER_MS;
	stats.max *= NS_PER_MS;
	stats.open *= NS_PER_MS;
	stats.unfinished_time *= NS_PER_MS;
	return hang_of_row(&(struct profile){ .duration = trace * NS_PER_MS },
			   &(struct row){ subject, stats });
}

static struct hang blocked_for(uint64_t trace, uint64_t length, bool has_ended)
{
	const struct row row = blocked_row(&(struct subject){}, length * NS_PER_MS, has_ended);

	return hang_of_blocked(&(struct profile){ .duration = trace * NS_PER_MS }, &row);
}

static void assert_hang(struct hang hang, uint64_t threads, uint64_t length, bool goes_on)
{
	assert_int_equal(hang.threads, threads);
	assert_int_equal(hang.time, threads * length * NS_PER_MS);
	assert_int_equal(hang.longest, threads ? length * NS_PER_MS : 0);
	assert_int_equal(hang.goes_on, threads && goes_on);
}

TEST(a_wait_is_a_hang_from_a_length_on)
{
	static const struct {
		uint64_t trace, least;
		bool is_open;
	} cases[] = { { 2000, 1500, false }, { 1000, 900, false }, { 60000, 45000, false },
		      { 2000, 1500, true },  { 500, 400, true },   { 60000, 3000, true } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for (uint64_t nr = 0; nr <= 1; nr++) {
			uint64_t length = cases[i].least - 1 + nr;
			bool is_open = cases[i].is_open;
			const struct stats stats = {
				.count = 1, .total = length, .max = length, .unfinished = is_open
			};

			assert_hang(hang_in(cases[i].trace, (struct subject){}, stats), nr, length,
				    is_open);
			assert_hang(blocked_for(cases[i].trace, length, !is_open), nr, length,
				    is_open);
			assert_hang(hang_in(cases[i].trace, (struct subject){ .type = WAIT_RCU },
					    stats),
				    0, 0, false);
		}
	}
}

TEST(the_open_waits_of_a_row_count_with_their_mean_length)
{
	static const struct stats rows[] = {
		{ .unfinished = 2, .count = 5, .total = 50, .open = 8000 },
		{ .unfinished = 2, .count = 2, .total = 8000 },
		{ .unfinished = 2, .count = 5, .total = 9000, .unfinished_time = 8000 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		assert_hang(hang_in(10000, (struct subject){}, rows[i]), 2, 4000, true);
}

TEST(failed_waits_are_one_hang_only_if_they_are_all_of_one_threads)
{
	const struct subject thread = { .thread = &(struct task){} };
	struct stats stats = { .count = 10, .failed = 9, .unfinished = 1, .total = 400, .max = 40 };

	assert_hang(hang_in(500, thread, stats), 1, 400, true);
	assert_hang(hang_in(500, (struct subject){}, stats), 0, 0, false);
	assert_hang(hang_in(600, thread, stats), 0, 0, false);
	stats.count++;
	assert_hang(hang_in(500, thread, stats), 0, 0, false);
	stats = (struct stats){ .count = 4, .unfinished = 4, .total = 400, .max = 100 };
	assert_hang(hang_in(500, thread, stats), 0, 0, false);
}

TEST(hangs_add_up_in_either_order)
{
	const struct hang hangs[] = { blocked_for(5000, 5000, false),
				      blocked_for(5000, 4000, true) };

	for (int first = 0; first < 2; first++) {
		struct hang sum = hangs[first];

		hang_add(&sum, hangs[!first]);
		assert_int_equal(sum.threads, 2);
		assert_int_equal(sum.time, 9 * NS_PER_SEC);
		assert_int_equal(sum.longest, 5 * NS_PER_SEC);
		assert_true(sum.goes_on);
	}
}

static bool is_queue(uint64_t first, uint64_t second, uint64_t third, bool has_third_ended)
{
	struct hang sum = blocked_for(1000, first, true);

	hang_add(&sum, blocked_for(1000, second, true));
	hang_add(&sum, blocked_for(1000, third, has_third_ended));
	return hang_is_queue(&sum);
}

TEST(a_queue_moves_if_waits_end_in_three_quarters_of_the_trace)
{
	assert_true(is_queue(249, 250, 500, true));
	assert_true(is_queue(0, 749, 750, true));
	assert_false(is_queue(249, 250, 499, true));
	assert_false(is_queue(0, 750, 1000, true));
	assert_false(is_queue(249, 250, 1000, false));
}

TEST(a_hang_that_has_ended_is_only_the_longest_wait_of_its_row)
{
	const struct stats stats = { .count = 5, .total = 9000, .max = 8000 };

	assert_hang(hang_in(10000, (struct subject){}, stats), 1, 8000, false);
}

TEST(in_a_merge_the_quarters_are_those_of_one_run)
{
	const struct profile merged = { .duration = 2 * NS_PER_SEC, .runs.nr = 2 };
	struct hang sum = {};

	for (uint64_t length = 100; length <= 700; length += 300) {
		const struct row row = blocked_row(&(struct subject){}, length * NS_PER_MS, true);

		hang_add(&sum, hang_of_blocked(&merged, &row));
	}
	assert_true(hang_is_queue(&sum));
}

RUN_TESTS(T(a_wait_is_a_hang_from_a_length_on),
	  T(the_open_waits_of_a_row_count_with_their_mean_length),
	  T(failed_waits_are_one_hang_only_if_they_are_all_of_one_threads),
	  T(hangs_add_up_in_either_order),
	  T(a_queue_moves_if_waits_end_in_three_quarters_of_the_trace),
	  T(a_hang_that_has_ended_is_only_the_longest_wait_of_its_row),
	  T(in_a_merge_the_quarters_are_those_of_one_run))
