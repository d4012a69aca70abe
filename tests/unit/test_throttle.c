// SPDX-License-Identifier: BSD-2-Clause
/* How user space moves the throttle, with made-up costs and clocks. docs/sampling.md has the rules. */
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "hooks/tables.h"
#include "sources/source.h"
#include "unit.h"

#define NR_CPUS	  2
#define WHOLE_CPU (1U << SHARE_SHIFT)

/* In half a second, the hooks may take 125 ms. The details may take 31.25 ms in any case. */
#define MAX_OVERHEAD 25
/* Level 0 follows so many times as many events as level 1. */
#define LAST_STEP 10

static uint64_t now = 1000 * NS_PER_SEC, own_time = NS_PER_SEC;

/* Replaces the C library's. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	uint64_t ns = clock == CLOCK_PROCESS_CPUTIME_ID ? own_time : now;

	*time = (struct timespec){ .tv_sec = (time_t)(ns / NS_PER_SEC),
				   .tv_nsec = (long)(ns % NS_PER_SEC) };
	return 0;
}

struct rig {
	struct kernel kernel;
	struct hooks *hooks;
	struct holder_ring *rings;
	void *throttle;
};

static void start(struct rig *rig, uint32_t lowest_level)
{
	const struct settings settings = { .nr_task_slots = 2,
					   .user_locks = true,
					   .holders.event_quota = LAST_STEP * THROTTLED_QUOTA / 2 };
	const struct capture_config config = { .keys = HOLDER_KEYS,
					       .max_overhead = MAX_OVERHEAD,
					       .debug.throttle = lowest_level };

	rig->kernel = (struct kernel){ .nr_cpus = NR_CPUS };
	rig->hooks = hooks_new(&rig->kernel, &settings);
	assert_int_equal(throttle_source.declare(rig->hooks, &config), 0);
	hooks_add_table(rig->hooks, "holder_rings", NR_CPUS, sizeof(struct holder_ring));
	hooks_add_common_tables(rig->hooks);
	hooks_allocate(rig->hooks);
	hooks_find_common_tables(rig->hooks);
	rig->rings = hooks_table(rig->hooks, "holder_rings");
	rig->throttle = throttle_source.open(
		&(struct capture_context){ .config = &config, .hooks = rig->hooks });
	throttle_source.start(rig->throttle, NULL);
}

static void stop(struct rig *rig)
{
	throttle_source.close(rig->throttle);
	hooks_free(rig->hooks);
}

static uint32_t level_after(struct rig *rig, uint64_t ms)
{
	now += ms * NS_PER_MS;
	throttle_source.drain(rig->throttle, now);
	return rig->hooks->control->throttle;
}

struct costs_in_ms {
	uint64_t hooks, details, saved;
};

static void spend(struct rig *rig, int cpu, struct costs_in_ms costs)
{
	__u64 *counters = rig->hooks->cpus[cpu].counters;

	counters[COUNT_HOOKS_NS] += costs.hooks * NS_PER_MS;
	counters[COUNT_DETAILS_NS] += costs.details * NS_PER_MS;
	counters[COUNT_SAVED_NS] += costs.saved * NS_PER_MS;
}

TEST(after_half_a_second_the_level_falls_as_far_as_the_busiest_cpu_can_afford)
{
	const struct {
		uint32_t from, to, lowest;
		struct costs_in_ms costs[NR_CPUS];
		uint64_t nr_events;
	} cases[] = {
		{ .from = MAX_THROTTLE, .to = 0 },
		{ .from = MAX_THROTTLE, .to = 3, .lowest = 3 },
		/* Each level doubles the details: 20, 40 and 80 ms fit, and 160 ms do not. */
		{ .from = 6, .to = 3, .costs = { { 10, 10, 0 }, { 10, 10, 0 } } },
		{ .from = 6, .to = 3, .costs = { { 10, 10, 0 }, {} } },
		{ .from = 6, .to = 3, .costs = { {}, { 10, 10, 0 } } },
		{ .from = 6, .to = 4, .costs = { { 60, 10, 0 }, {} } },
		{ .from = 6, .to = 6, .costs = { { 70, 70, 0 } } },
		/* The rest is over the limit by itself. Details of 10 and 20 ms fit all the same. */
		{ .from = 6, .to = 4, .costs = { { 200, 5, 0 } } },
		/* Level 0 also takes the stacks that were saved. */
		{ .from = 2, .to = 1, .costs = { { 10, 10, 200 } } },
		{ .from = 1, .to = 0, .costs = { { 10, 10, 10 } } },
		{ .from = 1, .to = 1, .costs = { { 10, 10, 20 } } },
		{ .from = 1, .to = 1, .costs = { { 13, 13, 0 } } },
		/* Each level doubles 11,000 events a second, and they stay under half of 150,000. */
		{ .from = 6, .to = 4, .nr_events = 5000 },
	};

	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		struct rig rig;

		/* What made the hooks raise the level says nothing about the new one. */
		start(&rig, cases[n].lowest);
		spend(&rig, 0, (struct costs_in_ms){ 300, 300, 300 });
		rig.rings->head = 30000;
		rig.hooks->control->throttle = cases[n].from;
		assert_int_equal(level_after(&rig, 300), cases[n].from);

		for (int cpu = 0; cpu < NR_CPUS; cpu++)
			spend(&rig, cpu, cases[n].costs[cpu]);
		rig.rings->head += cases[n].nr_events;
		assert_int_equal(level_after(&rig, 460), cases[n].from);
		assert_int_equal(level_after(&rig, 39), cases[n].from);
		if (level_after(&rig, 1) != cases[n].to)
			fail_msg("case %zu has the level %u", n, rig.hooks->control->throttle);
		stop(&rig);
	}
}

