// SPDX-License-Identifier: BSD-2-Clause
/* The gain of a lock, in a trace of one second. Times are in milliseconds. */
#include "analysis/gain.h"
#include "analysis/lock_totals.h"
#include "unit.h"

struct cpu_limit {
	uint64_t cpus;
	const struct cgroup *cgroup;
	const char *program;
};

/* The times are those of each thread, which is idle for the rest of its life. */
struct load {
	uint32_t threads;
	uint64_t waiting, sampled, other_locks, running, timed_sleep, life;
	uint64_t waits, spin;	/* of all threads */
	uint64_t holds, queued; /* their number, and their total length */
	uint32_t asleep;	/* the percentage of the waiting for which the holder slept */
	uint64_t chained;	/* waiting for other locks that is charged to this one */
	uint64_t bystander;	/* the waiting of one more thread, which otherwise runs */
	uint64_t cpus, busy_cpu_time, own_time;
	bool is_held_by_other, holds_are_sampled, is_inferred;
	enum wait_kind type;
	const struct cpu_limit *limits; /* one for each thread; by default, 64 CPUs */
	/* Another group of locks has a queue for 800 ms, and these threads hold it for a part. */
	uint32_t next_locks, next_percent;
};

static const struct task *add_thread(struct profile *profile, struct lock_totals *totals,
				     const struct load *load)
{
	const struct cpu_limit limit = load->limits ? load->limits[profile->budget.rows.nr] :
						      (struct cpu_limit){ .cpus = 64 };
	const struct task *thread = profile_task(profile, profile->budget.rows.nr + 1, 0,
						 &(struct task){ .comm = limit.program ?: "app" });
	uint64_t life = (load->life ?: 1000) * NS_PER_MS, waiting = load->waiting * NS_PER_MS;
	struct budget_row row = { .thread = thread, .process = thread, .cgroup = limit.cgroup };

	row.values[BUDGET_USER_LOCKS] = waiting;
	row.values[BUDGET_KERNEL_LOCKS] = (load->sampled + load->other_locks) * NS_PER_MS;
	row.values[BUDGET_SAMPLED] = load->sampled * NS_PER_MS;
	row.values[BUDGET_RUNNING] = load->running * NS_PER_MS;
	row.values[BUDGET_IDLE] = life - budget_total(&row);
	row.values[BUDGET_CPU_LIMIT] = limit.cpus * life;
	budget_add(&profile->budget, &row);
	vec_push(&profile->rows,
		 activity_row(&(struct subject){ .thread = thread,
						 .stack = USER_STACK(profile, "usleep") },
			      &activity_idle, load->timed_sleep * NS_PER_MS));
	totals->time += waiting + row.values[BUDGET_SAMPLED];
	totals->sampled += row.values[BUDGET_SAMPLED];
	tally_add(&totals->tallies[BY_WAITING_THREAD], thread, NULL, waiting);
	return thread;
}

static struct gain gain_of(struct load load)
{
	struct profile *profile = profile_new(0);
	struct lock_totals totals = {
		.key.type = load.type ?: WAIT_MUTEX,
		.waits = { .count = load.waits, .spin = load.spin * NS_PER_MS, .max = 77 },
		.holds = { .count = load.holds, .total = load.queued * NS_PER_MS },
		.holds_are_sampled = load.holds_are_sampled,
	};
	struct lock_totals next = { .time = 100,
				    .holds = { .count = 1, .total = 800 * NS_PER_MS } };
	struct all_lock_totals all = { .waits = &(struct result){ .profile = profile } };
	static const struct lock locks[] = { { .name = "next" }, { .name = "third" } },
				 own = { .name = "own" };
	const struct task other = {};
	struct gain gain;

