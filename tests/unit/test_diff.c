// SPDX-License-Identifier: BSD-2-Clause
/* Changes between two profiles, and their noise. Times are in milliseconds. */
#include <math.h>

#include "analysis/diff.h"
#include "analysis/spread.h"
#include "profile/intervals.h"
#include "unit.h"

#define MS	     ((double)NS_PER_MS)
#define LENGTHS(...) ((const uint64_t[]){ __VA_ARGS__, 0 })

static struct profile *profiles[NR_SIDES];
static struct query query;
static struct diff *diff;

/* BEFORE lasts two seconds, and AFTER four. */
static int open_profiles(void **state)
{
	for (int side = 0; side < NR_SIDES; side++) {
		profiles[side] = profile_new(ALWAYS_KEYS | STACK_KEYS | LOCK_KEYS |
					     KEY_BIT(KEY_THREAD) | KEY_BIT(KEY_CPU));
		profiles[side]->duration = (side == BEFORE ? 2 : 4) * NS_PER_SEC;
		profile_add_run(profiles[side],
				&(struct run){ .duration = profiles[side]->duration });
	}
	query = (struct query){ .by = KEY_LIST(KEY_CALLER) };
	diff = NULL;
	return 0;
}

static int close_profiles(void **state)
{
	if (diff)
		diff_free(diff);
	for (int side = 0; side < NR_SIDES; side++)
		profile_free(profiles[side]);
	return 0;
}

static const struct diff *compared(double noise_floor)
{
	if (diff)
		diff_free(diff);
	return diff = diff_new(&query, profiles, noise_floor);
}

static struct subject subject_of(enum side side, const char *caller, const char *lock)
{
	return (struct subject){
		.stack = STACK(profiles[side], caller),
		.lock = lock ? profile_lock(profiles[side], &(struct lock){ .name = lock }) : NULL,
		.type = WAIT_MUTEX,
	};
}

static struct stats *waited(enum side side, const char *caller, const char *lock, uint64_t time)
{
	return add_wait(profiles[side], subject_of(side, caller, lock),
			(struct span){ .total = time * NS_PER_MS });
}

static void blocked(enum side side, const char *caller, uint64_t time)
{
	struct subject subject = subject_of(side, caller, NULL);

	subject.thread = profile_task(profiles[side], profiles[side]->rows.nr, 0,
				      &(struct task){ .comm = "app" });
	vec_push(&profiles[side]->rows, blocked_row(&subject, time * NS_PER_MS, false));
}

/* One wait of each length, in a second of its own. */
static void waited_each_second(enum side side, const char *caller, const uint64_t *lengths)
{
	struct profile *whole = profiles[side];

	for (size_t i = 0; lengths[i]; i++) {
		if (i == whole->intervals.nr) {
			struct profile *part = profile_new(whole->keys);

			part->duration = NS_PER_SEC;
			intervals_add(whole,
				      &(struct interval){ .part = part, .start = i * NS_PER_SEC });
		}
		add_wait(whole->intervals.items[i].part, subject_of(side, caller, "gate"),
			 (struct span){ .total = lengths[i] * NS_PER_MS });
		waited(side, caller, "gate", lengths[i]);
	}
}

TEST(only_a_fall_to_zero_is_minus_100_percent)
{
	assert_float_equal(percent_change(200, 50), -75, 0.001);
	assert_float_equal(percent_change(1e9, 1), -99.99, 0.001);
	assert_true(percent_change(1, 0) == -100);
	assert_true(percent_change(0, 0) == 0);
	assert_true(percent_change(0, 1) == INFINITY);
}

TEST(a_drop_in_one_row_hides_no_rise_in_another_even_beyond_the_limit)
{
	waited(BEFORE, "rises", "gate", 200);
	waited(BEFORE, "falls", "gate", 1800);
	waited(AFTER, "falls", "gate", 2000);
	waited(AFTER, "rises", "gate", 1600);
	waited(AFTER, "new", "gate", 40);
	query.limit = 1;
	assert_float_equal(compared(-1)->regression, 30, 0.001);
	assert_contains(diff->regressed[0], "rises");
	assert_int_equal(diff->nr_changes, 3);
	assert_int_equal(diff->changes.nr, 1);
	assert_contains(diff->changes.items->labels[0], "falls");
	assert_float_equal(diff->changes.items->more_waiting / MS, -400, 0.001);
	assert_float_equal(diff->total.more_waiting / MS, -90, 0.001);
	assert_false(diff->knows_noise);
}

