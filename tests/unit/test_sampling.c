// SPDX-License-Identifier: BSD-2-Clause
/* The estimator of sampled sleeps, on streams of waits whose true totals are known. */
#include "base/units.h"
#include "bpf/abi/throttle.h"
#include "unit.h"

#define START	 (1000 * NS_PER_SEC)
#define PERIOD	 (1ULL << MAX_PERIOD_SHIFT)
#define NR_SEEDS 40

struct estimate {
	uint64_t count, total, nr_samples;
};

static void offer_wait(struct estimate *estimate, uint64_t start, uint64_t length, uint64_t seed)
{
	uint64_t weight = sample_weight(start, start + length, MAX_PERIOD_SHIFT, seed);

	estimate->count += weight;
	estimate->total += weight * length;
	estimate->nr_samples += weight != 0;
}

static void assert_within(uint64_t estimate, uint64_t truth, uint64_t percent)
{
	assert_in_range(estimate, truth - truth * percent / 100, truth + truth * percent / 100);
}

/* The seed's upper bits are all that move the ticks. */
TEST(over_all_places_of_the_ticks_each_wait_counts_exactly_once)
{
	const uint64_t lengths[] = { 1, 7, 4096, 65535, 65536, 333333, LONG_WAIT - 1 };

	for (uint32_t shift = SAMPLE_PERIOD_SHIFT; shift <= MAX_PERIOD_SHIFT; shift += 4) {
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
			/* It crosses into the next window. */
			uint64_t start = (12345ULL << QUOTA_WINDOW_SHIFT) - 3, sum = 0;

			for (uint64_t place = 0; place < PERIOD; place++)
				sum += sample_weight(start, start + lengths[i], shift,
						     place << (64 - MAX_PERIOD_SHIFT) | 1);
			assert_int_equal(sum, PERIOD);
		}
	}
}

/* With ticks that never moved, such a load would be sampled always or never. */
TEST(a_load_with_the_period_of_the_ticks_is_estimated_in_every_trace)
{
	const uint64_t nr = 60000, length = PERIOD / 10;
	uint64_t random = 1;

	for (int i = 0; i < NR_SEEDS; i++) {
		uint64_t seed = next_random(&random);
		struct estimate estimate = {};

		for (uint64_t wait = 0; wait < nr; wait++)
			offer_wait(&estimate, START + wait * PERIOD, length, seed);
		assert_within(estimate.total, nr * length, 3);
		assert_within(estimate.count, nr, 3);
	}
}

TEST(one_long_wait_among_millions_of_short_ones_is_exact)
{
	uint64_t random = 2, seed = next_random(&random), time = START, total = 0;
	const uint64_t nr = 5000000;
	struct estimate often = {};

	for (uint64_t wait = 0; wait < nr; wait++) {
		uint64_t length = 2000 + next_random(&random) % 16000;

		offer_wait(&often, time, length, seed);
		total += length;
		time += length + next_random(&random) % 10000;
		if (wait % 50000 == 0) {
			struct estimate rare = {};

			offer_wait(&rare, time, LONG_WAIT, seed);
			assert_true(rare.count == 1 && rare.total == LONG_WAIT);
		}
	}
	assert_within(often.total, total, 1);
	assert_within(often.count, nr, 1);
	assert_in_range(often.nr_samples, 1, nr / 100);
}

/* The seed's upper bits are all that choose the slices. */
TEST(over_all_choices_of_slices_each_handoff_is_charged_exactly_once)
{
	for (uint64_t now = START; now < START + NS_PER_SEC; now += NS_PER_MS) {
		unsigned int nr_charged = 0;

		for (uint64_t choice = 0; choice < 1 << THINNING_SHIFT; choice++) {
			uint64_t seed = choice << (64 - THINNING_SHIFT);
			uint64_t before = now - (1 << SLICE_SHIFT);

			assert_int_equal(handoff_role(now - CHARGED_HANDOFF, now, seed),
					 HANDOFF_CHARGED);
			assert_int_not_equal(handoff_role(now - FOLLOWED_HANDOFF, now, seed),
					     HANDOFF_SKIPPED);
			if (handoff_role(now - 1, now, seed) != HANDOFF_STANDS_FOR_MANY)
				continue;
			nr_charged++;
			assert_int_not_equal(handoff_role(before - 1, before, seed),
					     HANDOFF_SKIPPED);
		}
		assert_int_equal(nr_charged, 1);
	}
}

RUN_TESTS(T(over_all_choices_of_slices_each_handoff_is_charged_exactly_once),
	  T(over_all_places_of_the_ticks_each_wait_counts_exactly_once),
	  T(a_load_with_the_period_of_the_ticks_is_estimated_in_every_trace),
	  T(one_long_wait_among_millions_of_short_ones_is_exact))
