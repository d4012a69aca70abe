// SPDX-License-Identifier: BSD-2-Clause
/* Draining the hooks' tables and reclaiming their ids, on plain memory in place of their maps. */
#include <pthread.h>
#include <unistd.h>

#include "sources/budget/pending.h"
#include "sources/waits/reclaim.h"
#include "sources/waits/slow_waits.h"
#include "sources/waits/sums.h"
#include "unit.h"

#define NR_ROWS	  8
#define NR_COARSE 2
#define NR_STACKS 4
#define NR_IDS	  (1 + NR_ROWS + NR_COARSE)
#define NR_SLOTS  16
#define NR_CPUS	  2
#define NR_SLOW	  2

struct rig {
	struct kernel kernel;
	struct hooks *hooks;
	struct sums *sums;
	__u64 *cells, *index, *free_ids;
	struct naming naming;

	struct stats read[NR_IDS];
	struct reclaim *reclaim;
	uint32_t forgotten[NR_POOLS]; /* a bit for each id */
};

static int set_up(void **state)
{
	const struct settings settings = { .nr_rows = NR_ROWS,
					   .nr_coarse_rows = NR_COARSE,
					   .nr_stacks = NR_STACKS,
					   .nr_index_slots = NR_SLOTS,
					   .nr_cells = NR_SLOTS,
					   .nr_task_slots = 1,
					   .nr_slow_entries = NR_SLOW,
					   .parts = PART_LOCK,
					   .user.nr_frames = 1,
					   .user_locks = true,
					   .reuses_ids = true };
	struct rig *rig = *state = xcalloc(1, sizeof(*rig));

	rig->kernel.nr_cpus = NR_CPUS;
	rig->hooks = hooks_new(&rig->kernel, &settings);
	sums_declare(rig->hooks);
	slow_waits_declare(rig->hooks);
	reclaim_declare(rig->hooks);
	user_locks_declare(rig->hooks);
	hooks_add_table(rig->hooks, "pending_sleeps", NR_PENDING_SLEEPS,
			sizeof(struct pending_sleeps));
	hooks_add_common_tables(rig->hooks);
	hooks_allocate(rig->hooks);
	hooks_find_common_tables(rig->hooks);

	rig->sums = hooks_table(rig->hooks, "row_sums");
	rig->cells = sums_cells(rig->hooks, 0);
	rig->index = hooks_table(rig->hooks, "index_slots");
	rig->free_ids = hooks_table(rig->hooks, "free_ids");
	rig->reclaim = reclaim_new(rig->hooks);
	rig->naming = (struct naming){ .profile = profile_new(ALWAYS_KEYS),
				       .symbols = symbols_of(&(struct symtab){}),
				       .hooks = rig->hooks,
				       .host = "host" };
	user_locks_init(&rig->naming.user_locks, rig->hooks, NULL);
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	for (int id = 0; id < NR_IDS; id++)
		stats_free(&rig->read[id]);
	profile_free(rig->naming.profile);
	symbols_free(rig->naming.symbols);
	naming_free(&rig->naming);
	reclaim_free(rig->reclaim);
	hooks_free(rig->hooks);
	free(rig);
	return 0;
}

static struct stats *stats_of(void *rig, uint32_t row)
{
	return &((struct rig *)rig)->read[row];
}

static uint64_t read_sums(struct rig *rig)
{
	return sums_read(rig->hooks, sums_switch_buffers(rig->hooks), stats_of, rig);
}

static struct sums one_wait(uint64_t ns)
{
	return (struct sums){ .count = 1, .total = ns, .max = ns, .not_min = ~ns };
}