	profile->duration = NS_PER_SEC;
	profile_add_run(profile, &(struct run){ .duration = NS_PER_SEC });
	profile->budget.cpu_time = (load.cpus ?: 64) * NS_PER_SEC;
	profile->budget.free_cpu_time = profile->budget.cpu_time - load.busy_cpu_time * NS_PER_MS;
	profile->costs[COST_OWN_TIME] = load.own_time * NS_PER_MS;
	for (uint32_t i = 0; i < load.threads; i++) {
		const struct task *thread = add_thread(profile, &totals, &load);

		tally_add(&totals.tallies[BY_HOLDING_THREAD],
			  load.is_held_by_other ? &other : thread, NULL, load.waiting * NS_PER_MS);
	}
	if (load.bystander)
		add_thread(profile, &totals,
			   &(struct load){ .waiting = load.bystander,
					   .running = 1000 - load.bystander });
	totals.waits.total = totals.time;
	totals.states[STATE_ASLEEP] = totals.time / 100 * load.asleep;
	totals.time += load.chained * NS_PER_MS;
	for (uint32_t i = 0; i < load.next_locks; i++)
		tally_add(&next.tallies[BY_LOCK], &locks[i], NULL, 1);
	tally_add(&next.tallies[BY_HOLDING_THREAD], profile->budget.rows.items->thread, NULL,
		  load.next_percent);
	tally_add(&next.tallies[BY_HOLDING_THREAD], &other, NULL, 100 - load.next_percent);
	tally_add(&totals.tallies[BY_LOCK], &own, NULL, 1);
	vec_push(&all.list, &totals);
	vec_push(&all.list, &next);
	gain = gain_estimate(&totals, &all, load.is_inferred);
	for (int i = 0; i < NR_TALLIES; i++) {
		tally_free(&totals.tallies[i]);
		tally_free(&next.tallies[i]);
	}
	vec_free(&all.list);
	profile_free(profile);
	return gain;
}

#define assert_gain(factor, wanted, ...)                                        \
	do {                                                                    \
		const struct gain gain = gain_of((struct load){ __VA_ARGS__ }); \
                                                                                \
		assert_float_equal(gain.at_most, (factor), 0.001);              \
		assert_int_equal(gain.limit, wanted);                           \
	} while (0)

#define HALF_WAITING .threads = 4, .waiting = 500

TEST(idle_time_counts_as_work_up_to_a_fifth)
{
	assert_gain(2, LIMIT_OTHER_WORK, HALF_WAITING, .running = 301);
	assert_gain(799.0 / 299, LIMIT_DEMAND, HALF_WAITING, .running = 299);
	assert_gain(801.0 / 301, LIMIT_OTHER_WORK, HALF_WAITING, .running = 301,
		    .is_inferred = true);
}

TEST(timed_sleeps_count_as_work_but_for_no_more_than_the_idle_time)
{
	assert_gain(700.0 / 200, LIMIT_DEMAND, HALF_WAITING, .running = 100, .timed_sleep = 100);
	assert_gain(2, LIMIT_OTHER_WORK, HALF_WAITING, .running = 100, .timed_sleep = 900);
}

TEST(so_do_the_waiters_own_sleeps_with_the_lock_held)
{
	/* The lock is held all the time, so each thread holds it for 250 ms. */
	assert_gain(700.0 / 200, LIMIT_DEMAND, HALF_WAITING, .running = 100, .asleep = 40);
	assert_gain(600.0 / 100, LIMIT_DEMAND, HALF_WAITING, .running = 100, .asleep = 40,
		    .is_held_by_other = true);
	assert_gain(2, LIMIT_OTHER_WORK, HALF_WAITING, .running = 350, .asleep = 49);
	assert_gain(2, LIMIT_HOLDER_SLEEP, HALF_WAITING, .running = 350, .asleep = 51);
}

