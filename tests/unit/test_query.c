// SPDX-License-Identifier: BSD-2-Clause
#include <math.h>

#include "analysis/shown_frames.h"
#include "profile/intervals.h"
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

static const struct task *task_in(struct profile *profile, uint32_t id)
{
	return profile_task(profile, id, 0, &(struct task){ .pid = (int32_t)id, .comm = "app" });
}

/* Thread @id waits for the mutex at address @id. */
static struct subject waiter_in(struct profile *profile, uint32_t id, const char *caller)
{
	return (struct subject){ .stack = STACK(profile, caller),
				 .lock = profile_lock(profile, &(struct lock){ .address = id }),
				 .thread = task_in(profile, id),
				 .type = WAIT_MUTEX };
}

static struct query query_for(uint32_t id, bool by_lock)
{
	struct query query = query_by(KEY_CALLER);

	query.nr_slowest = 10;
	if (by_lock)
		vec_push(&query.filter.lock_ranges, (struct range){ id, id + 1 });
	else
		vec_push(&query.filter.tids, id);
	return query;
}

TEST(a_deadlock_is_shown_whole_if_any_of_its_steps_passes_the_filter)
{
	static const uint32_t holders[] = { [1] = 2, [2] = 3, [3] = 1, [4] = 5, [5] = 4 };
	static const size_t lengths[] = { [1] = 3, [2] = 3, [3] = 3, [4] = 2, [5] = 2, [6] = 0 };
	struct profile *profile = profile_new(WAITER_KEYS);

	for (uint32_t id = 1; id < ARRAY_SIZE(holders); id++) {
		const struct subject subject = waiter_in(profile, id, "transfer");
		const struct holder holder = { .thread = task_in(profile, holders[id]) };

		vec_push(&profile->rows, deadlock_row(&subject, profile_holder(profile, &holder)));
	}
	for (uint32_t id = 1; id < ARRAY_SIZE(lengths); id++) {
		for (int by_lock = 0; by_lock < 2; by_lock++) {
			struct query query = query_for(id, by_lock);
			struct result *result = query_run(&query, profile);

			assert_int_equal(result->deadlocks.nr, lengths[id]);
			for (size_t i = 0; i < lengths[id]; i++)
				assert_int_equal(result->deadlocks.items[i].subject.thread->pid,
						 (id < 4 ? 1 : 4) + i);
			result_free(result);
			filter_free(&query.filter);
		}
	}
	profile_free(profile);
}

static void add_sleep(struct profile *profile, struct subject subject, enum wait_kind type,
		      uint64_t time)
{
	subject.lock = NULL;
	subject.class = ROW_UNKNOWN;
	subject.type = type;
	add_wait(profile, subject, (struct span){ .total = time });
}

/* Adds @time to each part of a report. */
static void add_to_every_part(struct profile *profile, struct subject subject, uint64_t time)
{
	add_wait(profile, subject, (struct span){ .total = time })->unfinished = 1;
	add_sleep(profile, subject, WAIT_FUTEX_SLEEP, time);
	add_sleep(profile, subject, WAIT_KERNEL_SLEEP, 2 * time);
	vec_push(&profile->rows, spin_row(&subject, 1, time));
	vec_push(&profile->rows, blocked_row(&subject, time, false));
	profile->slowest.limit = 10;
	slowest_add(&profile->slowest, &(struct slow){ .subject = subject, .length = time });
}