TEST(the_total_is_named_unless_a_row_has_risen_by_more)
{
	waited(BEFORE, "one", "gate", 200);
	waited(AFTER, "one", "gate", 600);
	assert_float_equal(compared(-1)->regression, 50, 0.001);
	assert_null(diff->regressed[0]);
	waited(AFTER, "two", "gate", 100);
	assert_float_equal(compared(-1)->regression, 75, 0.001);
}

TEST(the_total_counts_a_nested_wait_once)
{
	waited(AFTER, "outer", "gate", 100)->overlap = 30 * NS_PER_MS;
	waited(AFTER, "inner", "wait_lock", 30);
	assert_int_equal(compared(-1)->total.sides[AFTER].total, 100 * NS_PER_MS);
	assert_int_equal(diff->changes.items->sides[AFTER].total, 100 * NS_PER_MS);
}

TEST(a_caller_has_the_lock_that_it_waited_for_most_on_either_side)
{
	waited(BEFORE, "one", "small", 100);
	waited(BEFORE, "one", "large", 300);
	waited(AFTER, "one", "small", 200);
	waited(BEFORE, "two", "small", 10);
	waited(AFTER, "two", "later", 30);
	assert_string_equal(compared(-1)->changes.items[0].main_lock, "large");
	assert_string_equal(diff->changes.items[1].main_lock, "later");
	query.by = (struct key_list)KEY_LIST2(KEY_CALLER, KEY_CLASS);
	assert_false(compared(-1)->has_locks);
	assert_int_equal(diff->nr_changes, 4);
	query.by = (struct key_list)KEY_LIST(KEY_TYPE);
	assert_false(compared(-1)->has_locks);
	query.by = (struct key_list)KEY_LIST(KEY_CALLER);
	for (int side = 0; side < NR_SIDES; side++) {
		profiles[side]->keys ^= LOCK_KEYS;
		assert_false(compared(-1)->has_locks);
		profiles[side]->keys ^= LOCK_KEYS;
	}
}

TEST(only_one_sides_excess_of_blocked_tasks_counts)
{
	const struct change *changes;

	blocked(BEFORE, "daemon", 2000);
	blocked(AFTER, "daemon", 3980);
	blocked(BEFORE, "fixed", 1000);
	blocked(BEFORE, "hung", 2000);
	for (int i = 0; i < 3; i++)
		blocked(AFTER, "hung", 4000);
	changes = compared(-1)->changes.items;
	assert_int_equal(diff->nr_changes, 2);
	assert_int_equal(changes[0].sides[BEFORE].count, 0);
	assert_int_equal(changes[0].sides[AFTER].count, 2);
	assert_int_equal(changes[0].sides[AFTER].unfinished, 2);
	assert_int_equal(changes[0].sides[AFTER].total, 8000 * NS_PER_MS);
	assert_int_equal(changes[1].sides[BEFORE].total, 1000 * NS_PER_MS);
	assert_true(changes[0].has_blocked && diff->total.has_blocked);
	for (int side = 0; side < NR_SIDES; side++) {
		profiles[side]->lacks_blocked = true;
		assert_int_equal(compared(-1)->nr_changes, 0);
		profiles[side]->lacks_blocked = false;
	}
}

/* The variance of a mean is the samples' variance, divided by their number. */
TEST(the_variances_of_both_sides_add_up_for_each_row_and_the_total)
{
	waited_each_second(BEFORE, "one", LENGTHS(10, 30));
	waited_each_second(BEFORE, "two", LENGTHS(20, 10));
	assert_false(compared(-1)->knows_noise);
	waited_each_second(AFTER, "one", LENGTHS(97, 103, 97, 103));
	waited_each_second(AFTER, "two", LENGTHS(4, 16, 4, 16));
	assert_true(compared(-1)->knows_noise);
	assert_float_equal(diff->changes.items[0].variance / MS / MS, 100 + 3, 0.001);
	assert_float_equal(diff->changes.items[1].variance / MS / MS, 25 + 12, 0.001);
	assert_float_equal(diff->total.variance / MS / MS, 25 + 27, 0.001);
	intervals_make_brief(profiles[BEFORE]);
	assert_true(compared(-1)->knows_noise);
	key_list_add(&query.by, KEY_CPU);
	assert_false(compared(-1)->knows_noise);
}