TEST(shared_and_local_sums_add_up_and_only_the_inactive_buffer_is_emptied)
{
	struct rig *rig = *state;
	const uint32_t coarse = 1 + NR_ROWS;

	rig->hooks->usage->fresh[POOL_ROWS] = 1000;
	rig->hooks->usage->fresh[POOL_COARSE_ROWS] = 1;
	rig->sums[2 * OVERFLOW_ROW] = rig->sums[2 * coarse] = one_wait(7);
	rig->sums[2 * 3] = one_wait(100);
	rig->cells[5] = 4ULL << CELL_ROW_SHIFT | (__u64)bucket_of(100) << CELL_BUCKET_SHIFT | 1;
	rig->hooks->cpus->local_sums[0][3] =
		(struct local_sums){ .owner = 4, .sums = one_wait(900) };
	rig->hooks->cpus->local_sums[0][3].buckets[bucket_of(900)] = 1;
	rig->sums[2 * 3 + 1] = one_wait(5000);

	assert_int_equal(read_sums(rig), 4);
	assert_int_equal(rig->read[OVERFLOW_ROW].total + rig->read[coarse].total, 14);
	assert_int_equal(rig->read[3].total, 1000);
	assert_int_equal(rig->read[3].min, 100);
	assert_in_range(stats_percentile(&rig->read[3], 50), 100, 110);
	assert_in_range(stats_percentile(&rig->read[3], 99), 810, 900);
	assert_int_equal(rig->hooks->cpus->local_sums[0][3].owner, 0);

	assert_int_equal(read_sums(rig), 1);
	assert_int_equal(rig->read[3].max, 5000);
	assert_int_equal(read_sums(rig) + read_sums(rig), 0);
}

static uint64_t count_in_histogram(const struct stats *stats)
{
	uint64_t count = 0;

	for (size_t i = 0; i < stats->histogram.nr; i++)
		count += stats->histogram.counts[i];
	return count;
}

TEST(each_sum_of_each_cpu_and_buffer_is_read_exactly_once)
{
	const struct sums sums = { .count = 2,
				   .total = 900,
				   .max = 800,
				   .not_min = ~100ULL,
				   .spin = 70,
				   .failed = 1,
				   .overlap = 50,
				   .overlap_spin = 30 };
	const uint64_t nr_places = 1 + NR_CPUS, nr_rounds = 4, nr = nr_places * nr_rounds;
	struct rig *rig = *state;
	const struct stats *read = &rig->read[NR_ROWS];

	rig->hooks->usage->fresh[POOL_ROWS] = NR_ROWS;
	rig->hooks->rows[NR_ROWS].is_estimated = true;
	for (uint32_t round = 0; round < nr_rounds; round++) {
		uint32_t buffer = round % 2;

		rig->sums[2 * NR_ROWS + buffer] = sums;
		sums_cells(rig->hooks, buffer)[NR_SLOTS - 1 - round] =
			empty_cell(NR_ROWS, 9) | sums.count;
		for (int cpu = 0; cpu < NR_CPUS; cpu++)
			rig->hooks->cpus[cpu].local_sums[buffer][NR_LOCAL_SUMS - 1 - round] =
				(struct local_sums){ .owner = NR_ROWS + 1,
						     .sums = sums,
						     .buckets = { [0] = 1,
								  [LOCAL_BUCKETS - 1] = 1 } };
		assert_int_equal(read_sums(rig), nr_places * sums.count);
	}
	assert_int_equal(count_in_histogram(read), nr * sums.count);
	assert_int_equal(read->total, nr * sums.total);
	assert_int_equal(read->estimated, nr * sums.total);
	assert_int_equal(read->spin, nr * sums.spin);
	assert_int_equal(read->failed, nr * sums.failed);
	assert_int_equal(read->overlap, nr * sums.overlap);
	assert_int_equal(read->overlap_spin, nr * sums.overlap_spin);
}

TEST(samples_are_read_but_are_not_counted_as_waits)
{
	struct rig *rig = *state;

	rig->hooks->usage->fresh[POOL_ROWS] = 1;
	rig->hooks->rows[1].is_sample = true;
	rig->sums[2 * 1].count = 3;
	rig->hooks->cpus->local_sums[0][0] = (struct local_sums){ .owner = 2, .sums.count = 4 };
	assert_int_equal(read_sums(rig), 0);
	assert_int_equal(rig->read[1].count, 7);
}

