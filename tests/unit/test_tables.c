// SPDX-License-Identifier: BSD-2-Clause
/* Switching the buffers of sums and reclaiming ids, on plain memory in place of the hooks' maps. */
#include <pthread.h>
#include <unistd.h>

#include "sources/waits/reclaim.h"
#include "sources/waits/sums.h"
#include "unit.h"

#define NR_ROWS	  8
#define NR_COARSE 2
#define NR_STACKS 4
#define NR_IDS	  (1 + NR_ROWS + NR_COARSE)
#define NR_SLOTS  16

struct rig {
	struct kernel kernel;
	struct hooks *hooks;
	struct sums *sums;
	__u64 *cells, *index, *free_ids;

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
					   .reuses_ids = true };
	struct rig *rig = *state = xcalloc(1, sizeof(*rig));

	rig->kernel.nr_cpus = 1;
	rig->hooks = hooks_new(&rig->kernel, &settings);
	sums_declare(rig->hooks);
	reclaim_declare(rig->hooks);
	hooks_add_common_tables(rig->hooks);
	hooks_allocate(rig->hooks);
	hooks_find_common_tables(rig->hooks);

	rig->sums = hooks_table(rig->hooks, "row_sums");
	rig->cells = sums_cells(rig->hooks, 0);
	rig->index = hooks_table(rig->hooks, "index_slots");
	rig->free_ids = hooks_table(rig->hooks, "free_ids");
	rig->reclaim = reclaim_new(rig->hooks);
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	for (int id = 0; id < NR_IDS; id++)
		stats_free(&rig->read[id]);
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

/* Simulates a hook that is delayed after reading which buffer is active. */
static void *finish_adding(void *context)
{
	struct rig *rig = context;

	while (!__atomic_load_n(&rig->hooks->control->buffer, __ATOMIC_ACQUIRE))
		usleep(100);
	usleep(20000);
	rig->sums[2 * OVERFLOW_ROW] = one_wait(7);
	store_release(&rig->hooks->cpus->adding, 0);
	return NULL;
}

TEST(a_switch_waits_for_a_hook_that_is_still_adding)
{
	struct rig *rig = *state;
	pthread_t hook;

	rig->hooks->cpus->adding = true;
	assert_int_equal(pthread_create(&hook, NULL, finish_adding, rig), 0);
	assert_int_equal(read_sums(rig), 1);
	pthread_join(hook, NULL);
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

#undef T
#define T(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(T(shared_and_local_sums_add_up_and_only_the_inactive_buffer_is_emptied),
	  T(a_switch_waits_for_a_hook_that_is_still_adding),
	  T(an_id_leaves_the_index_a_pass_before_it_is_freed_and_is_freed_once),
	  T(a_row_that_a_hook_found_before_it_left_the_index_is_not_freed),
	  T(a_stack_outlives_its_row), T(freed_ids_go_where_the_hooks_look_next))