TEST(over_150000_holder_events_a_second_raise_the_level_and_names_do_not_count)
{
	struct rig rig;

	start(&rig, MAX_THROTTLE - 2);
	rig.rings[0].head += 15000 + 700;
	rig.rings[0].names += 700;
	assert_int_equal(level_after(&rig, 100), MAX_THROTTLE - 2);
	for (uint32_t i = 0; i < 3; i++) {
		rig.rings[0].head += 10000;
		rig.rings[1].dropped += 5001;
		assert_int_equal(level_after(&rig, 100), i ? MAX_THROTTLE : MAX_THROTTLE - 1);
	}
	stop(&rig);
}

TEST(lockstats_own_threads_take_their_share_first_but_leave_a_quarter_of_the_limit)
{
	/* In 16ths of each CPU. The limit is 4. */
	const struct {
		uint32_t own, allowance;
	} cases[] = { { 1, 3 }, { 2, 2 }, { 4, 1 }, { 9, 1 }, { 0, 4 } };
	uint64_t nr_online = sysconf(_SC_NPROCESSORS_ONLN);
	struct rig rig;

	start(&rig, 0);
	assert_int_equal(rig.hooks->control->allowance, WHOLE_CPU / 4);
	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		own_time += cases[n].own * nr_online * 10 * NS_PER_MS;
		level_after(&rig, 160);
		assert_int_equal(rig.hooks->control->allowance,
				 cases[n].allowance * WHOLE_CPU / 16);
	}
	stop(&rig);
}

TEST(the_hook_on_system_calls_goes_after_five_quiet_seconds_unless_a_wait_needs_it)
{
	const struct {
		uint32_t row;
		enum sleep_class class;
		bool stays;
	} cases[] = { { NO_ROW_YET, SLEEP_LOCK, true },
		      { NO_ROW_YET, SLEEP_PENDING, true },
		      { NO_ROW_YET, SLEEP_IGNORED, false },
		      { 1, SLEEP_LOCK, false } };

	for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
		struct task_state *task;
		struct rig rig;

		start(&rig, 0);
		task = hooks_task_slot(rig.hooks, 1);
		task->waiter.outer =
			(struct wait){ .lock = 8, .row = cases[n].row, .kind = WAIT_USER_LOCK };
		task->sleep->info.class = cases[n].class;
		rig.hooks->settings.throttle.resume_hook = RESUME_BY_SYSCALL_EXIT;
		rig.hooks->control->resume_hook_runs = true;
		rig.hooks->control->throttle = 1;
		level_after(&rig, 100);
		assert_int_equal(level_after(&rig, 500), 0);

		level_after(&rig, 5000);
		assert_true(rig.hooks->control->resume_hook_runs);
		level_after(&rig, 1);
		assert_int_equal(rig.hooks->control->resume_hook_runs, cases[n].stays);
		stop(&rig);
	}
}

RUN_TESTS(T(after_half_a_second_the_level_falls_as_far_as_the_busiest_cpu_can_afford),
	  T(over_150000_holder_events_a_second_raise_the_level_and_names_do_not_count),
	  T(lockstats_own_threads_take_their_share_first_but_leave_a_quarter_of_the_limit),
	  T(the_hook_on_system_calls_goes_after_five_quiet_seconds_unless_a_wait_needs_it))