/* Simulates a hook that is delayed after reading which buffer is active. */
static void *finish_adding(void *context)
{
	struct rig *rig = context;

	while (!__atomic_load_n(&rig->hooks->control->buffer, __ATOMIC_ACQUIRE))
		usleep(100);
	usleep(20000);
	rig->sums[2 * OVERFLOW_ROW] = one_wait(7);
	store_release(&rig->hooks->cpus[NR_CPUS - 1].adding, 0);
	return NULL;
}

TEST(a_switch_waits_for_a_hook_that_is_still_adding)
{
	struct rig *rig = *state;
	pthread_t hook;

	rig->hooks->cpus[NR_CPUS - 1].adding = true;
	assert_int_equal(pthread_create(&hook, NULL, finish_adding, rig), 0);
	assert_int_equal(read_sums(rig), 1);
	pthread_join(hook, NULL);
}

static void put_slow_wait(struct rig *rig, int cpu, uint32_t buffer, uint32_t i,
			  enum wait_kind type, uint64_t length)
{
	*slow_wait_at(rig->hooks, cpu, buffer, i) = (struct slow_entry){
		.total = length, .start = 1000 + length, .failed = cpu, .row.type = type
	};
	rig->hooks->cpus[cpu].slow_floors[buffer] = length;
}

/* A floor that stayed up would keep the next interval's waits out of an empty list. */
TEST(taking_the_slowest_waits_empties_their_buffer_and_lowers_its_floors)
{
	const uint64_t lengths[2][NR_CPUS][NR_SLOW] = { { { 91, 92 }, { 93, 94 } },
							{ { 40, 10 }, { 20, 30 } } };
	struct rig *rig = *state;
	struct slowest *slowest = &rig->naming.profile->slowest;

	slowest->limit = 2;
	for (int buffer = 0; buffer < 2; buffer++)
		for (int cpu = 0; cpu < NR_CPUS; cpu++)
			for (int i = 0; i < NR_SLOW; i++)
				put_slow_wait(rig, cpu, buffer, i, WAIT_MUTEX,
					      lengths[buffer][cpu][i]);
	slow_waits_take(rig->hooks, 1, &rig->naming);

	assert_int_equal(slowest->nr, 2);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(slowest->items[i].length, 40 - 10 * i);
		assert_int_equal(slowest->items[i].start, 1040 - 10 * i);
		assert_int_equal(slowest->items[i].failed, i);
		assert_int_equal(slowest->items[i].subject.type, WAIT_MUTEX);
	}
	assert_int_equal(rig->hooks->control->slow_floor, 30);
	for (int cpu = 0; cpu < NR_CPUS; cpu++) {
		assert_int_equal(rig->hooks->cpus[cpu].slow_floors[1], 0);
		assert_int_equal(rig->hooks->cpus[cpu].slow_floors[0], lengths[0][cpu][1]);
		for (int i = 0; i < NR_SLOW; i++) {
			assert_int_equal(slow_wait_at(rig->hooks, cpu, 1, i)->total, 0);
			assert_int_equal(slow_wait_at(rig->hooks, cpu, 0, i)->total,
					 lengths[0][cpu][i]);
		}
	}
}

TEST(a_note_says_when_other_sleeps_may_have_displaced_one_of_the_slowest_waits)
{
	/* The first CPU's list has two sleeps of no known kind, and the second's has a wait of 50. */
	const struct {
		uint64_t sleeps[NR_SLOW];
		bool is_noted;
	} cases[] = { { { 90, 0 }, false },
		      { { 90, 50 }, false },
		      { { 50, 90 }, false },
		      { { 90, 51 }, true } };
	struct rig *rig = *state;
	struct profile *profile = rig->naming.profile;

	profile->slowest.limit = 1;
	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		for (int i = 0; i < NR_SLOW; i++)
			put_slow_wait(rig, 0, 0, i, WAIT_KERNEL_SLEEP, cases[n].sleeps[i]);
		put_slow_wait(rig, 1, 0, 0, WAIT_MUTEX, 50);
		slow_waits_take(rig->hooks, 0, &rig->naming);
		assert_int_equal(profile->slowest.items[0].length, 50);
		assert_int_equal(profile->notes.nr, cases[n].is_noted);
	}
	assert_contains(profile->notes.items[0].text, "Raise --slowest");
}