TEST(a_filter_applies_to_every_part_but_one_on_locks_keeps_unclassified_sleeps)
{
	struct profile *profile = profile_new(WAITER_KEYS);

	add_to_every_part(profile, waiter_in(profile, 1, "one"), 100);
	add_to_every_part(profile, waiter_in(profile, 2, "two"), 200);
	profile->stall = (struct stall){ 1, profile->slowest.items[0] };
	for (uint32_t id = 1; id <= 2; id++) {
		for (int by_lock = 0; by_lock < 2; by_lock++) {
			struct query query = query_for(id, by_lock);
			struct result *result = query_run(&query, profile);
			const struct rows *parts[] = { &result->rows, &result->spins,
						       &result->blocked };

			for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
				assert_int_equal(parts[i]->nr, 1);
				assert_int_equal(parts[i]->items->stats.total, 100 * id);
			}
			assert_int_equal(result->slowest.nr, 1);
			assert_int_equal(result->slowest.items->length, 100 * id);
			assert_int_equal(result->unfinished_time, 100 * id);
			assert_int_equal(!!result->stall, id == 2);
			assert_int_equal(result->futex_sleeps.time, by_lock ? 300 : 100 * id);
			assert_int_equal(result->kernel_sleeps.time, by_lock ? 600 : 200 * id);
			result_free(result);
			filter_free(&query.filter);
		}
	}
	profile_free(profile);
}

TEST(the_limit_keeps_the_largest_rows_of_every_part_and_the_sums_of_all)
{
	static const char *const callers[] = { "small", "large", "medium", "large" };
	static const uint64_t times[] = { 100, 150, 200, 250 };
	struct profile *profile = profile_new(WAITER_KEYS);
	struct query query = query_by(KEY_CALLER);
	struct result *result;

	for (uint32_t i = 0; i < ARRAY_SIZE(times); i++)
		add_to_every_part(profile, waiter_in(profile, 1 + i, callers[i]), times[i]);
	query.limit = 2;
	result = query_run(&query, profile);
	for (int i = 0; i < 3; i++) {
		const struct rows *part = (const struct rows *[]){ &result->rows, &result->spins,
								   &result->futex_sleeps.rows }[i];

		assert_int_equal(part->nr, 2);
		assert_int_equal(part->items[0].stats.total, 400);
		assert_int_equal(part->items[1].stats.total, 200);
	}
	assert_int_equal(result->nr_rows, 3);
	assert_int_equal(result->count, 4);
	assert_int_equal(result->unfinished, 4);
	assert_int_equal(result->unfinished_time, 700);
	assert_int_equal(result->futex_sleeps.count, 4);
	assert_int_equal(result->futex_sleeps.time, 700);
	result_free(result);
	profile_free(profile);
}

TEST(unfinished_time_is_bounded_by_the_longest_wait_and_by_the_total)
{
	struct profile *profile = profile_new(0);
	struct result *result;

	profile_add(profile, &(struct subject){},
		    &(struct stats){ .count = 9, .unfinished = 2, .max = 30, .total = 200 });
	profile_add(profile, &(struct subject){},
		    &(struct stats){ .count = 2, .unfinished = 2, .max = 700, .total = 1000 });
	result = query_run(&(struct query){}, profile);
	assert_int_equal(result->unfinished, 2 + 2);
	assert_int_equal(result->unfinished_time, 2 * 30 + 1000);
	result_free(result);
	profile_free(profile);
}

/* Thread ids have one digit, so the rows read as a number. */
static int threads_of(const struct rows *rows)
{
	int number = 0;

	vec_for_each(row, rows)
		number = 10 * number + row->subject.thread->pid;
	return number;
}

TEST(rows_sort_by_each_field_in_turn_and_open_waits_count_as_time)
{
	static const struct stats rows[] = { { .count = 1, .total = 10, .max = 10, .open = 90 },
					     { .count = 2, .total = 30, .max = 20 },
					     { .count = 2, .total = 40, .max = 20 },
					     { .count = 2, .total = 26, .max = 25 } };
	static const struct {
		struct field_list sort;
		int order;
	} cases[] = { { { { FIELD_WAIT_TOTAL }, 1 }, 1324 },
		      { { { FIELD_CONTENDED }, 1 }, 3241 },
		      { { { FIELD_CONTENDED, FIELD_WAIT_MAX }, 2 }, 4321 } };
	struct profile *profile = profile_new(WAITER_KEYS);

	for (uint32_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct stats stats = rows[i];

		profile_add(profile, &(struct subject){ .thread = task_in(profile, 1 + i) },
			    &stats);
	}
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct query query = { .by = KEY_LIST(KEY_THREAD) };
		struct result *result;

		for (unsigned int field = 0; field < 2 * cases[i].sort.nr; field++)
			field_list_add(&query.sort, cases[i].sort.fields[field / 2]);
		assert_int_equal(query.sort.nr, cases[i].sort.nr);
		result = query_run(&query, profile);
		assert_int_equal(threads_of(&result->rows), cases[i].order);
		result_free(result);
	}
	profile_free(profile);
}

