// SPDX-License-Identifier: BSD-2-Clause
/* Cutting a wait into shares along a lock's log, and the arithmetic of shares. */
#include "blame/split.h"
#include "unit.h"

#define NR_HOLDS 640

static struct locker holders[NR_HOLDS];

/* The n-th hold is that of holders[n]. The first begins at 0. Returns when the last ends. */
static uint64_t fill_log(struct lock_state *lock, const uint64_t *lengths, size_t nr)
{
	uint64_t time = 0;

	for (size_t i = 0; i < nr; time += lengths[i++])
		vec_push(&lock->log,
			 (struct segment){ .start = time, .share.holder = &holders[i] });
	return time;
}

static struct shares split(const struct lock_state *lock, uint32_t waiter, uint64_t from,
			   uint64_t to, bool is_coarse)
{
	struct locker locker = { .id = waiter };
	struct shares shares = {};

	split_wait(lock, &(struct waiting){ .locker = &locker, .type = WAIT_MUTEX }, from, to,
		   is_coarse, &shares);
	assert_int_equal(shares_time(&shares), to - from);
	return shares;
}

TEST(a_time_is_found_in_the_last_segment_that_starts_by_then)
{
	uint64_t lengths[40], seed = 1;

	for (size_t nr = 1; nr <= ARRAY_SIZE(lengths); nr++) {
		struct lock_state lock = {};
		size_t wanted = 0;

		lengths[nr - 1] = next_random(&seed) % 3;
		for (uint64_t time = 0, end = fill_log(&lock, lengths, nr); time <= end; time++) {
			while (wanted + 1 < nr && lock.log.items[wanted + 1].start <= time)
				wanted++;
			assert_int_equal(lock_state_find(&lock, time), wanted);
		}
		vec_free(&lock.log);
	}
}

TEST(the_number_of_points_falls_with_the_number_of_waiters_but_not_below_32)
{
	static const struct {
		size_t nr_waiters, nr_holds;
		bool is_coarse;
		size_t nr_shares;
	} cases[] = {
		{ 32, 640, false, 640 },  { 40, 640, false, 512 }, { 64, 640, false, 320 },
		{ 5000, 640, false, 32 }, { 5000, 33, false, 32 }, { 5000, 32, false, 32 },
		{ 2, 8, true, 8 },	  { 2, 9, true, 4 },
	};
	struct lock_state lock = {};
	uint64_t lengths[NR_HOLDS];

	for (size_t i = 0; i < NR_HOLDS; i++)
		lengths[i] = 1000;
	fill_log(&lock, lengths, NR_HOLDS);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct shares shares;

		lock.most_waits = cases[i].nr_waiters;
		shares = split(&lock, 1, 0, 1000 * cases[i].nr_holds, cases[i].is_coarse);
		assert_int_equal(shares.nr, cases[i].nr_shares);
		vec_for_each(share, &shares) {
			assert_int_equal(share->estimated, shares.nr < cases[i].nr_holds);
			assert_in_range(share->time - 1000 * cases[i].nr_holds / shares.nr, 0, 1);
		}
		vec_free(&shares);
	}
	vec_free(&lock.log);
}

TEST(long_holds_are_exact_and_short_ones_are_right_on_average)
{
	/* The wait spans 1000 of the first, and 5000 of the last. A long one is a quarter of it. */
	const uint64_t lengths[] = { 3000, 300, 100, 5000, 4500, 200, 400, 703, 100, 600, 9000 };
	const uint64_t parts[] = { 1000, 300, 100, 5000, 4500, 200, 400, 703, 100, 600, 5000 };
	const uint32_t nr_waiters = 1000;
	uint64_t charged[ARRAY_SIZE(lengths)] = {}, end;
	struct lock_state lock = {};

	end = fill_log(&lock, lengths, ARRAY_SIZE(lengths));
	for (uint32_t waiter = 1; waiter <= nr_waiters; waiter++) {
		struct shares shares = split(&lock, waiter, 2000, end - 4000, true);

		vec_for_each(share, &shares) {
			uint64_t part = parts[share->holder - holders];

			assert_int_equal(share->estimated, part < 4500);
			assert_true(share->estimated || share->time == part);
			charged[share->holder - holders] += share->time;
		}
		vec_free(&shares);
	}
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		assert_in_range(charged[i] / nr_waiters, parts[i] - 10, parts[i] + 10);
	vec_free(&lock.log);
}