TEST(pending_sleeps_add_up_by_class_and_are_taken_once)
{
	const struct {
		struct sleep_info info;
		uint32_t signature;
		struct late_time each;
	} cases[] = {
		{ { .class = SLEEP_LOCK }, CALL_WAIT, { .user_locks = 50, .runnable = 10 } },
		{ { .class = SLEEP_LOCK },
		  CALL_SPIN,
		  { .user_locks = 50, .runnable = 10, .running = 40 } },
		{ { .class = SLEEP_UNCLASSIFIED }, CALL_WAIT, { .unseen = 50 } },
		{ { .class = SLEEP_UNCLASSIFIED }, CALL_SPIN, {} },
		{ { .class = SLEEP_IGNORED, .traits = SLEEP_IS_PAUSE },
		  CALL_WAIT,
		  { .paused = 50 } },
		{ { .class = SLEEP_IGNORED }, CALL_WAIT, {} },
	};
	struct rig *rig = *state;
	struct pending_sleeps *table = hooks_table(rig->hooks, "pending_sleeps");
	const uint64_t tid = 7, stack = 2;
	struct late_times times = {};

	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		struct late_time taken;

		rig->naming.user_locks.infos[stack] = cases[n].info;
		hooks_stack(rig->hooks, stack)->signature = cases[n].signature;
		table[0] = table[NR_PENDING_SLEEPS - 1] = (struct pending_sleeps){
			.key = tid << 32 | stack, .time = 50, .runnable = 10
		};
		late_times_drain(&times, &rig->naming);
		late_times_drain(&times, &rig->naming);
		taken = late_times_take(&times, tid);
		assert_int_equal(taken.user_locks, 2 * cases[n].each.user_locks);
		assert_int_equal(taken.runnable, 2 * cases[n].each.runnable);
		assert_int_equal(taken.running, 2 * cases[n].each.running);
		assert_int_equal(taken.unseen, 2 * cases[n].each.unseen);
		assert_int_equal(taken.paused, 2 * cases[n].each.paused);
	}
	late_times_free(&times);
}

TEST(an_entry_of_pending_sleeps_is_freed_only_once_no_hook_can_add_to_it)
{
	struct rig *rig = *state;
	struct pending_sleeps *entry = hooks_table(rig->hooks, "pending_sleeps");
	struct late_times times = {};

	entry->key = 7ULL << 32 | 2;
	late_times_drain(&times, &rig->naming);
	assert_true(entry->key);

	rig->naming.user_locks.infos[2].class = SLEEP_LOCK;
	entry->time = 50;
	late_times_drain(&times, &rig->naming);
	assert_true(entry->key);
	late_times_drain(&times, &rig->naming);
	assert_false(entry->key);
	late_times_free(&times);
}

static void note_forgotten(void *rig, enum id_pool pool, uint32_t id)
{
	((struct rig *)rig)->forgotten[pool] |= 1U << id;
}

static void pass(struct rig *rig)
{
	memset(rig->forgotten, 0, sizeof(rig->forgotten));
	reclaim_pass(rig->reclaim, note_forgotten, rig);
}

/* Puts rows and stacks 1 to 3 in the index. Each row uses the stack with the same id. */
static void fill_tables(struct rig *rig)
{
	rig->hooks->usage->fresh[POOL_ROWS] = rig->hooks->usage->fresh[POOL_STACKS] = 3;
	for (uint32_t id = 1; id <= 3; id++) {
		rig->hooks->rows[id].stack = id;
		rig->index[id] = id;
		rig->index[8 + id] = INDEX_STACK | id;
	}
}