/* The rate before is 10 ms a second. */
static struct change change_by(double more, double error)
{
	return (struct change){ .sides[BEFORE].total = 20 * NS_PER_MS,
				.more_waiting = more * MS,
				.variance = error * MS * error * MS };
}

static bool is_noise(struct change change)
{
	return change_is_noise(diff, &change);
}

TEST(noise_is_up_to_two_standard_errors_but_never_a_stall)
{
	struct change change = change_by(1, 1000);

	compared(-1);
	assert_false(is_noise(change));
	diff->knows_noise = true;
	assert_true(is_noise(change_by(6, 3)) && is_noise(change_by(-6, 3)));
	assert_false(is_noise(change_by(6.1, 3)) || is_noise(change_by(-6.1, 3)));
	assert_true(is_noise(change_by(90, 1000)));
	assert_false(is_noise(change_by(91, 1000)));
	for (int side = 0; side < NR_SIDES; side++) {
		change.sides[side].max = NS_PER_SEC;
		assert_false(is_noise(change));
		change.sides[side].max--;
		assert_true(is_noise(change));
	}
	change.has_blocked = true;
	assert_false(is_noise(change));
}

static void waited_on_cpu(uint32_t id, uint32_t cpu)
{
	struct subject *subject = &row_of(waited(AFTER, "one", "gate", 400))->subject;

	subject->thread = profile_task(profiles[AFTER], id, 0, &(struct task){ .comm = "app" });
	subject->cpu = cpu;
}

static void assert_share(double percent)
{
	assert_true(compared(percent - 0.1)->regression > 0);
	assert_true(compared(percent + 0.1)->regression == 0);
}

TEST(the_noise_floor_is_a_share_of_the_threads_time)
{
	waited_on_cpu(1, 0);
	waited_on_cpu(2, 0);
	assert_share(20); /* of one CPU */
	waited_on_cpu(2, 1);
	waited_on_cpu(2, 2);
	assert_share(20); /* of two threads */
	profiles[AFTER]->keys &= ~KEY_BIT(KEY_CPU);
	assert_share(40);
	profiles[AFTER]->budget.is_kept = true;
	budget_add(&profiles[AFTER]->budget,
		   &(struct budget_row){ .values = { [BUDGET_RUNNING] = 16 * NS_PER_SEC,
						     [BUDGET_IDLE] = 50 * NS_PER_SEC } });
	assert_share(10);
}

/* Returns -1 if it is not known. */
static double variance_of(const uint64_t *durations, const uint64_t *amounts)
{
	struct spreads *spreads;
	uint64_t whole = 0;
	double variance;

	for (size_t i = 0; durations[i]; i++)
		whole += durations[i];
	spreads = spreads_new(1, whole * NS_PER_MS);
	for (size_t i = 0; durations[i]; i++) {
		spreads_add(spreads, 0, amounts[i]);
		spreads_advance(spreads, durations[i] * NS_PER_MS);
	}
	variance = spreads_are_known(spreads) ? spreads_variance(spreads, 0) : -1;
	spreads_free(spreads);
	return variance;
}

TEST(short_intervals_are_joined_into_seconds)
{
	assert_float_equal(variance_of(LENGTHS(500, 500, 500, 500), LENGTHS(1, 9, 25, 5)), 100,
			   0.001);
	assert_float_equal(variance_of(LENGTHS(1000, 900, 100), LENGTHS(10, 1, 29)), 100, 0.001);
	/* A steady rate has no variance, however long the samples are. */
	assert_float_equal(variance_of(LENGTHS(900, 3000, 500), LENGTHS(9, 30, 5)), 0, 0.001);
	assert_true(variance_of(LENGTHS(900, 500), LENGTHS(1, 1)) >= 0);
	assert_true(variance_of(LENGTHS(899, 500), LENGTHS(1, 1)) < 0);
	assert_true(variance_of(LENGTHS(900, 499), LENGTHS(1, 1)) < 0);
}