TEST(no_more_is_saved_than_the_lock_had_a_queue_if_its_holds_tell_that)
{
	const double by_threads = 700.0 / 200, by_queue = 1 / (1 - 0.6);

	assert_gain(by_queue, LIMIT_DEMAND, HALF_WAITING, .running = 200, .queued = 600,
		    .holds = 6000);
	assert_gain(by_threads, LIMIT_DEMAND, HALF_WAITING, .running = 200, .queued = 600,
		    .holds = 6001);
	assert_gain(by_threads, LIMIT_DEMAND, HALF_WAITING, .running = 200, .queued = 600,
		    .holds = 6000, .holds_are_sampled = true);
	/* Holders are known for 80% of the time, and stand for the rest. */
	assert_gain(by_queue, LIMIT_DEMAND, HALF_WAITING, .running = 200, .queued = 480, .holds = 1,
		    .chained = 500);
	assert_gain(by_threads, LIMIT_DEMAND, HALF_WAITING, .running = 200, .queued = 480,
		    .holds = 1, .chained = 501);
	/* There was a queue for at least as long as one thread waited. */
	assert_gain(2, LIMIT_DEMAND, HALF_WAITING, .running = 200, .queued = 100, .holds = 1);
}

TEST(each_sleep_wastes_3_us_up_to_half_of_the_running_time)
{
	assert_gain(2, LIMIT_OTHER_WORK, HALF_WAITING, .running = 500, .waits = 100000);
	assert_gain(4 / (2 - 0.3), LIMIT_OTHER_WORK, HALF_WAITING, .running = 500, .waits = 100000,
		    .type = WAIT_USER_MUTEX);
	assert_gain(4, LIMIT_OTHER_WORK, HALF_WAITING, .running = 500, .waits = 1000000,
		    .type = WAIT_USER_MUTEX);
	assert_gain(2 / (2 - 0.3), LIMIT_CPU, HALF_WAITING, .running = 500, .waits = 100000,
		    .type = WAIT_USER_MUTEX, .cpus = 2, .busy_cpu_time = 2000);
}

#define CROWDED .threads = 4, .waiting = 875, .running = 125, .cpus = 2

TEST(the_cpus_of_spinning_and_of_tracing_are_within_reach)
{
	/* Others use one CPU, so four threads get four fifths of the two. They now use half of one. */
	assert_gain(1.6 / 0.5, LIMIT_CPU, CROWDED, .busy_cpu_time = 1500);
	assert_gain(1.6 / 0.5, LIMIT_CPU, CROWDED, .busy_cpu_time = 2000, .spin = 300,
		    .own_time = 200);
	assert_gain(1.6 / 0.5, LIMIT_CPU, .threads = 4, .waiting = 750, .sampled = 125,
		    .running = 125, .cpus = 2, .busy_cpu_time = 2000);
}

TEST(only_a_small_gain_of_mostly_idle_threads_is_one_of_latency)
{
	assert_gain(0, LIMIT_DEMAND, .threads = 1, .waiting = 99, .running = 400);
	assert_gain(0, LIMIT_DEMAND, .threads = 1, .waiting = 199, .running = 100);
	assert_gain(1 / (1 - 0.201), LIMIT_DEMAND, .threads = 1, .waiting = 201, .running = 100);
	assert_gain(1 / (1 - 0.099), LIMIT_DEMAND, .threads = 1, .waiting = 99, .running = 402);
}

TEST(a_thread_that_has_hardly_waited_is_left_out)
{
	assert_gain(2, LIMIT_OTHER_WORK, HALF_WAITING, .running = 500, .bystander = 40);
	assert_gain(5000.0 / (5000 - 2041), LIMIT_OTHER_WORK, HALF_WAITING, .running = 500,
		    .bystander = 41);
}

TEST(threads_that_start_late_are_judged_over_their_own_life_and_brief_ones_over_the_trace)
{
	assert_gain(250.0 / 50, LIMIT_OTHER_WORK, .threads = 1, .waiting = 200, .running = 50,
		    .life = 250);
	assert_gain(1 / (1 - 0.5), LIMIT_OTHER_WORK, .threads = 4, .waiting = 120, .running = 120,
		    .life = 240);
	assert_gain(1, LIMIT_CPU, .threads = 4, .waiting = 375, .running = 125, .life = 500,
		    .cpus = 1, .busy_cpu_time = 500);
	assert_gain(1 / 0.8, LIMIT_CPU, .threads = 8, .waiting = 100, .running = 100, .life = 200,
		    .cpus = 1, .busy_cpu_time = 800);
}