TEST(an_id_leaves_the_index_a_pass_before_it_is_freed_and_is_freed_once)
{
	struct rig *rig = *state;

	fill_tables(rig);
	reclaim_keep_row(rig->reclaim, 2);
	pass(rig);
	assert_memory_equal(rig->index, ((__u64[]){ 0, 0, 2, 0 }), 4 * sizeof(__u64));
	assert_int_equal(rig->forgotten[POOL_ROWS] | rig->free_ids[0], 0);

	reclaim_keep_row(rig->reclaim, 2);
	pass(rig);
	assert_int_equal(rig->forgotten[POOL_ROWS], 1 << 1 | 1 << 3);
	for (int i = 0; i < 4; i++) {
		reclaim_keep_row(rig->reclaim, 2);
		pass(rig);
		assert_int_equal(rig->forgotten[POOL_ROWS], 0);
	}
	assert_memory_equal(rig->free_ids, ((__u64[]){ 1, 3, 0 }), 3 * sizeof(__u64));
}

TEST(a_row_that_a_hook_found_before_it_left_the_index_is_not_freed)
{
	struct rig *rig = *state;

	fill_tables(rig);
	pass(rig);
	hooks_waiter(rig->hooks, 0)->outer = (struct wait){ .lock = 1, .row = 1 };
	reclaim_keep_row(rig->reclaim, 3);
	pass(rig);
	assert_int_equal(rig->forgotten[POOL_ROWS], 1 << 2);
}

TEST(a_stack_outlives_its_row)
{
	struct rig *rig = *state;
	uint32_t freed = 0;

	fill_tables(rig);
	for (int i = 0; i < 6; i++) {
		reclaim_keep_row(rig->reclaim, 1);
		reclaim_keep_stack(rig->reclaim, 2);
		pass(rig);
		assert_true(i > 1 || !rig->forgotten[POOL_STACKS]);
		freed |= rig->forgotten[POOL_STACKS];
	}
	assert_int_equal(freed, 1 << 3);
}

TEST(freed_ids_go_where_the_hooks_look_next)
{
	struct rig *rig = *state;

	fill_tables(rig);
	rig->hooks->usage->reused[POOL_ROWS] = 5 * NR_ROWS - 1;
	pass(rig);
	pass(rig);
	assert_memory_equal(rig->free_ids, ((__u64[NR_ROWS]){ 2, 3, [NR_ROWS - 1] = 1 }),
			    NR_ROWS * sizeof(__u64));
}

/* Returns the ids of @pool that were freed, after enough passes for all that are not in use. */
static uint32_t pass_until_settled(struct rig *rig, enum id_pool pool)
{
	uint32_t freed = 0;

	for (int i = 0; i < 6; i++) {
		pass(rig);
		freed |= rig->forgotten[pool];
	}
	return freed;
}

TEST(an_open_wait_of_any_waiter_keeps_its_row_and_an_ended_one_does_not)
{
	struct rig *rig = *state;
	struct waiter *last = hooks_waiter(rig->hooks, hooks_nr_waiters(rig->hooks) - 1);

	fill_tables(rig);
	*last = (struct waiter){ .outer = { .lock = 8, .row = 1 },
				 .inner = { .lock = 12, .row = 2 } };
	*hooks_waiter(rig->hooks, 0) = (struct waiter){ .outer.row = 3, .inner.row = 3 };
	for (int id = 1; id <= 3; id++)
		rig->hooks->lock_facts[id].incarnation = 5;
	assert_int_equal(pass_until_settled(rig, POOL_ROWS), 1 << 3);
	for (int id = 1; id <= 3; id++)
		assert_int_equal(rig->hooks->lock_facts[id].incarnation, id == 3 ? 0 : 5);
}

TEST(a_deferred_sleep_keeps_its_stack_and_those_that_it_is_made_of)
{
	struct rig *rig = *state;
	struct task_state *task = hooks_task_slot(rig->hooks, 0);
	struct stack_entry *link = hooks_stack(rig->hooks, NR_STACKS);

	rig->hooks->usage->fresh[POOL_STACKS] = NR_STACKS;
	task->waiter.outer = (struct wait){ .lock = 8, .row = NO_ROW_YET, .kind = WAIT_USER_LOCK };
	task->sleep->stack = NR_STACKS;
	link->user_status = USER_LINK;
	link->kernel_part = 1;
	link->frames[0] = 2;
	assert_int_equal(pass_until_settled(rig, POOL_STACKS), 1 << 3);
}

