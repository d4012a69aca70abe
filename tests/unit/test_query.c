// SPDX-License-Identifier: BSD-2-Clause
#include <math.h>

#include "unit.h"

static int compare_numbers(const void *a, const void *b)
{
	return order_of(*(const uint64_t *)a, *(const uint64_t *)b);
}

TEST(every_bucket_holds_what_its_bounds_say)
{
	for (unsigned int bucket = 0; bucket < NR_BUCKETS; bucket++) {
		assert_int_equal(bucket_of(bucket_start(bucket)), bucket);
		assert_int_equal(bucket_of(bucket_start(bucket + 1) - 1), bucket);
	}
	assert_int_equal(bucket_of(UINT64_MAX), NR_BUCKETS - 1);
}

TEST(percentiles_are_within_a_tenth_of_the_true_value)
{
	uint64_t seed = 1, waits[500];

	for (int round = 0; round < 2000; round++) {
		size_t nr = 1 + next_random(&seed) % ARRAY_SIZE(waits);
		double octaves = 1 + (double)(next_random(&seed) % 40);
		struct stats stats = {};

		for (size_t i = 0; i < nr; i++) {
			waits[i] =
				32 * exp2(octaves * (double)(next_random(&seed) % 10000) / 10000);
			stats_add_wait(&stats, &(struct span){ .total = waits[i] });
		}
		qsort(waits, nr, sizeof(*waits), compare_numbers);
		for (unsigned int percent = 1; percent < 100; percent += 7) {
			double truth =
				(double)waits[(size_t)ceil((double)(nr * percent) / 100) - 1];

			assert_in_range(stats_percentile(&stats, percent), ceil(truth * 0.9),
					truth * 1.1);
		}
		stats_free(&stats);
	}
}

static struct query query_by(enum key key)
{
	struct query query = { .sort = { { FIELD_WAIT_TOTAL }, 1 } };

	key_list_add(&query.by, key);
	return query;
}

TEST(stacks_with_one_caller_are_one_row)
{
	struct profile *profile = profile_new(WAITER_KEYS);
	struct query query = query_by(KEY_CALLER);
	struct result *result;

	add_wait(profile, (struct subject){ .stack = STACK(profile, "a", "x") },
		 (struct span){ .total = 100 });
	add_wait(profile, (struct subject){ .stack = STACK(profile, "b", "x") },
		 (struct span){ .total = 250 });
	add_wait(profile, (struct subject){ .stack = STACK(profile, "a", "y") },
		 (struct span){ .total = 650 });

	query.limit = 1;
	result = query_run(&query, profile);
	assert_int_equal(result->rows.nr, 1);
	assert_string_equal(subject_caller(&result->rows.items[0].subject)->function, "a");
	assert_int_equal(result->rows.items[0].stats.count, 2);
	assert_int_equal(result->rows.items[0].stats.min, 100);
	assert_int_equal(result->rows.items[0].stats.max, 650);
	/* The share is of all waiting, not of the rows shown. */
	assert_float_equal(result_share(result, result->rows.items[0].stats.total), 75, 0.001);
	result_free(result);
	profile_free(profile);
}

TEST(a_wait_within_a_wait_keeps_its_row_but_is_summed_once)
{
	struct profile *profile = profile_new(WAITER_KEYS);
	const struct task *task =
		profile_task(profile, 1, 1, &(struct task){ .pid = 1, .comm = "t" });
	struct query query = query_by(KEY_TYPE);
	struct result *result;

	/* A mutex spins for 300 and sleeps for 700. A spinlock waits 100 in each part. */
	add_wait(profile, (struct subject){ .thread = task, .type = WAIT_MUTEX },
		 (struct span){ .total = 1000, .spin = 300, .overlap = 200, .overlap_spin = 100 });
	add_wait(profile, (struct subject){ .thread = task, .type = WAIT_SPINLOCK },
		 (struct span){ .total = 200, .spin = 200 });

	result = query_run(&query, profile);
	assert_int_equal(result->rows.items[0].stats.total, 1000);
	assert_int_equal(result->rows.items[1].stats.total, 200);
	assert_int_equal(result->own_time, 1000);
	result_free(result);

	query = query_by(KEY_THREAD);
	result = query_run(&query, profile);
	assert_int_equal(result->rows.items[0].stats.count, 2);
	assert_int_equal(result->rows.items[0].stats.total, 1000);
	assert_int_equal(field_value(FIELD_SPIN, &result->rows.items[0].stats), 400);
	assert_int_equal(field_value(FIELD_SLEEP, &result->rows.items[0].stats), 600);
	result_free(result);
	profile_free(profile);
}