TEST(neither_the_log_nor_what_it_leaves_behind_grows_with_the_number_of_holds)
{
	struct locker waiter = {};
	struct lock_state lock = { .nr_waits = 1 };
	struct waiting waiting = { .lock = &lock, .locker = &waiter, .type = WAIT_MUTEX };

	TAILQ_INIT(&lock.waits);
	TAILQ_INSERT_TAIL(&lock.waits, &waiting, of_lock);
	lock_state_restart(&lock, 0);
	for (uint64_t time = 0; time < 10000; time++) {
		lock_state_pass(&lock, time, &holders[time % 3], CONFIDENCE_SURE);
		trim_log(&lock);
		assert_in_range(lock.log.nr, 1, 1024);
	}
	assert_int_equal(waiting.shares.nr, 3);
	assert_int_equal(lock.holds.nr, 3);
	lock_state_restart(&lock, 0);
	vec_free(&waiting.shares);
	vec_free(&lock.holds);
	vec_free(&lock.log);
}

TEST(shares_are_merged_only_if_all_but_their_time_is_equal)
{
	static const struct step step;
	const struct share kinds[] = {
		{ .holder = holders },
		{ .site = 1 },
		{ .site_kind = SITE_TAKEN },
		{},
		{ .state = STATE_ASLEEP },
		{ .queued_writer = holders },
		{ .stack = 1 },
		{ .chain = &step },
		{ .observed = true },
		{ .estimated = true },
	};

	/* A few shares are sorted in another way than many. */
	for (size_t nr = 1; nr <= ARRAY_SIZE(kinds); nr++) {
		struct shares shares = {};
		uint64_t seen = 0;

		for (size_t i = 0; i < 2 * nr; i++) {
			vec_push(&shares, kinds[i % nr]);
			shares.items[i].time = (i < nr ? 1 : 2) << 2 * (i % nr);
		}
		shares_merge(&shares);
		assert_int_equal(shares.nr, nr);
		vec_for_each(share, &shares) {
			assert_int_equal(share->time >> __builtin_ctzll(share->time), 3);
			seen |= share->time;
		}
		assert_int_equal(seen, (1 << 2 * nr) - 1);
		vec_free(&shares);
	}
}

TEST(the_main_share_is_the_largest_of_the_holder_with_the_most_time)
{
	static const struct {
		uint64_t times[3][3]; /* by holder */
		uint64_t wanted;
	} cases[] = {
		{ { { 9, 1, 1 }, { 3, 5, 4 }, { 10, 0, 0 } }, 5 },
		{ { { 6, 3, 4 }, { 9, 1, 1 }, { 10, 1, 1 } }, 6 },
		{ { { 9, 1, 1 }, { 8, 1, 1 }, { 3, 4, 7 } }, 7 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct shares shares = {};

		for (size_t n = 0; n < 9; n++)
			vec_push(&shares, (struct share){ .holder = &holders[n / 3],
							  .time = cases[i].times[n / 3][n % 3] });
		assert_int_equal(shares_main(&shares)->time, cases[i].wanted);
		vec_free(&shares);
	}
}

TEST(the_order_of_shares_does_not_depend_on_addresses)
{
	const struct locker lockers[] = { { .id = 2 }, { .id = 1 } };
	const struct step steps[] = { { .lock = 2 }, { .lock = 1 } };
	struct share items[] = { { .holder = &lockers[0], .time = 30 },
				 { .holder = &lockers[1], .chain = &steps[0], .time = 20 },
				 { .holder = &lockers[1], .chain = &steps[1], .time = 10 } };
	struct shares shares = { .items = items, .nr = ARRAY_SIZE(items) };

	shares_merge(&shares);
	for (size_t i = 0; i < ARRAY_SIZE(items); i++)
		assert_int_equal(items[i].time, 10 * (i + 1));
}

TEST(scaled_shares_keep_their_proportions_and_lose_nothing_to_rounding)
{
	struct share items[] = { { .time = 10 }, { .time = 20 }, { .time = 40 } };
	struct shares shares = { .items = items, .nr = ARRAY_SIZE(items) };

	shares_scale(&shares, 1000);
	assert_int_equal(shares_time(&shares), 1000);
	assert_in_range(items[0].time, 142, 143);
	assert_in_range(items[1].time, 285, 286);
}

RUN_TESTS(T(a_time_is_found_in_the_last_segment_that_starts_by_then),
	  T(the_number_of_points_falls_with_the_number_of_waiters_but_not_below_32),
	  T(long_holds_are_exact_and_short_ones_are_right_on_average),
	  T(neither_the_log_nor_what_it_leaves_behind_grows_with_the_number_of_holds),
	  T(shares_are_merged_only_if_all_but_their_time_is_equal),
	  T(the_main_share_is_the_largest_of_the_holder_with_the_most_time),
	  T(the_order_of_shares_does_not_depend_on_addresses),
	  T(scaled_shares_keep_their_proportions_and_lose_nothing_to_rounding))