TEST(coarse_rows_keep_their_stacks_and_have_a_free_list_of_their_own)
{
	struct rig *rig = *state;
	const __u64 *list = rig->free_ids + pool_start(&rig->hooks->settings, POOL_COARSE_ROWS);

	rig->hooks->usage->fresh[POOL_COARSE_ROWS] = rig->hooks->usage->fresh[POOL_STACKS] = 2;
	rig->hooks->rows[NR_ROWS + 1].stack = 1;
	rig->hooks->rows[NR_ROWS + 2].stack = 2;
	hooks_waiter(rig->hooks, 0)->outer = (struct wait){ .lock = 8, .row = NR_ROWS + 1 };
	rig->hooks->lock_facts[2].incarnation = 5;
	assert_int_equal(pass_until_settled(rig, POOL_STACKS), 1 << 2);
	assert_int_equal(rig->hooks->lock_facts[2].incarnation, 5);
	assert_memory_equal(list, ((__u64[NR_COARSE]){ 2, 0 }), NR_COARSE * sizeof(__u64));
}

TEST(an_id_that_a_hook_has_reused_is_freed_again_behind_those_that_are_still_free)
{
	struct rig *rig = *state;

	fill_tables(rig);
	pass_until_settled(rig, POOL_ROWS);
	rig->free_ids[rig->hooks->usage->reused[POOL_ROWS]++] = 0;
	rig->index[NR_SLOTS - 1] = 1;
	pass(rig);
	assert_int_equal(rig->index[NR_SLOTS - 1] | rig->forgotten[POOL_ROWS], 0);
	pass(rig);
	assert_memory_equal(rig->free_ids, ((__u64[NR_ROWS]){ 0, 2, 3, 1 }),
			    NR_ROWS * sizeof(__u64));
}

TEST(an_id_that_a_hook_has_put_back_in_the_index_waits_another_pass)
{
	struct rig *rig = *state;

	fill_tables(rig);
	pass(rig);
	rig->index[2] = 2;
	pass(rig);
	assert_int_equal(rig->forgotten[POOL_ROWS], 1 << 1 | 1 << 3);
	pass(rig);
	assert_int_equal(rig->forgotten[POOL_ROWS], 1 << 2);
}

#undef T
#define T(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(T(shared_and_local_sums_add_up_and_only_the_inactive_buffer_is_emptied),
	  T(each_sum_of_each_cpu_and_buffer_is_read_exactly_once),
	  T(samples_are_read_but_are_not_counted_as_waits),
	  T(a_switch_waits_for_a_hook_that_is_still_adding),
	  T(taking_the_slowest_waits_empties_their_buffer_and_lowers_its_floors),
	  T(a_note_says_when_other_sleeps_may_have_displaced_one_of_the_slowest_waits),
	  T(pending_sleeps_add_up_by_class_and_are_taken_once),
	  T(an_entry_of_pending_sleeps_is_freed_only_once_no_hook_can_add_to_it),
	  T(an_id_leaves_the_index_a_pass_before_it_is_freed_and_is_freed_once),
	  T(a_row_that_a_hook_found_before_it_left_the_index_is_not_freed),
	  T(a_stack_outlives_its_row), T(freed_ids_go_where_the_hooks_look_next),
	  T(an_open_wait_of_any_waiter_keeps_its_row_and_an_ended_one_does_not),
	  T(a_deferred_sleep_keeps_its_stack_and_those_that_it_is_made_of),
	  T(coarse_rows_keep_their_stacks_and_have_a_free_list_of_their_own),
	  T(an_id_that_a_hook_has_reused_is_freed_again_behind_those_that_are_still_free),
	  T(an_id_that_a_hook_has_put_back_in_the_index_waits_another_pass))
