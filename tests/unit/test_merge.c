// SPDX-License-Identifier: BSD-2-Clause
/* Adding up profiles, and the history of a trace's latest intervals. */
#include "profile/history.h"
#include "profile/intervals.h"
#include "profile/merge.h"
#include "unit.h"

#define ALL_KEYS keys_without(0)

static struct profile *new_part(uint64_t duration)
{
	struct profile *part = profile_new(ALL_KEYS);

	part->duration = duration;
	profile_add_run(part, &(struct run){ .start = 1000, .duration = duration });
	return part;
}

static struct profile *new_interval(uint64_t duration)
{
	struct profile *part = new_part(duration);

	part->is_interval = true;
	return part;
}

/* Frees both. */
static struct profile *sum_of(struct profile *first, struct profile *second)
{
	struct merger *merger = merger_new(UINT32_MAX);

	merger_add(merger, first);
	profile_free(first);
	merger_add(merger, second);
	profile_free(second);
	return merger_finish(merger);
}

static struct subject waiter_in(struct profile *part, uint32_t id)
{
	const struct task *task = profile_task(part, id, 1, &(struct task){ .comm = "app" });

	return (struct subject){
		.stack = STACK(part, "take"),
		.lock = profile_lock(part, &(struct lock){ .address = 64, .name = "rtnl" }),
		.thread = task,
		.process = task,
		.cgroup = profile_cgroup(part, &(struct cgroup){ .path = "/" }),
		.cpu = 3,
		.type = WAIT_MUTEX,
	};
}

static void add_slow(struct profile *part, uint64_t length, bool is_unfinished)
{
	vec_push(&part->slowest, (struct slow){ .length = length, .unfinished = is_unfinished });
}

/* Sets or checks each figure, as a different multiple of @factor. */
static void visit_figures(struct profile *profile, uint64_t factor, bool sets)
{
	const struct {
		uint64_t *first;
		size_t nr;
	} figures[] = {
		{ &profile->duration, 1 },
		{ &profile->budget.steal, 1 },
		{ &profile->budget.cpu_time, 1 },
		{ &profile->budget.free_cpu_time, 1 },
		{ profile->budget.rows.items->values, BUDGET_THREADS },
		{ &profile->budget.rows.items->values[BUDGET_CPU_LIMIT], 1 },
		{ profile->failures, NR_FAILURES },
		{ profile->diagnostics, NR_DIAGNOSTICS },
		{ profile->costs, NR_COSTS },
		{ &profile->rows.items->stats.total, 1 },
		{ &profile->blame.items->stats.total, 1 },
		{ &profile->blame.items->stats.reasons.items->time, 1 },
	};
	uint64_t value = 0;

	for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
		for (size_t j = 0; j < figures[i].nr; j++) {
			value += factor;
			if (sets)
				figures[i].first[j] = value;
			assert_int_equal(figures[i].first[j], value);
		}
	}
}

static struct profile *new_figures(uint64_t factor)
{
	struct profile *part = new_part(factor);
	struct row row = { .subject = waiter_in(part, 1) };

	vec_push(&part->rows, row);
	vec_push(&row.stats.reasons, (struct reason){ .stack = STACK(part, "msleep") });
	vec_push(&part->blame, row);
	budget_add(&part->budget, &(struct budget_row){ .thread = row.subject.thread });
	visit_figures(part, factor, true);
	return part;
}

TEST(every_figure_is_added_and_a_thread_counts_once)
{
	struct profile *sum = sum_of(new_figures(100), new_figures(7));

	visit_figures(sum, 107, false);
	assert_int_equal(sum->rows.nr, 1);
	assert_int_equal(sum->blame.nr, 1);
	assert_int_equal(sum->budget.rows.items->values[BUDGET_THREADS], 1);
	assert_int_equal(sum->runs.nr, 2);
	assert_int_equal(sum->runs.items[0].duration, 100);
	assert_int_equal(sum->runs.items[1].duration, 7);
	profile_free(sum);
}