TEST(the_largest_change_comes_first_whether_up_or_down)
{
	static const double changes[] = { 300, -200, 100 };

	waited(BEFORE, "small", "gate", 1000);
	waited(BEFORE, "gone", "gate", 400);
	waited(AFTER, "small", "gate", 2400);
	waited(AFTER, "new", "gate", 1200);
	compared(-1);
	for (size_t i = 0; i < ARRAY_SIZE(changes); i++)
		assert_float_equal(diff->changes.items[i].more_waiting / MS, changes[i], 0.001);
}

TEST(a_blocked_task_joins_the_row_of_its_lock_if_that_is_known)
{
	waited(BEFORE, "one", "gate", 100);
	blocked(AFTER, "one", 4000);
	blocked(AFTER, "one", 2000);
	profiles[AFTER]->rows.items->subject.lock = subject_of(AFTER, "one", "gate").lock;
	query.by = (struct key_list)KEY_LIST(KEY_CLASS);
	assert_int_equal(compared(-1)->nr_changes, 2);
	assert_string_equal(diff->changes.items->labels[0], "gate");
	assert_float_equal(diff->changes.items->more_waiting / MS, 950, 0.001);
}

TEST(a_callers_main_lock_has_the_most_waiting_not_the_longest_wait)
{
	for (int i = 0; i < 3; i++) {
		waited(BEFORE, "one", "often", 100);
		waited(AFTER, "two", "often", 10);
	}
	waited(AFTER, "one", "once", 200);
	waited(BEFORE, "two", "once", 20);
	assert_int_equal(compared(-1)->changes.nr, 2);
	vec_for_each(change, &diff->changes)
		assert_string_equal(change->main_lock, "often");
}

TEST(a_rows_variance_is_of_its_sum_in_each_second)
{
	waited_each_second(BEFORE, "one", LENGTHS(10, 30));
	waited_each_second(BEFORE, "one", LENGTHS(20, 6));
	waited_each_second(AFTER, "one", LENGTHS(5, 5, 5, 5));
	assert_float_equal(compared(-1)->changes.items->variance / MS / MS, 9, 0.001);
}

TEST(a_task_is_blocked_for_no_longer_than_the_trace_and_an_excess_counts_from_1_percent)
{
	blocked(BEFORE, "daemon", 60000);
	blocked(AFTER, "daemon", 3961);
	assert_int_equal(compared(-1)->nr_changes, 0);
	blocked(AFTER, "brief", 41);
	assert_int_equal(compared(-1)->nr_changes, 1);
}

#define DIFF(name) cmocka_unit_test_setup_teardown(name, open_profiles, close_profiles)

RUN_TESTS(DIFF(only_a_fall_to_zero_is_minus_100_percent),
	  DIFF(a_drop_in_one_row_hides_no_rise_in_another_even_beyond_the_limit),
	  DIFF(the_total_is_named_unless_a_row_has_risen_by_more),
	  DIFF(the_total_counts_a_nested_wait_once),
	  DIFF(a_caller_has_the_lock_that_it_waited_for_most_on_either_side),
	  DIFF(only_one_sides_excess_of_blocked_tasks_counts),
	  DIFF(the_variances_of_both_sides_add_up_for_each_row_and_the_total),
	  DIFF(noise_is_up_to_two_standard_errors_but_never_a_stall),
	  DIFF(the_noise_floor_is_a_share_of_the_threads_time),
	  DIFF(short_intervals_are_joined_into_seconds),
	  DIFF(the_largest_change_comes_first_whether_up_or_down),
	  DIFF(a_blocked_task_joins_the_row_of_its_lock_if_that_is_known),
	  DIFF(a_callers_main_lock_has_the_most_waiting_not_the_longest_wait),
	  DIFF(a_rows_variance_is_of_its_sum_in_each_second),
	  DIFF(a_task_is_blocked_for_no_longer_than_the_trace_and_an_excess_counts_from_1_percent))