TEST(a_lock_that_is_mostly_waited_for_through_a_chain_has_none)
{
	assert_gain(2, LIMIT_OTHER_WORK, HALF_WAITING, .running = 500, .chained = 2000);
	assert_gain(0, LIMIT_UNKNOWN, HALF_WAITING, .running = 500, .chained = 2001);
}

TEST(it_has_the_mean_and_the_longest_wait)
{
	const struct gain gain =
		gain_of((struct load){ HALF_WAITING, .running = 500, .waits = 8, .chained = 100 });

	assert_int_equal(gain.mean_wait, 250 * NS_PER_MS);
	assert_int_equal(gain.longest_wait, 77);
}

TEST(its_sampled_spinning_is_saved_too_but_not_the_waiting_for_other_locks)
{
	assert_gain(1000.0 / 400, LIMIT_OTHER_WORK, HALF_WAITING, .sampled = 100, .running = 400);
	assert_gain(2, LIMIT_OTHER_WORK, HALF_WAITING, .other_locks = 100, .running = 400);
}

TEST(the_cost_of_sleeps_is_saved_beside_the_queue_up_to_a_tenth)
{
	assert_gain(1 / (1 - 0.5 - 0.03), LIMIT_DEMAND, HALF_WAITING, .running = 200, .queued = 500,
		    .holds = 1, .waits = 10000, .type = WAIT_USER_MUTEX);
	assert_gain(1 / (1 - 0.5 - 0.1), LIMIT_DEMAND, HALF_WAITING, .running = 200, .queued = 500,
		    .holds = 1, .waits = 100000, .type = WAIT_USER_MUTEX);
}

#define TENFOLD .threads = 4, .waiting = 900, .running = 100

TEST(only_a_single_next_lock_is_a_limit_and_only_while_the_waiters_hold_it)
{
	assert_gain(1 / 0.4, LIMIT_LOCK, TENFOLD, .next_locks = 1, .next_percent = 50);
	assert_gain(10, LIMIT_OTHER_WORK, TENFOLD, .next_locks = 1, .next_percent = 0);
	assert_gain(10, LIMIT_OTHER_WORK, TENFOLD, .next_locks = 2, .next_percent = 50);
}

TEST(a_load_is_not_light_if_it_uses_half_of_its_cpus)
{
	assert_gain(0, LIMIT_DEMAND, .threads = 4, .waiting = 10, .running = 249, .cpus = 2,
		    .busy_cpu_time = 996);
	assert_gain(261.0 / 251, LIMIT_DEMAND, .threads = 4, .waiting = 10, .running = 251,
		    .cpus = 2, .busy_cpu_time = 1004);
}

/* clang-format off */
#define CPUS(nr) { .cpus = (nr) }
/* clang-format on */

/* The four threads now use 0.4 CPUs. */
#define assert_cpus(nr, ...)                        \
	assert_gain((nr) / 0.4, LIMIT_CPU, TENFOLD, \
		    .limits = (const struct cpu_limit[4]){ __VA_ARGS__ })

TEST(threads_of_one_program_and_cgroup_share_the_largest_of_their_cpu_limits)
{
	static const struct cgroup other;

	assert_cpus(3, CPUS(1), CPUS(3), CPUS(2), CPUS(1));
	assert_cpus(3, CPUS(1), CPUS(2), CPUS(3), CPUS(3));
	assert_cpus(2 + 1, CPUS(1), CPUS(2), { .cpus = 1, .cgroup = &other },
		    { .cpus = 1, .cgroup = &other });
	assert_cpus(2 + 1, CPUS(1), CPUS(2), { .cpus = 1, .program = "other" },
		    { .cpus = 1, .program = "other" });
}