TEST(a_property_of_either_part_is_one_of_the_sum)
{
	for (int which = 0; which < 2; which++) {
		struct profile *parts[] = { new_part(1), new_part(1) }, *part = parts[which], *sum;

		part->lacks_blocked = part->is_narrowed = part->spin_is_upper_bound = true;
		part->has_user_locks = part->has_other_waits = part->budget.is_kept = true;
		part->sampling = (struct sampling){ .hz = 99, .event = "cycles" };
		part->untraced_types = WAIT_KIND_BIT(WAIT_MUTEX) | WAIT_KIND_BIT(WAIT_SPINLOCK);
		parts[!which]->untraced_types = WAIT_KIND_BIT(WAIT_MUTEX) | WAIT_KIND_BIT(WAIT_RCU);
		part->stall.trigger = 1;
		part->has_all_tasks = true;
		sum = sum_of(parts[0], parts[1]);
		assert_true(sum->lacks_blocked && sum->is_narrowed && sum->spin_is_upper_bound);
		assert_true(sum->has_user_locks && sum->has_other_waits && sum->budget.is_kept);
		assert_int_equal(sum->sampling.hz, 99);
		assert_string_equal(sum->sampling.event, "cycles");
		/* But a type is untraced only if no run has traced it, and a stall is of one run. */
		assert_int_equal(sum->untraced_types, WAIT_KIND_BIT(WAIT_MUTEX));
		assert_int_equal(sum->stall.trigger, 0);
		assert_false(sum->has_all_tasks);
		profile_free(sum);
	}
}

TEST(the_sum_of_whole_machines_has_all_tasks)
{
	struct profile *first = new_part(1), *second = new_part(1), *sum;

	first->has_all_tasks = second->has_all_tasks = true;
	sum = sum_of(first, second);
	assert_true(sum->has_all_tasks);
	profile_free(sum);
}

TEST(the_sum_has_only_the_keys_of_all_its_parts)
{
	struct profile *second = new_part(1), *sum;

	second->keys = ALWAYS_KEYS | KEY_BIT(KEY_THREAD);
	sum = sum_of(new_figures(1), second);
	assert_int_equal(sum->keys, ALWAYS_KEYS | KEY_BIT(KEY_THREAD));
	assert_int_equal(sum->blame.nr, 0);
	profile_free(sum);
}

TEST(other_rows_than_waits_keep_keys_that_the_sum_lacks)
{
	struct profile *part = new_part(1), *sum;
	const struct subject waiter = waiter_in(part, 1);

	part->keys = ALWAYS_KEYS;
	add_wait(part, waiter, (struct span){ .total = 1 });
	vec_push(&part->rows, spin_row(&waiter, 1, 1));
	vec_push(&part->rows, activity_row(&waiter, &activity_idle, 1));
	vec_push(&part->rows, blocked_row(&waiter, 1, true));
	vec_push(&part->rows, deadlock_row(&waiter, NULL));
	sum = sum_of(part, new_part(1));
	assert_int_equal(sum->rows.nr, 5);
	for (int i = 0; i < 5; i++) {
		const struct subject *kept = &sum->rows.items[i].subject;

		assert_int_equal(!!kept->stack, i >= 1);
		assert_int_equal(!!kept->lock + !!kept->thread + !!kept->process + !!kept->cgroup +
					 !!kept->cpu,
				 i >= 2 ? 5 : 0);
	}
	profile_free(sum);
}

TEST(a_frame_that_has_moved_is_one_frame_without_an_address)
{
	struct profile *parts[] = { new_part(1), new_part(1) }, *sum;
	const struct stack *stack;

	for (int i = 0; i < 2; i++) {
		const struct frame *frames[] = {
			profile_frame(parts[i],
				      &(struct frame){ .address = 10 + i, .function = "a" }),
			profile_frame(parts[i], &(struct frame){ .address = 20, .function = "b" }),
			profile_frame(parts[i], &(struct frame){ .address = 30 }),
			profile_frame(parts[i], &(struct frame){ .address = 40 }),
		};

		add_wait(parts[i],
			 (struct subject){ .stack = profile_stack(parts[i], frames, 4, 0, 0) },
			 (struct span){ .total = 1 });
	}
	sum = sum_of(parts[0], parts[1]);
	assert_int_equal(sum->rows.nr, 1);
	stack = sum->rows.items->subject.stack;
	for (int i = 0; i < 4; i++)
		assert_int_equal(stack->frames[i]->address, i ? 10 * (i + 1) : 0);
	profile_free(sum);
}

