// SPDX-License-Identifier: BSD-2-Clause
/* The arithmetic on a row's figures, on a holder's reasons, and on a budget. */
#include "profile/field.h"
#include "unit.h"

/* Each figure is a different multiple of @n. Without a histogram and reasons. */
static struct stats times(uint64_t n)
{
	return (struct stats){ .count = 4 * n,
			       .total = 1000 * n,
			       .min = 20 * n,
			       .max = 600 * n,
			       .spin = 300 * n,
			       .overlap = 50 * n,
			       .overlap_spin = 40 * n,
			       .failed = 2 * n,
			       .unfinished = 3 * n,
			       .unfinished_time = 60 * n,
			       .open = 70 * n,
			       .estimated = 80 * n,
			       .samples = 9 * n,
			       .uncounted = 200 * n,
			       .observed = 110 * n,
			       .holds = { .count = 12 * n, .total = 130 * n, .max = 14 * n } };
}

TEST(merging_adds_the_sums_and_keeps_the_extremes_in_any_order)
{
	const struct stats parts[] = { times(2), times(5), times(0), times(3) };
	struct stats wanted = times(10);

	wanted.min = times(2).min;
	wanted.max = times(5).max;
	wanted.holds.max = times(5).holds.max;
	for (int first = 0; first < 4; first++) {
		struct stats sum = {};

		for (int i = 0; i < 4; i++)
			stats_merge(&sum, &parts[(first + i) % 4]);
		assert_memory_equal(&sum, &wanted, sizeof(sum));
	}
}

TEST(unfinished_waits_count_like_others_and_also_apart)
{
	const struct stats wanted = { .count = 3,
				      .total = 700,
				      .min = 100,
				      .max = 400,
				      .spin = 70,
				      .overlap = 35,
				      .overlap_spin = 7,
				      .unfinished = 2,
				      .unfinished_time = 600 };
	struct stats stats = {};

	for (uint64_t n = 1; n <= 4; n *= 2)
		(n == 1 ? stats_add_wait :
			  stats_add_unfinished)(&stats, &(struct span){ .total = 100 * n,
									.spin = 10 * n,
									.overlap = 5 * n,
									.overlap_spin = n });
	assert_memory_equal(&stats, &wanted, offsetof(struct stats, histogram));
	stats_free(&stats);
}

TEST(merged_histograms_have_the_counts_of_both_wherever_they_lie)
{
	for (unsigned int first = 6; first < 15; first++) {
		struct stats sum = {}, other = {};

		histogram_add(&sum.histogram, 12, 2);
		histogram_add(&sum.histogram, 10, 1);
		histogram_add(&other.histogram, first, 10);
		histogram_add(&other.histogram, first + 1, 20);
		stats_merge(&sum, &other);
		assert_int_equal(sum.histogram.first, first < 10 ? first : 10);
		assert_int_equal(sum.histogram.first + sum.histogram.nr,
				 first > 11 ? first + 2 : 13);
		for (unsigned int i = 0, at = sum.histogram.first; i < sum.histogram.nr; i++, at++)
			assert_int_equal(sum.histogram.counts[i], (at == 10) + 2 * (at == 12) +
									  10 * (at == first) +
									  20 * (at == first + 1));
		stats_free(&sum);
		stats_free(&other);
	}
}

TEST(merged_rows_have_the_reasons_of_both)
{
	struct stats sum = {}, other = {};

	reasons_add(&sum.reasons, &(struct reason){ .time = 1, .state = STATE_ASLEEP });
	reasons_add(&other.reasons, &(struct reason){ .time = 2, .state = STATE_ASLEEP });
	reasons_add(&other.reasons, &(struct reason){ .time = 4, .state = STATE_RUNNING });
	stats_merge(&sum, &other);
	assert_int_equal(reasons_time(&sum.reasons, STATE_ASLEEP), 3);
	assert_int_equal(reasons_time(&sum.reasons, STATE_RUNNING), 4);
	stats_free(&sum);
	stats_free(&other);
}