static void add_blocked(struct profile *profile, uint32_t id, const char *caller, uint64_t time,
			bool has_ended)
{
	const struct subject subject = { .stack = STACK(profile, caller),
					 .thread = task_in(profile, id) };

	vec_push(&profile->rows, blocked_row(&subject, time * NS_PER_MS, has_ended));
}

TEST(blocked_tasks_come_by_time_stack_and_id_unless_they_woke_within_100_ms)
{
	struct profile *profile = profile_new(WAITER_KEYS);
	struct query query = query_for(9, true);
	struct result *result;
	int order;

	add_blocked(profile, 1, "open", 99, true);
	add_blocked(profile, 2, "open", 50, false);
	add_blocked(profile, 3, "open", 100, true);
	add_blocked(profile, 6, "open", 500, false);
	add_blocked(profile, 5, "close", 500, false);
	add_blocked(profile, 4, "open", 500, false);
	/* Their locks and types are not known, so they may match. */
	query.filter.rejected_types = ~WAIT_KIND_BIT(WAIT_MUTEX);
	result = query_run(&query, profile);
	order = threads_of(&result->blocked);
	assert_true(order == 46532 || order == 54632);
	result_free(result);
	query.has_all_blocked = true;
	result = query_run(&query, profile);
	assert_int_equal(threads_of(&result->blocked) % 1000, 312);
	result_free(result);
	filter_free(&query.filter);
	profile_free(profile);
}

TEST(truncating_by_group_keeps_the_first_row_of_the_largest_groups)
{
	static const char *const callers[] = { "a", "a", "b", "c", "c", "d" };
	static const struct {
		size_t limit, nr_groups;
		int kept;
	} cases[] = { { 2, 1, 12 }, { 1, 2, 14 }, { 1, 3, 134 }, { 5, 0, 12345 } };
	struct profile *profile = profile_new(WAITER_KEYS);
	const struct query query = { .by = KEY_LIST2(KEY_CALLER, KEY_THREAD) };

	for (uint32_t i = 0; i < ARRAY_SIZE(callers); i++)
		add_wait(profile, waiter_in(profile, 1 + i, callers[i]),
			 (struct span){ .total = 100 - i });
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct result *result = query_run(&query, profile);

		result_truncate_by_group(result, cases[i].limit, cases[i].nr_groups);
		assert_int_equal(threads_of(&result->rows), cases[i].kept);
		result_free(result);
	}
	profile_free(profile);
}

static size_t nr_rows_by(struct profile *profile, enum key key, size_t *nr_spins)
{
	const struct query query = query_by(key);
	struct result *result = query_run(&query, profile);
	size_t nr = result->rows.nr;

	*nr_spins = result->spins.nr;
	result_free(result);
	return nr;
}

TEST(stacks_that_differ_only_in_their_locking_functions_are_one_row)
{
	struct profile *profile = profile_new(WAITER_KEYS);
	const struct stack *stacks[] = { STACK(profile, "fast_path", "caller", "read"),
					 STACK(profile, "slow_path", "caller", "read"),
					 STACK(profile, "slow_path", "caller", "write") };
	size_t nr_spins;

	for (size_t i = 0; i < ARRAY_SIZE(stacks); i++)
		add_to_every_part(profile,
				  (struct subject){ .stack = profile_stack(
							    profile, stacks[i]->frames, 3, 1, 1) },
				  1 + i);
	assert_int_equal(nr_rows_by(profile, KEY_STACK, &nr_spins), 2);
	assert_int_equal(nr_spins, 2);
	assert_int_equal(nr_rows_by(profile, KEY_CALLER, &nr_spins), 1);
	assert_int_equal(nr_spins, 1);
	profile_free(profile);
}