TEST(the_slowest_waits_are_cut_to_the_length_that_is_known_to_be_complete)
{
	/* The first part has waits of 50 and 30, and the second of 60, 40 and 20. */
	static const struct {
		size_t limits[2], limit, nr;
	} cases[] = {
		{ { 2, 9 }, 2, 2 }, { { 9, 3 }, 3, 3 }, { { 2, 3 }, 2, 2 },
		{ { 3, 4 }, 4, 4 }, { { 9, 4 }, 9, 5 }, { { EVERY_WAIT, 4 }, MAX_SLOWEST, 5 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for (int first = 0; first < 2; first++) {
			struct profile *parts[] = { new_part(1), new_part(1) }, *sum;

			for (int tens = 6; tens >= 2; tens--)
				add_slow(parts[tens % 2 == 0], 10 * tens, false);
			parts[0]->slowest.limit = cases[i].limits[0];
			parts[1]->slowest.limit = cases[i].limits[1];
			sum = sum_of(parts[first], parts[!first]);
			assert_int_equal(sum->slowest.limit, cases[i].limit);
			assert_int_equal(sum->slowest.nr, cases[i].nr);
			for (size_t j = 0; j < cases[i].nr; j++)
				assert_int_equal(sum->slowest.items[j].length, 60 - 10 * j);
			profile_free(sum);
		}
	}
}

static struct profile *with_one_interval(uint64_t start, bool is_brief)
{
	struct profile *whole = new_part(1);

	intervals_add(whole, &(struct interval){ .part = new_part(1), .start = start });
	if (is_brief)
		intervals_make_brief(whole);
	return whole;
}

TEST(intervals_stay_with_their_runs_and_are_brief_if_any_are)
{
	for (int brief = 0; brief < 4; brief++) {
		struct profile *sum =
			sum_of(with_one_interval(70, brief & 1), with_one_interval(30, brief & 2));

		assert_int_equal(sum->intervals.are_brief, brief != 0);
		assert_int_equal(sum->intervals.nr, 2);
		for (int i = 0; i < 2; i++) {
			const struct interval *interval = &sum->intervals.items[i];

			assert_int_equal(interval->run, i);
			assert_int_equal(interval->start, i ? 30 : 70);
			assert_int_equal(!(interval->part->keys & KEY_BIT(KEY_THREAD)), brief != 0);
		}
		profile_free(sum);
	}
}

TEST(one_part_without_intervals_leaves_the_sum_with_none)
{
	for (int which = 0; which < 2; which++) {
		struct profile *parts[] = { new_part(1), with_one_interval(1, false) };
		struct profile *sum = sum_of(parts[which], parts[!which]);

		assert_int_equal(sum->intervals.nr, 0);
		profile_free(sum);
	}
}

static struct profile *with_open_waits(struct profile *part, uint64_t age)
{
	const struct row open = { .subject = waiter_in(part, 1),
				  .stats = { .unfinished = 1, .open = age } };

	vec_push(&part->rows, open);
	vec_push(&part->blame, open);
	vec_push(&part->rows, blocked_row(&open.subject, age, false));
	part->slowest.limit = 9;
	add_slow(part, age, true);
	add_slow(part, 1, false);
	return part;
}

TEST(the_next_interval_replaces_what_was_unfinished_but_another_run_does_not)
{
	struct profile *sum =
		sum_of(with_open_waits(new_interval(5), 5), with_open_waits(new_interval(3), 8));

	assert_int_equal(sum->runs.nr, 1);
	assert_int_equal(sum->runs.items->duration, 8);
	assert_int_equal(sum->rows.nr, 2);
	assert_int_equal(sum->rows.items[0].stats.open, 8);
	assert_int_equal(sum->rows.items[1].stats.total, 8);
	assert_int_equal(sum->blame.nr, 1);
	assert_int_equal(sum->blame.items->stats.open, 8);
	assert_int_equal(sum->slowest.nr, 3);
	assert_int_equal(sum->slowest.items[0].length, 8);
	assert_int_equal(sum->slowest.items[1].length, 1);
	profile_free(sum);

	sum = sum_of(with_open_waits(new_part(5), 5), with_open_waits(new_part(3), 8));
	assert_int_equal(rows_count(&sum->rows, VIEW_BLOCKED), 2);
	assert_int_equal(sum->slowest.nr, 4);
	profile_free(sum);
}

/* After its first wait, the sum has about 8 rows and names. */
static struct profile *sum_with_limit(size_t limit)
{
	struct merger *merger = merger_new(ALL_KEYS);
	struct profile *part = new_part(1);
	struct row blame = { .subject = waiter_in(part, 2), .stats = { .count = 1, .total = 20 } };

	add_wait(part, waiter_in(part, 1), (struct span){ .total = 10 });
	add_wait(part, blame.subject, (struct span){ .total = 20 })->count = 3;
	add_wait(part, blame.subject, (struct span){ .total = 5 });
	vec_push(&part->rows, blocked_row(&blame.subject, 1, true));
	blame.subject.holder = profile_handover(part);
	vec_push(&blame.stats.reasons, (struct reason){ .stack = blame.subject.stack, .time = 20 });
	vec_push(&part->blame, blame);
	part->failures[FAILURE_DATA] = 100;
	merger_set_limit(merger, limit);
	merger_add(merger, part);
	profile_free(part);
	return merger_finish(merger);
}

TEST(over_the_limit_waits_lose_their_tasks_and_at_twice_the_limit_their_stacks)
{
	static const struct {
		size_t limit;
		bool has_task, has_stack;
	} cases[] = { { 100, true, true }, { 6, false, true }, { 3, false, false } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct profile *sum = sum_with_limit(cases[i].limit);
		const struct row *row = &sum->rows.items[1], *blame = sum->blame.items;
		bool has_task = cases[i].has_task;

		assert_int_equal(sum->rows.items[0].subject.lost, 0);
		assert_int_equal(row->stats.total, 25);
		assert_int_equal(!!row->subject.thread, has_task);
		assert_int_equal(!(row->subject.lost & KEY_BIT(KEY_THREAD)), has_task);
		assert_int_equal(!!row->subject.stack, cases[i].has_stack);
		assert_int_equal(row->subject.lost & ALWAYS_KEYS, 0);
		assert_int_equal(sum->failures[FAILURE_DATA], has_task ? 100 : 104);
		assert_non_null(sum->rows.items[2].subject.thread);
		assert_int_equal(!!blame->subject.holder, has_task);
		assert_int_equal(!!blame->stats.reasons.items->stack, has_task);
		assert_int_equal(blame->stats.reasons.items->time, 20);
		profile_free(sum);
	}
}

/* Its intervals last 1, 2, 4 and 8. */
static struct history new_history(void)
{
	struct history history = {};

	for (int i = 0; i < 4; i++)
		history_add(&history, new_interval(1 << i));
	return history;
}

TEST(a_history_keeps_the_fewest_latest_intervals_that_cover_its_duration)
{
	static const struct {
		size_t nr;
		uint64_t duration, kept;
	} cases[] = { { 4, 99, 15 }, { 3, 99, 14 }, { 9, 15, 15 }, { 9, 14, 14 },
		      { 9, 13, 14 }, { 9, 12, 12 }, { 9, 0, 8 },   { 0, 99, 8 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct history history = new_history();

		history_trim(&history, cases[i].nr, cases[i].duration);
		assert_int_equal(history.duration, cases[i].kept);
		assert_int_equal(history.intervals.nr, __builtin_popcount(cases[i].kept));
		assert_int_equal(history_at(&history, 0)->duration, 8);
		history_free(&history);
	}
}

TEST(a_history_of_large_intervals_is_shorter)
{
	struct history history = {};
	const size_t sizes[] = { 100000, 1, 100000, 1, 100000 }, kept[] = { 1, 2, 2, 3, 2 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct profile *interval = new_interval(1);

		/* They count, but nothing here reads them. */
		interval->slowest.nr = sizes[i];
		history_add(&history, interval);
		history_trim(&history, SIZE_MAX, UINT64_MAX);
		assert_int_equal(history.intervals.nr, kept[i]);
	}
	history_free(&history);
}

TEST(the_sum_of_a_history_is_one_run_whose_intervals_follow_each_other)
{
	struct history history = new_history();

	for (int keeps_intervals = 0; keeps_intervals < 2; keeps_intervals++) {
		struct profile *sum = history_sum(&history, keeps_intervals);

		assert_int_equal(sum->runs.nr, 1);
		assert_int_equal(sum->runs.items->duration, 15);
		assert_int_equal(sum->intervals.nr, keeps_intervals ? 4 : 0);
		for (size_t i = 0; i < sum->intervals.nr; i++) {
			assert_int_equal(sum->intervals.items[i].run, 0);
			assert_int_equal(sum->intervals.items[i].start, 1000 + (1 << i) - 1);
		}
		profile_free(sum);
	}
	history_free(&history);
}

RUN_TESTS(T(every_figure_is_added_and_a_thread_counts_once),
	  T(a_property_of_either_part_is_one_of_the_sum),
	  T(the_sum_of_whole_machines_has_all_tasks), T(the_sum_has_only_the_keys_of_all_its_parts),
	  T(other_rows_than_waits_keep_keys_that_the_sum_lacks),
	  T(a_frame_that_has_moved_is_one_frame_without_an_address),
	  T(the_slowest_waits_are_cut_to_the_length_that_is_known_to_be_complete),
	  T(intervals_stay_with_their_runs_and_are_brief_if_any_are),
	  T(one_part_without_intervals_leaves_the_sum_with_none),
	  T(the_next_interval_replaces_what_was_unfinished_but_another_run_does_not),
	  T(over_the_limit_waits_lose_their_tasks_and_at_twice_the_limit_their_stacks),
	  T(a_history_keeps_the_fewest_latest_intervals_that_cover_its_duration),
	  T(a_history_of_large_intervals_is_shorter),
	  T(the_sum_of_a_history_is_one_run_whose_intervals_follow_each_other))
