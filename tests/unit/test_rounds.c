// SPDX-License-Identifier: BSD-2-Clause
/* When rounds of polling take place, and how much time each stands for, on a made-up clock. */
#include <sys/param.h>
#include <time.h>

#include "base/units.h"
#include "sources/waits/rounds.h"
#include "unit.h"

#define START (1000 * NS_PER_SEC)

static uint64_t now;

/* Replaces the C library's. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	*time = (struct timespec){ .tv_sec = (time_t)(now / NS_PER_SEC),
				   .tv_nsec = (long)(now % NS_PER_SEC) };
	return 0;
}

TEST(a_round_stands_for_the_time_since_the_last_while_there_is_a_process_or_a_wait_to_end)
{
	const struct {
		uint64_t at;
		bool has_process, has_waiters;
		uint64_t gap;
	} steps[] = { { 5, true, false, 5 },
		      { 12, false, false, 0 },
		      { 20, true, true, 8 },
		      { 29, false, false, 9 },
		      { 40, false, false, 0 } };
	const struct capture_context context = { .start = START };
	struct rounds rounds = {};

	assert_int_equal(round_note(&(struct rounds){}, &context, START + 5, false, false), 0);
	for (size_t n = 0; n < ARRAY_SIZE(steps); n++)
		assert_int_equal(round_note(&rounds, &context, START + steps[n].at,
					    steps[n].has_process, steps[n].has_waiters),
				 steps[n].gap);
	assert_false(rounds_are_quiet(&rounds, &context, START + 20 + NS_PER_SEC));
	assert_true(rounds_are_quiet(&rounds, &context, START + 21 + NS_PER_SEC));
	assert_false(rounds_are_quiet(&(struct rounds){}, &context, START + NS_PER_SEC));
}

struct load {
	struct capture_config config;
	bool has_waiters;
	unsigned int parts;
	uint64_t cost;
};

/* Returns the time from the start of this round to that of the next. */
static uint64_t run_round(struct rounds *rounds, const struct load *load)
{
	struct hooks hooks = {};
	const struct capture_context context = { .config = &load->config,
						 .hooks = &hooks,
						 .start = START };
	uint64_t began = MAX(rounds->next, START);

	now = began;
	assert_true(round_is_due(rounds, &context, began));
	round_note(rounds, &context, began, true, load->has_waiters);
	now += load->cost;
	round_end(rounds, &context, began, load->parts);
	assert_false(round_is_due(rounds, &context, rounds->next - 1));
	return round_delay(rounds, began);
}

/* Each gap is random. That none of 1,000 lies in a given tenth of the range has a chance of 1e-46. */
TEST(rounds_vary_by_half_around_a_period_that_keeps_their_cost_within_the_limit)
{
	const struct {
		struct load load;
		uint64_t period_in_ms;
	} cases[] = {
		{ { { .max_overhead = 2 }, true, 1, 0 }, 8 },
		{ { { .max_overhead = 2 }, false, 1, 0 }, 30 },
		{ { { .max_overhead = 2, .trigger = NS_PER_SEC }, true, 1, 0 }, 50 },
		{ { { .max_overhead = 100 }, true, 1, 2 * NS_PER_MS }, 100 },
		{ { { .max_overhead = 100 }, true, 2, 2 * NS_PER_MS }, 200 },
		{ { { .max_overhead = 0.5 }, true, 1, 2 * NS_PER_MS }, 400 },
		{ { { .max_overhead = 0.01 }, true, 1, 2 * NS_PER_MS }, 2000 },
	};

	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		uint64_t percent = cases[n].period_in_ms * NS_PER_MS / 100, least = UINT64_MAX,
			 most = 0;
		struct rounds rounds = {};

		for (int i = 0; i < 300; i++)
			run_round(&rounds, &cases[n].load);
		for (int i = 0; i < 1000; i++) {
			uint64_t gap = run_round(&rounds, &cases[n].load);

			least = MIN(least, gap);
			most = MAX(most, gap);
		}
		assert_in_range(least, 49 * percent, 60 * percent);
		assert_in_range(most, 140 * percent, 150 * percent);
	}
}

TEST(one_round_that_was_preempted_does_not_delay_the_next)
{
	const struct load load = {
		.config.max_overhead = 2, .has_waiters = true, .parts = 1, .cost = NS_PER_SEC
	};

	assert_in_range(run_round(&(struct rounds){}, &load), 4 * NS_PER_MS, 12 * NS_PER_MS);
}

RUN_TESTS(T(a_round_stands_for_the_time_since_the_last_while_there_is_a_process_or_a_wait_to_end),
	  T(rounds_vary_by_half_around_a_period_that_keeps_their_cost_within_the_limit),
	  T(one_round_that_was_preempted_does_not_delay_the_next))