TEST(a_real_time_readers_inner_wait_counts_once_unless_the_type_is_a_key)
{
	struct profile *profile = profile_new(WAITER_KEYS);
	struct subject subject = waiter_in(profile, 1, "caller");
	struct query query = query_by(KEY_CALLER);
	struct result *result;

	subject.type = WAIT_RT_MUTEX;
	add_wait(profile, subject, (struct span){ .total = 300 });
	subject.type = WAIT_RT_READ;
	add_wait(profile, subject, (struct span){ .total = 1000, .overlap = 300 });
	result = query_run(&query, profile);
	assert_int_equal(result->rows.items->stats.total, 1000);
	assert_int_equal(result->rows.items->subject.type, WAIT_RT_READ);
	result_free(result);
	key_list_add(&query.by, KEY_TYPE);
	result = query_run(&query, profile);
	assert_int_equal(result->rows.items[0].stats.total, 1000);
	assert_int_equal(result->rows.items[1].stats.total, 300);
	result_free(result);
	profile_free(profile);
}

TEST(brief_intervals_answer_for_a_class_but_not_for_one_lock)
{
	struct profile *profile = profile_new(WAITER_KEYS | HOLDER_KEYS);
	struct query plain = query_by(KEY_CLASS), of_lock = query_for(1, true),
		     of_thread = query_for(1, false);
	const struct query *detailed[] = { &of_lock, &of_thread,
					   &(struct query){ .by = KEY_LIST(KEY_LOCK) },
					   &(struct query){ .with_sites = true } };

	assert_false(query_fits_intervals(&plain, profile));
	intervals_add(profile, &(struct interval){ .part = profile_new(profile->keys) });
	for (int are_brief = 0; are_brief < 2; are_brief++) {
		assert_true(query_fits_intervals(&plain, profile));
		for (size_t i = 0; i < ARRAY_SIZE(detailed); i++)
			assert_int_equal(query_fits_intervals(detailed[i], profile), !are_brief);
		intervals_make_brief(profile);
	}
	filter_free(&of_lock.filter);
	filter_free(&of_thread.filter);
	profile_free(profile);
}

static void mark_frame(void *letters, const struct frame *frame)
{
	((char *)letters)[*frame->function - 'a'] = *frame->function;
}

static void assert_shown(struct profile *profile, struct query query, const char *wanted)
{
	struct result *result = query_run(&query, profile);
	char letters[] = ".............";

	result_for_each_frame(result, mark_frame, letters);
	assert_string_equal(letters, wanted);
	result_free(result);
}

TEST(the_frames_that_get_source_lines_are_those_that_are_shown)
{
	struct profile *profile = profile_new(WAITER_KEYS | HOLDER_KEYS);
	struct subject subject = {
		.stack = profile_stack(profile, STACK(profile, "a", "b", "c")->frames, 3, 1, 1)
	};
	struct stats blame = { .total = 1 };

	add_wait(profile, subject, (struct span){ .total = 1 });
	vec_push(&profile->rows,
		 spin_row(&(struct subject){ .stack = STACK(profile, "d", "e") }, 1, 1));
	vec_push(&profile->rows,
		 blocked_row(&(struct subject){ .stack = STACK(profile, "f", "g") }, 1, false));
	profile->slowest.limit = 1;
	slowest_add(&profile->slowest,
		    &(struct slow){ .subject.stack = STACK(profile, "h", "i"), .length = 1 });
	subject.holder =
		profile_holder(profile, &(struct holder){ .thread = task_in(profile, 1),
							  .site = STACK(profile, "j", "k") });
	reasons_add(&blame.reasons,
		    &(struct reason){ .stack = STACK(profile, "l", "m"), .time = 1 });
	profile_add_blame(profile, &subject, &blame);

	assert_shown(profile, query_by(KEY_CALLER), ".b.d.fg......");
	assert_shown(profile, query_by(KEY_STACK), ".bcdefg......");
	assert_shown(profile, query_by(KEY_HOLDER_SITE), "...d.fg..j.lm");
	assert_shown(profile, (struct query){ .nr_slowest = 1 }, "...d.fghi....");
	assert_shown(profile, (struct query){ .with_sites = true }, "...d.fg..jklm");
	profile_free(profile);
}