TEST(each_field_has_its_figure_under_both_of_its_names)
{
	static const struct {
		const char *name, *machine_name;
		uint64_t value;
		bool of_waiters, of_holders, needs_count;
	} cases[] = {
		{ "contended", "CONTENDED", 4, true, true, true },
		{ "wait_total", "wait_total_ns", 1000, true, true, false },
		{ "wait_max", "wait_max_ns", 600, true, true, true },
		{ "wait_min", "wait_min_ns", 20, true, true, true },
		{ "avg_wait", "avg_wait_ns", (1000 - 200) / 4, true, true, true },
		{ "share", "share_percent", 1000 - 50, true, true, false },
		{ "spin", "spin_ns", 300, true, false, false },
		{ "sleep", "sleep_ns", 1000 - 300, true, false, false },
		{ "failed", "failed", 2, true, true, false },
		{ "unfinished", "unfinished", 3, true, true, false },
		{ "observed", "observed_ns", 110, false, true, false },
		{ "running", "running_ns", 5, false, true, false },
		{ "runnable", "runnable_ns", 6, false, true, false },
		{ "asleep", "asleep_ns", 7 + 8, false, true, false },
		{ "estimated", "estimated_ns", 80, true, true, false },
		{ "holds", "holds", 12, false, true, false },
		{ "hold_total", "hold_total_ns", 130, false, true, false },
		{ "hold_max", "hold_max_ns", 14, false, true, false },
	};
	struct reason reasons[] = { { .time = 5, .state = STATE_RUNNING },
				    { .time = 6, .state = STATE_RUNNABLE },
				    { .time = 7, .state = STATE_ASLEEP },
				    { .time = 8, .state = STATE_ASLEEP } };
	struct stats stats = times(1);

	stats.reasons = (struct reasons){ .items = reasons, .nr = ARRAY_SIZE(reasons) };
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int field = field_named(cases[i].name);

		assert_int_equal(field_named(cases[i].machine_name), field);
		assert_int_equal(field_value(field, &stats), cases[i].value);
		assert_int_equal(field_applies(field, false), cases[i].of_waiters);
		assert_int_equal(field_applies(field, true), cases[i].of_holders);
		assert_int_equal(field_is_known(field, &(struct stats){ .uncounted = 1 }),
				 !cases[i].needs_count);
	}
}