TEST(one_address_can_be_two_locks_but_readers_and_writers_share_one)
{
	static const uint8_t types[] = { WAIT_SEMAPHORE, WAIT_SPINLOCK, WAIT_RWSEM_READ,
					 WAIT_RWSEM_WRITE };
	struct profile *profile = profile_new(KEY_BIT(KEY_LOCK));
	const struct lock *lock = profile_lock(profile, &(struct lock){ .address = 1 });
	struct query query = query_by(KEY_LOCK);
	struct result *result;

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		add_wait(profile, (struct subject){ .lock = lock, .type = types[i] },
			 (struct span){ .total = 10 });
	result = query_run(&query, profile);
	assert_int_equal(result->rows.nr, 3);
	assert_int_equal(result->rows.items[0].stats.count, 2);
	result_free(result);
	profile_free(profile);
}

TEST(a_filter_keeps_what_it_cannot_judge_and_each_bad_wait_counts_once)
{
	struct profile *profile = profile_new(STACK_KEYS | KEY_BIT(KEY_LOCK));
	struct query query = query_by(KEY_CALLER);
	struct result *result;

	add_wait(profile, (struct subject){ .stack = STACK(profile, "a", "vfs_read") },
		 (struct span){ .total = 1 });
	add_wait(profile, (struct subject){ .stack = STACK(profile, "b") },
		 (struct span){ .total = 1 });
	add_wait(profile, (struct subject){ .lost = LOCK_KEYS }, (struct span){ .total = 1 });
	add_wait(profile, (struct subject){ .lost = WAITER_KEYS }, (struct span){ .total = 1 });
	profile->failures[FAILURE_CONTENDED] = 3;

	vec_push(&query.filter.functions, "s_re");
	result = query_run(&query, profile);
	assert_int_equal(result->rows.nr, 2);
	assert_string_equal(key_placeholder(KEY_CALLER, &result->rows.items[0].subject),
			    "[overflow]");
	assert_int_equal(result->rows.items[0].stats.count, 2);
	assert_int_equal(profile->failures[FAILURE_STACK], 1);
	assert_int_equal(profile->failures[FAILURE_DATA], 1);
	assert_int_equal(profile_bad(profile), 5);
	assert_int_equal(profile_total(profile), 7);
	vec_free(&query.filter.functions);
	result_free(result);
	profile_free(profile);
}

TEST(intervals_of_the_same_waits_take_no_more_memory)
{
	struct profile *profile = profile_new(LOCK_KEYS | STACK_KEYS);
	const struct subject subject = { .stack = STACK(profile, "caller"),
					 .lock = profile_lock(
						 profile, &(struct lock){ .address = 0x1000 }) };
	size_t used[3];

	for (size_t i = 0; i < ARRAY_SIZE(used); i++) {
		add_wait(profile, subject, (struct span){ .total = 5 });
		profile_name_locks(profile);
		profile_clear(profile);
		used[i] = profile->arena.used;
	}
	assert_string_equal(subject.lock->name, "lock@caller");
	assert_int_equal(used[2], used[0]);
	profile_free(profile);
}

TEST(an_unfinished_wait_counts_once_however_many_holders_it_had)
{
	struct profile *profile = profile_new(KEY_BIT(KEY_HOLDER));
	const struct stats wait = { .count = 1, .total = 30, .max = 30, .unfinished = 1 };
	struct query query = {};
	struct result *result;
	struct stats stats = wait;

	profile_add(profile, &(struct subject){}, &stats);
	for (int i = 0; i < 3; i++) {
		stats = wait;
		stats_scale_time(&stats, 10);
		profile_add_blame(profile, &(struct subject){}, &stats);
	}
	key_list_add(&query.by, KEY_HOLDER);
	result = query_run(&query, profile);
	assert_int_equal(result->own_time, 30);
	assert_int_equal(result->unfinished, 1);
	result_free(result);
	profile_free(profile);
}

RUN_TESTS(T(every_bucket_holds_what_its_bounds_say),
	  T(percentiles_are_within_a_tenth_of_the_true_value),
	  T(stacks_with_one_caller_are_one_row),
	  T(a_wait_within_a_wait_keeps_its_row_but_is_summed_once),
	  T(one_address_can_be_two_locks_but_readers_and_writers_share_one),
	  T(a_filter_keeps_what_it_cannot_judge_and_each_bad_wait_counts_once),
	  T(intervals_of_the_same_waits_take_no_more_memory),
	  T(an_unfinished_wait_counts_once_however_many_holders_it_had))