TEST(rows_differ_by_each_key_and_by_why_it_is_missing)
{
	struct profile *profile = profile_new(WAITER_KEYS);
	const struct lock *locks[] = {
		profile_lock(profile, &(struct lock){ .address = 1, .name = "one" }),
		profile_lock(profile, &(struct lock){ .address = 2, .name = "one" }),
		profile_lock(profile, &(struct lock){ .address = 3, .name = "two" }),
	};
	const struct subject subjects[] = {
		{ .lock = locks[0], .type = WAIT_RWSEM_READ, .context = CONTEXT_IRQ },
		{ .lock = locks[1], .type = WAIT_RWSEM_WRITE, .context = CONTEXT_IRQ },
		{ .lock = locks[1], .type = WAIT_SPINLOCK, .context = CONTEXT_IRQ },
		{ .lock = locks[2], .type = WAIT_SPINLOCK, .lost = KEY_BIT(KEY_THREAD), .cpu = 1 },
	};
	size_t nr_spins;

	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++)
		add_wait(profile, subjects[i], (struct span){ .total = 1 });
	assert_int_equal(nr_rows_by(profile, KEY_LOCK, &nr_spins), 4);
	assert_int_equal(nr_rows_by(profile, KEY_CLASS, &nr_spins), 3);
	assert_int_equal(nr_rows_by(profile, KEY_CPU, &nr_spins), 2);
	assert_int_equal(nr_rows_by(profile, KEY_THREAD, &nr_spins), 2);
	profile_free(profile);
}

TEST(a_kernel_locks_time_is_an_estimate_only_by_a_sampled_key)
{
	struct profile *profile = profile_new(WAITER_KEYS);

	add_wait(profile, waiter_in(profile, 1, "caller"), (struct span){ .total = 9 })->estimated =
		5;
	for (int i = 0; i < 3; i++) {
		struct query query = query_by(i == 1 ? KEY_STACK : KEY_CALLER);
		struct result *result;

		if (i == 2)
			vec_push(&query.filter.functions, "caller");
		result = query_run(&query, profile);
		assert_int_equal(result->rows.items->stats.estimated, i ? 5 : 0);
		result_free(result);
		filter_free(&query.filter);
	}
	profile_free(profile);
}

TEST(handover_joins_the_unknown_holder_unless_it_is_asked_for)
{
	struct profile *profile = profile_new(WAITER_KEYS | HOLDER_KEYS);
	struct query query = query_by(KEY_HOLDER);
	size_t nr_spins;
	struct result *result;

	for (int i = 0; i < 2; i++) {
		struct stats stats = { .total = 1 + i };

		reasons_add(&stats.reasons, &(struct reason){ .time = 1 + i, .state = i });
		profile_add_blame(profile,
				  &(struct subject){ .holder = i ? profile_handover(profile) : NULL,
						     .type = i ? WAIT_MUTEX : WAIT_RWSEM_READ },
				  &stats);
	}
	assert_int_equal(nr_rows_by(profile, KEY_HOLDER, &nr_spins), 1);
	query.with_sites = true;
	result = query_run(&query, profile);
	/* Its reasons come largest first, and its sites are by type. */
	assert_int_equal(result->rows.items->stats.reasons.items->time, 2);
	assert_int_equal(result->sites->rows.nr, 2);
	assert_false(key_list_has(&result->sites->by, KEY_HOLDER));
	result_free(result);
	query.shows_handover = true;
	result = query_run(&query, profile);
	assert_int_equal(result->rows.nr, 2);
	result_free(result);
	profile_free(profile);
}