TEST(each_percentile_is_of_its_own_rank_and_within_the_extremes)
{
	static const struct {
		enum field field;
		int rank;
	} cases[] = { { FIELD_P50, 50 }, { FIELD_P90, 90 }, { FIELD_P99, 99 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stats stats = {};

		for (int rank = 1; rank <= 100; rank++)
			stats_add_wait(
				&stats,
				&(struct span){ .total = 10000 +
							 9000 * order_of(rank, cases[i].rank) });
		assert_in_range(field_value(cases[i].field, &stats), 9100, 10900);
		stats_free(&stats);
	}
	/* Near each end of one bucket. */
	for (uint64_t time = 1025; time < 1217; time += 190) {
		struct stats stats = {};

		stats_add_wait(&stats, &(struct span){ .total = time });
		assert_int_equal(stats_percentile(&stats, 50), time);
		stats_free(&stats);
	}
}

TEST(scaling_keeps_the_proportions_and_the_parts_still_add_up)
{
	static const struct {
		uint64_t time, count;
	} cases[] = { { 1800, 12 }, { 1000, 7 }, { 950, 6 }, { 10, 1 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stats stats = {
			.count = 6, .total = 900, .failed = 3, .observed = 450, .estimated = 90
		};
		uint64_t time = cases[i].time, count = 0, reasons = 0;

		for (int j = 0; j < 3; j++) {
			histogram_add(&stats.histogram, j, 2);
			reasons_add(&stats.reasons, &(struct reason){ .time = 300, .state = j });
		}
		stats_scale_time(&stats, time);
		assert_int_equal(stats.total, time);
		assert_int_equal(stats.count, cases[i].count);
		assert_int_equal(stats.failed, cases[i].count / 2);
		assert_int_equal(stats.observed, time / 2);
		assert_int_equal(stats.estimated, time / 10);
		for (int j = 0; j < 3; j++) {
			assert_in_range(stats.histogram.counts[j], stats.count / 3,
					stats.count / 3 + 1);
			assert_in_range(stats.reasons.items[j].time, time / 3, time / 3 + 1);
			count += stats.histogram.counts[j];
			reasons += stats.reasons.items[j].time;
		}
		assert_int_equal(count, stats.count);
		assert_int_equal(reasons, time);
		stats_free(&stats);
	}
}

TEST(any_estimate_shows_but_of_a_kernel_lock_only_under_a_sampled_key)
{
	const struct stats stats = { .total = 600, .open = 400, .estimated = 250 };

	assert_int_equal(stats_estimated_percent(&stats), 25);
	assert_int_equal(stats_estimated_percent(&(struct stats){ .total = 999, .estimated = 1 }),
			 1);
	assert_int_equal(stats_estimated_percent(&(struct stats){ .total = 999 }), 0);
	for_each_key_in(key, UINT32_MAX) {
		bool is_sampled = key == KEY_STACK || key == KEY_USER_CALLER ||
				  starts_with(key_title(key), "holder");

		assert_int_equal(estimated_time(&stats, WAIT_MUTEX, KEY_BIT(key)),
				 250 * is_sampled);
		assert_int_equal(estimated_time(&stats, WAIT_USER_MUTEX, KEY_BIT(key)), 250);
	}
}

TEST(only_an_estimate_of_user_locks_without_samples_is_due_to_the_throttle)
{
	for (int bits = 0; bits < 8; bits++) {
		bool is_user = bits & 1, is_estimated = bits & 2, has_samples = bits & 4;
		struct row row = { .subject.type = is_user ? WAIT_USER_MUTEX : WAIT_MUTEX,
				   .stats = { .estimated = is_estimated, .samples = has_samples } };
		const struct rows rows = { .items = &row, .nr = 1 };

		assert_int_equal(rows_were_throttled(&rows),
				 is_user && is_estimated && !has_samples);
		assert_int_equal(rows_have_estimates(&rows, GROUP_USER), is_user && is_estimated);
	}
}

TEST(reasons_add_up_only_if_they_have_the_same_state_stack_and_chain)
{
	static const struct stack stack;
	static const struct link chain;
	struct reasons reasons = {};

	for (int i = 0; i < 16; i++)
		reasons_add(&reasons, &(struct reason){ .state = i & 1,
							.stack = i & 2 ? &stack : NULL,
							.chain = i & 4 ? &chain : NULL,
							.time = i % 8 / 2 + 1 });
	reasons_sort(&reasons);
	assert_int_equal(reasons.nr, 8);
	for (int i = 0; i < 8; i++) {
		assert_int_equal(reasons.items[i].time, 2 * (4 - i / 2));
		assert_int_equal(reasons.items[i].state, i % 2);
	}
	vec_free(&reasons);
}

TEST(of_too_many_reasons_the_smallest_lose_their_detail_but_not_their_time_or_state)
{
	static const struct link chains[100];
	struct reasons reasons = {};
	uint64_t nr_detailed = 0;

	/* Each time from 1 to 100, in no order. The odd ones are asleep. */
	for (int i = 0; i < 100; i++)
		reasons_add(&reasons,
			    &(struct reason){ .chain = &chains[i],
					      .time = 1 + i * 37 % 100,
					      .state = i % 2 ? STATE_RUNNING : STATE_ASLEEP });
	assert_int_equal(reasons_time(&reasons, STATE_ASLEEP), 50 * 50);
	assert_int_equal(reasons_time(&reasons, STATE_RUNNING), 50 * 51);
	vec_for_each(reason, &reasons)
		nr_detailed += !!reason->chain;
	assert_in_range(nr_detailed, 10, 50);
	assert_int_equal(reasons.nr, nr_detailed + 2);
	vec_for_each(reason, &reasons)
		if (reason->chain)
			assert_in_range(reason->time, 101 - nr_detailed, 100);
	vec_free(&reasons);
}

TEST(the_slowest_waits_are_the_longest_above_the_least_and_of_equal_ones_the_first)
{
	static const uint64_t lengths[] = { 10, 20, 40, 40, 11, 30, 50, 30 };
	static const struct {
		size_t limit;
		const char *indexes;
	} cases[] = { { 0, "" }, { 4, "6235" }, { 9, "6235714" }, { EVERY_WAIT, "01234567" } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct slowest slowest = { .limit = cases[i].limit, .least = 10 };
		char found[16] = "";

		for (size_t j = 0; j < ARRAY_SIZE(lengths); j++)
			slowest_add(&slowest, &(struct slow){ .start = j, .length = lengths[j] });
		for (size_t j = 0; j < slowest.nr; j++)
			found[j] = (char)('0' + slowest.items[j].start);
		assert_string_equal(found, cases[i].indexes);
		vec_free(&slowest);
	}
}

TEST(a_budgets_total_leaves_out_the_values_that_overlap_its_parts)
{
	struct budget_row row = {};

	for (int i = 0; i < NR_BUDGET_VALUES; i++)
		row.values[i] = 1 << i;
	assert_int_equal(budget_locks(&row), 1 << BUDGET_KERNEL_LOCKS | 1 << BUDGET_USER_LOCKS |
						     1 << BUDGET_OTHER_WAITS);
	assert_int_equal(budget_busy(&row), budget_locks(&row) | 1 << BUDGET_IO |
						    1 << BUDGET_UNCLASSIFIED | 1 << BUDGET_RUNNING |
						    1 << BUDGET_RUNNABLE);
	assert_int_equal(budget_total(&row), budget_busy(&row) | 1 << BUDGET_IDLE);
}

TEST(threads_that_find_no_room_in_a_budget_share_a_row_that_counts_them)
{
	const size_t nr = 70000;
	const struct cgroup cgroup = {};
	struct task *tasks = xcalloc(nr, sizeof(*tasks));
	struct budget_row row = { .values = { [BUDGET_IO] = 5, [BUDGET_THREADS] = 1 } };
	const struct budget_row *last;
	struct budget budget = {};

	tasks[1].id = FIBERS_OF_PROCESS;
	row.process = &tasks[2];
	row.cgroup = &cgroup;
	for (size_t i = 0; i <= nr; i++) {
		row.thread = &tasks[i % nr];
		budget_add(&budget, &row);
	}
	assert_ptr_equal(budget.rows.items[0].thread, tasks);
	assert_ptr_equal(budget.rows.items[0].process, row.process);
	assert_ptr_equal(budget.rows.items[0].cgroup, &cgroup);
	assert_int_equal(budget.rows.items[0].values[BUDGET_IO], 10);
	assert_int_equal(budget.rows.items[0].values[BUDGET_THREADS], 1);
	assert_int_equal(budget.rows.items[1].values[BUDGET_THREADS], 0);
	last = &budget.rows.items[budget.rows.nr - 1];
	assert_true(!last->thread && !last->process && !last->cgroup);
	assert_int_equal(last->values[BUDGET_THREADS], nr - (budget.rows.nr - 1));
	assert_int_equal(last->values[BUDGET_IO], 5 * last->values[BUDGET_THREADS]);
	budget_clear(&budget);
	free(tasks);
}

RUN_TESTS(T(merging_adds_the_sums_and_keeps_the_extremes_in_any_order),
	  T(unfinished_waits_count_like_others_and_also_apart),
	  T(merged_histograms_have_the_counts_of_both_wherever_they_lie),
	  T(merged_rows_have_the_reasons_of_both),
	  T(each_field_has_its_figure_under_both_of_its_names),
	  T(each_percentile_is_of_its_own_rank_and_within_the_extremes),
	  T(scaling_keeps_the_proportions_and_the_parts_still_add_up),
	  T(any_estimate_shows_but_of_a_kernel_lock_only_under_a_sampled_key),
	  T(only_an_estimate_of_user_locks_without_samples_is_due_to_the_throttle),
	  T(reasons_add_up_only_if_they_have_the_same_state_stack_and_chain),
	  T(of_too_many_reasons_the_smallest_lose_their_detail_but_not_their_time_or_state),
	  T(the_slowest_waits_are_the_longest_above_the_least_and_of_equal_ones_the_first),
	  T(a_budgets_total_leaves_out_the_values_that_overlap_its_parts),
	  T(threads_that_find_no_room_in_a_budget_share_a_row_that_counts_them))
