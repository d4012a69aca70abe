// SPDX-License-Identifier: BSD-2-Clause
/* User space's part in the lock watches, on plain memory in place of the hooks' maps. */
#include "bpf/abi/throttle.h"
#include "sources/holders/watches.h"
#include "unit.h"

#define LOCK  0x1000
#define OTHER 0x2000

struct rig {
	struct kernel kernel;
	struct hooks *hooks;
	struct lock_watch *watch, *other;
};

static int set_up(void **state)
{
	struct rig *rig = *state = xcalloc(1, sizeof(*rig));
	struct lock_watch *watches;

	rig->kernel.nr_cpus = 1;
	rig->hooks = hooks_new(&rig->kernel, &(struct settings){ .nr_task_slots = 4,
								 .nr_rows = 1,
								 .nr_stacks = 4,
								 .nr_index_slots = 4,
								 .reuses_ids = true });
	reclaim_declare(rig->hooks);
	hooks_add_common_tables(rig->hooks);
	hooks_add_table(rig->hooks, "lock_watches", NR_LOCK_WATCHES, sizeof(*watches));
	hooks_allocate(rig->hooks);
	hooks_find_common_tables(rig->hooks);
	watches = hooks_table(rig->hooks, "lock_watches");
	rig->watch = &watches[lock_watch_index(LOCK)];
	rig->other = &watches[lock_watch_index(OTHER)];
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	hooks_free(rig->hooks);
	free(rig);
	return 0;
}

static void begin_wait(struct rig *rig, struct wait *wait, uint64_t lock)
{
	*wait = (struct wait){ .lock = lock, .tracking = WAIT_COUNTED };
	(lock == LOCK ? rig->watch : rig->other)->waiters += WAITER_ARRIVES;
}

static int32_t recount(struct rig *rig, const struct stale_waits *stale)
{
	watches_recount(rig->hooks, stale ?: &(struct stale_waits){});
	return (int32_t)rig->watch->waiters;
}

TEST(a_count_is_corrected_when_it_has_twice_been_wrong_by_the_same_amount)
{
	struct rig *rig = *state;

	begin_wait(rig, &hooks_waiter(rig->hooks, 0)->outer, LOCK);
	begin_wait(rig, &hooks_waiter(rig->hooks, 1)->outer, OTHER);
	begin_wait(rig, &hooks_waiter(rig->hooks, hooks_nr_waiters(rig->hooks) - 1)->inner, LOCK);
	hooks_waiter(rig->hooks, 2)->outer = (struct wait){ .lock = LOCK };
	rig->watch->waiters += WAITER_ARRIVES;
	assert_int_equal(recount(rig, NULL), 3);
	rig->watch->waiters += WAITER_ARRIVES;
	assert_int_equal(recount(rig, NULL), 4);
	assert_int_equal(recount(rig, NULL), 2);
	assert_int_equal(rig->watch->waiters >> 32, 4);
	assert_int_equal(rig->other->waiters, WAITER_ARRIVES);

	/* The same error again is a new one. */
	rig->watch->waiters += 2 * WAITER_ARRIVES;
	assert_int_equal(recount(rig, NULL), 4);
}

TEST(a_wait_whose_end_is_lost_leaves_the_count)
{
	struct rig *rig = *state;
	struct stale_wait wait = { .live = &hooks_waiter(rig->hooks, 1)->outer };
	const struct stale_waits stale = { .items = &wait, .nr = 1 };

	for (int i = 0; i < 3; i++)
		begin_wait(rig, &hooks_waiter(rig->hooks, i)->outer, LOCK);
	assert_int_equal(recount(rig, &stale), 3);
	assert_int_equal(recount(rig, &stale), 2);
}

TEST(a_known_holder_of_a_sampled_lock_gets_a_last_sample_if_a_tick_has_passed)
{
	static const struct {
		uint64_t lock, due;
		int32_t nr_waiters;
		enum evidence evidence;
		bool has_sample;
	} cases[] = {
		{ LOCK, 100, 1, EVIDENCE_ACQUIRED, true },
		{ LOCK, 90, 2, EVIDENCE_OBSERVED, true },
		{ LOCK, 101, 1, EVIDENCE_OBSERVED, false },
		{ LOCK, 90, 1, EVIDENCE_WAKEUP, false },
		{ LOCK, 90, 0, EVIDENCE_OBSERVED, false },
		{ LOCK, 90, -1, EVIDENCE_OBSERVED, false },
		{ 0, 90, 1, EVIDENCE_OBSERVED, false },
	};
	struct rig *rig = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct holder_event sample;

		*rig->watch = (struct lock_watch){ .waiters = (5ULL << 32) + cases[i].nr_waiters,
						   .sampled_lock = cases[i].lock,
						   .due = cases[i].due,
						   .holder = sighting(7, 8, cases[i].evidence),
						   .type = WAIT_MUTEX };
		assert_int_equal(
			watches_pending_sample(rig->hooks, lock_watch_index(LOCK), 100, &sample),
			cases[i].has_sample);
		if (!cases[i].has_sample)
			continue;
		assert_true(sample.kind == HOLDER_SAMPLE && sample.flags == SAMPLE_LAST);
		assert_true(sample.lock == LOCK && sample.type == WAIT_MUTEX);
		assert_true(sample.locker == 7 && sample.stack == 8);
		assert_true(sample.start == cases[i].due && sample.time == 100);
		assert_int_equal(sample.evidence, cases[i].evidence);
		assert_int_equal(sample.period_shift, SAMPLE_PERIOD_SHIFT);
	}
}

static void note_freed(void *bits, enum id_pool pool, uint32_t id)
{
	if (pool == POOL_STACKS)
		*(uint32_t *)bits |= 1U << id;
}

TEST(the_sites_of_a_sampled_locks_last_two_holders_keep_their_ids)
{
	struct rig *rig = *state;
	struct reclaim *reclaim = reclaim_new(rig->hooks);
	uint32_t freed = 0;

	rig->hooks->usage->fresh[POOL_STACKS] = 3;
	*rig->watch = (struct lock_watch){ .sampled_lock = LOCK,
					   .holder = sighting(7, 1, EVIDENCE_ACQUIRED),
					   .previous = sighting(8, 2, EVIDENCE_ACQUIRED) };
	rig->other->holder = sighting(9, 3, EVIDENCE_ACQUIRED);
	for (int i = 0; i < 6; i++) {
		watches_keep_stacks(rig->hooks, reclaim);
		reclaim_pass(reclaim, note_freed, &freed);
	}
	assert_int_equal(freed, 1 << 3);
	reclaim_free(reclaim);
}

#undef T
#define T(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

RUN_TESTS(T(a_count_is_corrected_when_it_has_twice_been_wrong_by_the_same_amount),
	  T(a_wait_whose_end_is_lost_leaves_the_count),
	  T(a_known_holder_of_a_sampled_lock_gets_a_last_sample_if_a_tick_has_passed),
	  T(the_sites_of_a_sampled_locks_last_two_holders_keep_their_ids))