TEST(the_budget_is_by_process_or_by_thread_the_busiest_first)
{
	static const uint64_t running[] = { 10, 40, 35 }, processes[] = { 1, 2, 1 };
	struct profile *profile = profile_new(WAITER_KEYS);

	for (uint32_t i = 0; i < ARRAY_SIZE(running); i++)
		budget_add(&profile->budget,
			   &(struct budget_row){ .thread = task_in(profile, 1 + i),
						 .process = task_in(profile, processes[i]),
						 .values = { [BUDGET_RUNNING] = running[i],
							     [BUDGET_IDLE] = 100 - running[i] } });
	for (int by_thread = 0; by_thread < 2; by_thread++) {
		const struct query query = query_by(by_thread ? KEY_THREAD : KEY_CALLER);
		struct result *result = query_run(&query, profile);
		const struct budget_row *groups = result->budget.groups.items;

		assert_int_equal(result->budget.groups.nr, 2 + by_thread);
		assert_int_equal(budget_busy(&groups[0]), by_thread ? 40 : 45);
		assert_int_equal(budget_busy(&groups[1]), by_thread ? 35 : 40);
		assert_ptr_equal(groups->thread, by_thread ? task_in(profile, 2) : NULL);
		assert_int_equal(groups[1].process->pid, by_thread ? 1 : 2);
		assert_int_equal(budget_busy(&result->budget.all), 85);
		result_free(result);
	}
	profile_free(profile);
}

TEST(unclassified_sleeps_are_by_stack_and_all_of_a_rows_sleeps_count)
{
	struct profile *profile = profile_new(WAITER_KEYS);
	const struct query query = query_by(KEY_CALLER);
	struct result *result;

	add_sleep(profile, (struct subject){ .stack = STACK(profile, "nap", "read") },
		  WAIT_KERNEL_SLEEP, 100);
	stats_add_wait(&profile->rows.items->stats, &(struct span){ .total = 20 });
	add_sleep(profile, (struct subject){ .stack = STACK(profile, "nap", "write") },
		  WAIT_KERNEL_SLEEP, 3);
	result = query_run(&query, profile);
	assert_int_equal(result->kernel_sleeps.rows.nr, 2);
	assert_int_equal(result->kernel_sleeps.count, 3);
	assert_int_equal(result->kernel_sleeps.time, 123);
	result_free(result);
	profile_free(profile);
}

TEST(open_waits_count_towards_the_largest_groups)
{
	struct profile *profile = profile_new(WAITER_KEYS);
	const struct query query = { .by = KEY_LIST2(KEY_CALLER, KEY_THREAD) };
	struct result *result;

	add_wait(profile, waiter_in(profile, 1, "busy"), (struct span){ .total = 100 });
	add_wait(profile, waiter_in(profile, 2, "hung"), (struct span){ .total = 1 })->open = 100;
	result = query_run(&query, profile);
	result_truncate_by_group(result, 0, 1);
	assert_int_equal(threads_of(&result->rows), 2);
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
	  T(an_unfinished_wait_counts_once_however_many_holders_it_had),
	  T(a_deadlock_is_shown_whole_if_any_of_its_steps_passes_the_filter),
	  T(a_filter_applies_to_every_part_but_one_on_locks_keeps_unclassified_sleeps),
	  T(the_limit_keeps_the_largest_rows_of_every_part_and_the_sums_of_all),
	  T(unfinished_time_is_bounded_by_the_longest_wait_and_by_the_total),
	  T(rows_sort_by_each_field_in_turn_and_open_waits_count_as_time),
	  T(blocked_tasks_come_by_time_stack_and_id_unless_they_woke_within_100_ms),
	  T(truncating_by_group_keeps_the_first_row_of_the_largest_groups),
	  T(stacks_that_differ_only_in_their_locking_functions_are_one_row),
	  T(a_real_time_readers_inner_wait_counts_once_unless_the_type_is_a_key),
	  T(brief_intervals_answer_for_a_class_but_not_for_one_lock),
	  T(the_frames_that_get_source_lines_are_those_that_are_shown),
	  T(rows_differ_by_each_key_and_by_why_it_is_missing),
	  T(a_kernel_locks_time_is_an_estimate_only_by_a_sampled_key),
	  T(handover_joins_the_unknown_holder_unless_it_is_asked_for),
	  T(the_budget_is_by_process_or_by_thread_the_busiest_first),
	  T(unclassified_sleeps_are_by_stack_and_all_of_a_rows_sleeps_count),
	  T(open_waits_count_towards_the_largest_groups))