TEST(threads_are_confined_if_their_limit_is_below_the_cpus_within_reach)
{
	static const struct cpu_limit two[] = { CPUS(2), CPUS(2), CPUS(2), CPUS(2) };

	assert_true(gain_of((struct load){ TENFOLD, .limits = two, .cpus = 3 }).is_confined);
	assert_false(gain_of((struct load){ TENFOLD, .limits = two, .cpus = 2 }).is_confined);
	/* Others use two of three CPUs, so the fair share of four threads is two. */
	assert_false(
		gain_of((struct load){ TENFOLD, .limits = two, .cpus = 3, .busy_cpu_time = 2400 })
			.is_confined);
}

TEST(the_next_lock_is_named_only_if_it_is_the_limit)
{
	assert_string_equal(
		gain_of((struct load){ TENFOLD, .next_locks = 1, .next_percent = 50 }).next->name,
		"next");
	assert_null(gain_of((struct load){ TENFOLD, .next_locks = 1, .next_percent = 10 }).next);
}

TEST(each_limit_has_its_name)
{
	assert_null(gain_limit_name(LIMIT_UNKNOWN));
	assert_string_equal(gain_limit_name(LIMIT_CPU), "cpu");
	assert_string_equal(gain_limit_name(LIMIT_LOCK), "lock");
	assert_string_equal(gain_limit_name(LIMIT_DEMAND), "demand");
	assert_string_equal(gain_limit_name(LIMIT_OTHER_WORK), "other-work");
	assert_string_equal(gain_limit_name(LIMIT_HOLDER_SLEEP), "holder-sleep");
}

TEST(a_queue_is_no_limit_from_four_fifths_of_the_time_on)
{
	assert_gain(1 / (1 - 0.799), LIMIT_DEMAND, HALF_WAITING, .running = 50, .queued = 799,
		    .holds = 1);
	assert_gain(550.0 / 50, LIMIT_DEMAND, HALF_WAITING, .running = 50, .queued = 801,
		    .holds = 1);
}

TEST(a_load_is_not_light_if_it_uses_half_of_its_cpu_limit)
{
	assert_gain(261.0 / 251, LIMIT_DEMAND, .threads = 4, .waiting = 10, .running = 251,
		    .limits = (const struct cpu_limit[]){ CPUS(2), CPUS(2), CPUS(2), CPUS(2) });
}

RUN_TESTS(T(idle_time_counts_as_work_up_to_a_fifth),
	  T(timed_sleeps_count_as_work_but_for_no_more_than_the_idle_time),
	  T(so_do_the_waiters_own_sleeps_with_the_lock_held),
	  T(no_more_is_saved_than_the_lock_had_a_queue_if_its_holds_tell_that),
	  T(each_sleep_wastes_3_us_up_to_half_of_the_running_time),
	  T(the_cpus_of_spinning_and_of_tracing_are_within_reach),
	  T(only_a_small_gain_of_mostly_idle_threads_is_one_of_latency),
	  T(a_thread_that_has_hardly_waited_is_left_out),
	  T(threads_that_start_late_are_judged_over_their_own_life_and_brief_ones_over_the_trace),
	  T(a_lock_that_is_mostly_waited_for_through_a_chain_has_none),
	  T(it_has_the_mean_and_the_longest_wait),
	  T(its_sampled_spinning_is_saved_too_but_not_the_waiting_for_other_locks),
	  T(the_cost_of_sleeps_is_saved_beside_the_queue_up_to_a_tenth),
	  T(only_a_single_next_lock_is_a_limit_and_only_while_the_waiters_hold_it),
	  T(a_load_is_not_light_if_it_uses_half_of_its_cpus),
	  T(threads_of_one_program_and_cgroup_share_the_largest_of_their_cpu_limits),
	  T(threads_are_confined_if_their_limit_is_below_the_cpus_within_reach),
	  T(the_next_lock_is_named_only_if_it_is_the_limit), T(each_limit_has_its_name),
	  T(a_queue_is_no_limit_from_four_fifths_of_the_time_on),
	  T(a_load_is_not_light_if_it_uses_half_of_its_cpu_limit))
