// SPDX-License-Identifier: BSD-2-Clause
/* Sequences of holder events whose right blame can be read off their times. */
#include <string.h>

#include "blame/totals.h"
#include "unit.h"

#define LOCK   0xffff000000001000
#define OTHER  0xffff000000002000
#define MS     1000000ULL
#define PERIOD (1ULL << SAMPLE_PERIOD_SHIFT)

#define NR_LOCKERS 2048

struct scenario {
	struct profile *profile;
	struct blame_totals *totals;
	struct blame *blame;
	uint64_t starts[NR_LOCKERS];
	struct stats waits[NR_LOCKERS]; /* each locker is its own row */
	struct result *result;
};

static const struct stack *stack_named(void *profile, uint32_t id, enum site_kind kind)
{
	return id == 1 ? STACK(profile, "reclaim") : STACK(profile, "io");
}

static const struct lock *lock_named(void *profile, uint64_t address, uint8_t type)
{
	return profile_lock(profile, &(struct lock){ .address = address });
}

static struct subject row_named(void *profile, uint32_t id)
{
	return (struct subject){
		.thread = task_of_name(profile, &(struct task_name){ .id = id, .pid = (int)id })
	};
}

static void feed(struct scenario *scenario, struct holder_event *event)
{
	event->lock = event->lock ?: LOCK;
	if (event->kind == HOLDER_WAIT_BEGIN)
		scenario->starts[event->locker] = event->time;
	if (event->kind == HOLDER_WAIT_END) {
		event->start = event->start ?: scenario->starts[event->locker];
		event->row = event->locker;
		stats_add_wait(&scenario->waits[event->locker],
			       &(struct span){ .total = event->time - event->start });
	}
	blame_follow(scenario->blame, event);
}

#define AT_NS(ns, who, what, ...) \
	feed(&scenario,           \
	     &(struct holder_event){ .kind = (what), .locker = (who), .time = (ns), __VA_ARGS__ })
#define AT(ms, who, what, ...)                  \
	feed(&scenario, &(struct holder_event){ \
				.kind = (what), .locker = (who), .time = (ms)*MS, __VA_ARGS__ })
#define MUTEX .type = WAIT_MUTEX

static struct scenario scenario_with_seed(uint64_t tick_seed)
{
	struct scenario scenario = { .profile = profile_new(KEY_BIT(KEY_HOLDER) |
							    KEY_BIT(KEY_THREAD)) };

	scenario.totals = blame_totals_new(scenario.profile,
					   &(struct blame_names){ .context = scenario.profile,
								  .task = task_of_name,
								  .cgroup = no_cgroup,
								  .stack = stack_named,
								  .lock = lock_named,
								  .row = row_named },
					   0);
	scenario.blame = blame_new(blame_totals_add, scenario.totals, tick_seed);
	for (uint32_t id = 1; id < ARRAY_SIZE(scenario.starts); id++)
		for (int kind = HOLDER_THREAD_NAME; kind <= HOLDER_PROCESS_NAME; kind++)
			blame_follow(
				scenario.blame,
				&(struct holder_event){ .kind = kind,
							.locker = id,
							.name = { .id = id, .pid = (int)id } });
	return scenario;
}

static struct scenario scenario_new(void)
{
	return scenario_with_seed(0);
}

/* Checks that the blame adds up. */
static void add_up(struct scenario *scenario)
{
	struct query query = {};
	uint64_t total = 0;

	for (uint32_t id = 0; id < ARRAY_SIZE(scenario->waits); id++) {
		blame_totals_close_row(scenario->totals, id, &(struct subject){},
				       &scenario->waits[id], false);
		total += scenario->waits[id].total;
		stats_free(&scenario->waits[id]);
	}
	blame_totals_finish(scenario->totals);
	key_list_add(&query.by, KEY_HOLDER);
	scenario->result = query_run(&query, scenario->profile);
	assert_int_equal(scenario->result->own_time, total);
}

/* 0 for [unknown]. */
static const struct stats *blame_on(const struct scenario *scenario, int pid)
{
	static const struct stats none;

	vec_for_each(row, &scenario->result->rows)
		if (pid == (row->subject.holder ? row->subject.holder->thread->pid : 0))
			return &row->stats;
	return &none;
}

static void scenario_free(struct scenario *scenario)
{
	result_free(scenario->result);
	blame_free(scenario->blame);
	blame_totals_free(scenario->totals);
	profile_free(scenario->profile);
}

TEST(each_holder_is_charged_for_its_own_hold_once_for_each_waiter)
{
	struct scenario scenario = scenario_new();

	for (int waiter = 2; waiter <= 6; waiter++)
		AT(0, waiter, HOLDER_WAIT_BEGIN, MUTEX, .other = 1);
	AT(1000, 1, HOLDER_RELEASE);
	for (int waiter = 2; waiter <= 6; waiter++) {
		AT(1000 + 3 * (waiter - 2) + 1, waiter, HOLDER_WAIT_END, MUTEX);
		AT(1000 + 3 * (waiter - 1), waiter, HOLDER_RELEASE);
	}
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 1)->total, 5000 * MS);
	assert_int_equal(blame_on(&scenario, 1)->observed, 5000 * MS);
	assert_int_equal(blame_on(&scenario, 2)->total, 4 * (2 * MS));
	assert_int_equal(blame_on(&scenario, 5)->total, 2 * MS);
	assert_int_equal(reasons_time(&blame_on(&scenario, 0)->reasons, STATE_HANDOVER), 15 * MS);
	scenario_free(&scenario);
}

TEST(a_release_that_comes_after_the_next_holders_end_gives_only_its_site)
{
	struct scenario scenario = scenario_new();
	uint64_t with_site = 0;

	AT(0, 2, HOLDER_WAIT_BEGIN, MUTEX, .other = 1);
	AT(0, 3, HOLDER_WAIT_BEGIN, MUTEX, .other = 1);
	AT(10, 2, HOLDER_WAIT_END, MUTEX);
	AT(10, 1, HOLDER_RELEASE, .stack = 1);
	AT(11, 1, HOLDER_RELEASE);
	AT(50, 3, HOLDER_WAIT_END, MUTEX);
	add_up(&scenario);
	vec_for_each(row, &scenario.profile->blame)
		with_site += subject_site(&row->subject) ? row->stats.total : 0;
	assert_int_equal(with_site, 10 * MS);
	assert_int_equal(blame_on(&scenario, 1)->total, 20 * MS);
	assert_int_equal(blame_on(&scenario, 2)->total, 40 * MS);
	assert_int_equal(blame_on(&scenario, 2)->observed, 0);
	scenario_free(&scenario);
}

TEST(a_wake_up_long_after_its_traced_release_is_no_second_hold)
{
	struct scenario scenario = scenario_new();

	AT(0, 2, HOLDER_WAIT_BEGIN, MUTEX, .other = 1);
	AT(80, 1, HOLDER_RELEASE);
	AT(82, 1, HOLDER_WAKEUP, .other = 2);
	AT(83, 2, HOLDER_WAIT_END, MUTEX);
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 1)->holds.count, 1);
	assert_int_equal(blame_on(&scenario, 1)->total, 80 * MS);
	assert_int_equal(reasons_time(&blame_on(&scenario, 0)->reasons, STATE_HANDOVER), 3 * MS);
	scenario_free(&scenario);
}

TEST(time_in_which_the_lock_changed_hands_unseen_is_charged_to_nobody)
{
	struct scenario scenario = scenario_new();

	AT(0, 2, HOLDER_WAIT_BEGIN, MUTEX, .other = 1);
	AT(10, 2, HOLDER_WAIT_PHASE, MUTEX, .other = 1);
	AT(30, 2, HOLDER_WAIT_PHASE, MUTEX, .other = 3);
	AT(70, 2, HOLDER_WAIT_END, MUTEX);
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 1)->total, 10 * MS);
	assert_int_equal(blame_on(&scenario, 0)->total, 20 * MS);
	assert_int_equal(blame_on(&scenario, 3)->total, 40 * MS);
	scenario_free(&scenario);
}

TEST(a_spinlocks_last_user_is_not_blamed_for_a_long_hold)
{
	struct scenario scenario = scenario_new();

	AT(1, 1, HOLDER_WAIT_BEGIN, .type = WAIT_SPINLOCK);
	AT(1, 1, HOLDER_WAIT_END, .type = WAIT_SPINLOCK);
	AT(2, 2, HOLDER_WAIT_BEGIN, .type = WAIT_SPINLOCK);
	AT(7, 2, HOLDER_WAIT_END, .type = WAIT_SPINLOCK);
	/* For a short one it is, or blaming nobody for anything would pass. */
	feed(&scenario, &(struct holder_event){ .kind = HOLDER_WAIT_BEGIN,
						.locker = 3,
						.time = 7 * MS + 100,
						.type = WAIT_SPINLOCK });
	feed(&scenario, &(struct holder_event){ .kind = HOLDER_WAIT_END,
						.locker = 3,
						.time = 7 * MS + 400,
						.type = WAIT_SPINLOCK });
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 2)->total, 300);
	assert_int_equal(blame_on(&scenario, 0)->total, 5 * MS);
	scenario_free(&scenario);
}

TEST(a_reader_that_shows_itself_late_gets_its_states_and_its_stack)
{
	struct scenario scenario = scenario_new();
	const struct reasons *reasons;

	AT(0, 2, HOLDER_WAIT_BEGIN, .type = WAIT_RWSEM_WRITE);
	AT(60, 1, HOLDER_STATE, .state = STATE_RUNNABLE, .was = STATE_ASLEEP);
	AT(90, 1, HOLDER_STATE, .state = STATE_RUNNING, .was = STATE_RUNNABLE, .stack = 1);
	AT(100, 1, HOLDER_RELEASE);
	AT(100, 2, HOLDER_WAIT_END, .type = WAIT_RWSEM_WRITE);
	add_up(&scenario);
	reasons = &blame_on(&scenario, 1)->reasons;
	assert_int_equal(reasons_time(reasons, STATE_ASLEEP), 60 * MS);
	assert_int_equal(reasons_time(reasons, STATE_RUNNABLE), 30 * MS);
	assert_int_equal(reasons_time(reasons, STATE_RUNNING), 10 * MS);
	assert_string_equal(stack_caller(reasons->items[0].stack)->function, "reclaim");
	scenario_free(&scenario);
}

TEST(a_deadlock_shows_as_a_chain_that_comes_back)
{
	struct scenario scenario = scenario_new();
	const struct link *chain;

	AT(0, 1, HOLDER_WAIT_BEGIN, MUTEX, .other = 2, .state = STATE_ASLEEP);
	AT(0, 2, HOLDER_WAIT_BEGIN, MUTEX, .other = 1, .state = STATE_ASLEEP, .lock = OTHER);
	blame_link_open_waits(scenario.blame, 100 * MS);
	AT(100, 1, HOLDER_WAIT_END, MUTEX, .flags = END_FAILED);
	AT(100, 2, HOLDER_WAIT_END, MUTEX, .flags = END_FAILED, .lock = OTHER);
	add_up(&scenario);
	chain = blame_on(&scenario, 2)->reasons.items[0].chain;
	assert_int_equal(chain->lock->address, OTHER);
	assert_int_equal(chain->holder->thread->pid, 1);
	assert_int_equal(chain->next->holder->thread->pid, 2);
	assert_null(chain->next->next);
	scenario_free(&scenario);
}

static void name_locker(struct blame *blame, uint32_t id, int pid, uint64_t time)
{
	for (int kind = HOLDER_THREAD_NAME; kind <= HOLDER_PROCESS_NAME; kind++)
		blame_follow(blame, &(struct holder_event){
					    .kind = kind,
					    .locker = id,
					    .time = time,
					    .name = { .id = pid, .pid = pid, .birth = time } });
}

TEST(a_hang_keeps_its_holder_and_chain_while_other_tasks_come_and_go)
{
	struct scenario scenario = scenario_new();
	int nr_sweeps = 0;

	AT(0, 1, HOLDER_WAIT_BEGIN, MUTEX, .other = 2, .state = STATE_ASLEEP);
	AT(0, 2, HOLDER_WAIT_BEGIN, MUTEX, .other = 3, .state = STATE_ASLEEP, .lock = OTHER);
	blame_link_open_waits(scenario.blame, MS);
	for (int id = NR_LOCKERS; id < 200000; id++) {
		name_locker(scenario.blame, id, id, id * MS);
		nr_sweeps += blame_sweep(scenario.blame);
	}
	/* If the tasks were not freed, each sweep would be twice as far from the last. */
	assert_in_range(nr_sweeps, 20, 25);
	AT(200000, 1, HOLDER_WAIT_END, MUTEX, .flags = END_FAILED);
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 2)->total, 200000 * MS);
	assert_int_equal(blame_on(&scenario, 2)->reasons.items[0].chain->holder->thread->pid, 3);
	scenario_free(&scenario);
}

TEST(a_task_that_gets_the_id_of_a_dead_holder_is_not_blamed)
{
	struct scenario scenario = scenario_new();

	AT(0, 1, HOLDER_WAIT_BEGIN, MUTEX, .other = 2, .state = STATE_ASLEEP);
	name_locker(scenario.blame, 2, 5000, 50 * MS);
	AT(100, 1, HOLDER_WAIT_END, MUTEX, .flags = END_FAILED);
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 2)->total, 100 * MS);
	scenario_free(&scenario);
}

TEST(a_slow_wait_that_ends_during_a_cut_has_its_holder_in_the_next_interval)
{
	struct scenario scenario = scenario_new();
	const struct blame_names names = { .context = scenario.profile,
					   .task = task_of_name,
					   .cgroup = no_cgroup,
					   .stack = stack_named,
					   .lock = lock_named };
	struct blame_totals *closed = blame_totals_new(scenario.profile, &names, 4),
			    *next = blame_totals_new(scenario.profile, &names, 4);
	struct blame *blame = blame_new(blame_totals_add, closed, 0);

	blame_free(scenario.blame);
	scenario.blame = blame;
	name_locker(blame, 2, 2, 0);
	AT(0, 1, HOLDER_WAIT_BEGIN, MUTEX, .other = 2);
	AT(1001, 1, HOLDER_WAIT_END, MUTEX);
	blame_totals_carry_slowest(next, closed, 1000 * MS);
	scenario.profile->slowest.limit = 4;
	slowest_add(&scenario.profile->slowest, &(struct slow){ .length = 1001 * MS });
	blame_totals_finish(next);
	assert_int_equal(scenario.profile->slowest.items->subject.holder->thread->pid, 2);
	blame_totals_free(closed);
	blame_totals_free(next);
	add_up(&scenario);
	scenario_free(&scenario);
}

TEST(a_starved_waiter_is_split_among_thousands_of_holds)
{
	struct scenario scenario = scenario_new();

	AT(0, 1, HOLDER_WAIT_BEGIN, MUTEX);
	for (uint64_t round = 0; round < 5000; round++) {
		AT(4 * round, 2, HOLDER_WAIT_BEGIN, MUTEX);
		AT(4 * round, 2, HOLDER_WAIT_END, MUTEX);
		AT(4 * round + 3, 3, HOLDER_WAIT_BEGIN, MUTEX);
		AT(4 * round + 3, 3, HOLDER_WAIT_END, MUTEX);
	}
	AT(20000, 1, HOLDER_WAIT_END, MUTEX);
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 2)->total, 15000 * MS);
	assert_int_equal(blame_on(&scenario, 3)->total, 5000 * MS);
	scenario_free(&scenario);
}

TEST(a_hold_counts_once_however_many_wait)
{
	struct scenario scenario = scenario_new();
	const struct holds *holds;

	for (uint64_t round = 0; round < 2; round++) {
		for (int waiter = 2; waiter <= 6; waiter++)
			AT(100 * round + waiter, waiter, HOLDER_WAIT_BEGIN, MUTEX, .other = 1);
		AT(100 * round + 12 + 20 * round, 1, HOLDER_RELEASE);
		for (int waiter = 2; waiter <= 6; waiter++)
			AT(100 * round + 40 + waiter, waiter, HOLDER_WAIT_END, MUTEX);
	}
	add_up(&scenario);
	holds = &blame_on(&scenario, 1)->holds;
	assert_int_equal(holds->count, 2);
	assert_int_equal(holds->total, 40 * MS);
	assert_int_equal(holds->max, 30 * MS);
	assert_int_equal(blame_on(&scenario, 2)->holds.total, 2 * MS);
	/* Nobody waited during the last one's. */
	assert_int_equal(blame_on(&scenario, 6)->holds.count, 0);
	scenario_free(&scenario);
}

#define AGO(ms) ((ms)*MS >> OFF_CPU_SHIFT)

TEST(a_holder_that_shows_itself_only_by_its_release_has_states)
{
	struct scenario scenario = scenario_new();
	const struct reasons *reasons;

	AT(100, 2, HOLDER_WAIT_BEGIN, .type = WAIT_RWSEM_WRITE);
	AT(200, 1, HOLDER_RELEASE, .off_cpu = { AGO(90), AGO(50), AGO(20) });
	AT(200, 2, HOLDER_WAIT_END, .type = WAIT_RWSEM_WRITE);
	add_up(&scenario);
	reasons = &blame_on(&scenario, 1)->reasons;
	assert_int_equal(reasons_time(reasons, STATE_UNKNOWN), 10 * MS);
	assert_int_equal(reasons_time(reasons, STATE_ASLEEP), 40 * MS);
	assert_int_equal(reasons_time(reasons, STATE_RUNNABLE), 30 * MS);
	assert_int_equal(reasons_time(reasons, STATE_RUNNING), 20 * MS);
	scenario_free(&scenario);
}

TEST(a_task_cannot_have_taken_a_lock_while_it_had_no_cpu)
{
	struct scenario scenario = scenario_new();

	AT(100, 2, HOLDER_WAIT_BEGIN, MUTEX, .other = 3);
	AT(110, 3, HOLDER_RELEASE);
	AT(200, 1, HOLDER_RELEASE, .off_cpu = { AGO(150), AGO(150), AGO(20) });
	AT(200, 2, HOLDER_WAIT_END, MUTEX);
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 1)->total, 20 * MS);
	assert_int_equal(blame_on(&scenario, 1)->holds.max, 20 * MS);
	assert_int_equal(reasons_time(&blame_on(&scenario, 0)->reasons, STATE_HANDOVER), 70 * MS);
	scenario_free(&scenario);
}

TEST(readers_behind_a_queued_writer_have_it_in_their_chain)
{
	struct scenario scenario = scenario_new();
	const struct reasons *reasons;

	AT(0, 2, HOLDER_WAIT_BEGIN, .type = WAIT_RWSEM_WRITE, .flags = BEGIN_READ_HELD);
	AT(40, 3, HOLDER_WAIT_BEGIN, .type = WAIT_RWSEM_READ, .flags = BEGIN_READ_HELD);
	AT(100, 1, HOLDER_RELEASE);
	AT(100, 2, HOLDER_WAIT_END, .type = WAIT_RWSEM_WRITE);
	AT(101, 3, HOLDER_WAIT_END, .type = WAIT_RWSEM_READ);
	add_up(&scenario);
	reasons = &blame_on(&scenario, 1)->reasons;
	assert_int_equal(reasons->nr, 2);
	assert_null(reasons->items[0].chain);
	assert_int_equal(reasons->items[1].time, 60 * MS);
	assert_int_equal(reasons->items[1].chain->holder->thread->pid, 2);
	assert_int_equal(reasons->items[1].chain->state, STATE_QUEUED);
	assert_null(blame_on(&scenario, 2)->reasons.items[0].chain);
	scenario_free(&scenario);
}

TEST(thousands_of_waiters_get_an_exact_long_hold_and_a_fair_share_of_short_ones)
{
	struct scenario scenario = scenario_new();
	uint64_t time = 100 * MS, wanted[2] = {}, found[2] = {}, parts = 0;

	for (int waiter = 2; waiter < NR_LOCKERS; waiter++)
		AT(0, waiter, HOLDER_WAIT_BEGIN, MUTEX, .other = 1);
	for (int waiter = 2; waiter < NR_LOCKERS; waiter++) {
		uint64_t length = waiter % 2 ? 30000 : 10000;

		AT_NS(time, waiter, HOLDER_WAIT_END, MUTEX);
		wanted[waiter % 2] += length * (NR_LOCKERS - 1 - waiter);
		time += length;
	}
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 1)->total, 100 * MS * (NR_LOCKERS - 2));
	assert_int_equal(blame_on(&scenario, 1)->estimated, 0);
	for (int waiter = 2; waiter < NR_LOCKERS; waiter++) {
		found[waiter % 2] += blame_on(&scenario, waiter)->total;
		parts += blame_on(&scenario, waiter)->count;
	}
	for (int odd = 0; odd < 2; odd++)
		assert_in_range(found[odd], wanted[odd] * 97 / 100, wanted[odd] * 103 / 100);
	assert_true(blame_on(&scenario, 3)->estimated > 0);
	/* An exact split has a thousand parts a wait. */
	assert_in_range(parts, 1, 64 * NR_LOCKERS);
	scenario_free(&scenario);
}

static void sample(struct scenario *scenario, uint64_t tick, uint64_t until, uint32_t holder)
{
	feed(scenario, &(struct holder_event){ .kind = HOLDER_SAMPLE,
					       .locker = holder,
					       .time = until,
					       .start = tick * PERIOD,
					       MUTEX,
					       .evidence = EVIDENCE_OBSERVED,
					       .period_shift = SAMPLE_PERIOD_SHIFT });
}

#define SAMPLED .flags = EVENT_WHILE_SAMPLED, .period_shift = SAMPLE_PERIOD_SHIFT

TEST(waits_without_events_are_charged_like_those_that_span_a_tick)
{
	struct scenario scenario = scenario_new();

	for (uint64_t tick = 1; tick <= 400; tick++) {
		sample(&scenario, tick, tick * PERIOD + 100, tick % 4 ? 1 : 2);
		AT_NS(tick * PERIOD + 200, 3, HOLDER_WAIT_END, MUTEX, SAMPLED,
		      .start = tick * PERIOD - 800);
		for (int i = 0; i < 59; i++)
			stats_add_wait(&scenario.waits[3], &(struct span){ .total = 1000 });
	}
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 1)->total, 18 * MS);
	assert_int_equal(blame_on(&scenario, 1)->estimated, 18 * MS);
	assert_int_equal(reasons_time(&blame_on(&scenario, 2)->reasons, STATE_UNKNOWN), 6 * MS);
	scenario_free(&scenario);
}

TEST(a_long_hold_of_a_sampled_lock_is_measured)
{
	struct scenario scenario = scenario_new();

	sample(&scenario, 1, PERIOD + 100, 2);
	AT_NS(PERIOD + 500, 3, HOLDER_WAIT_BEGIN, MUTEX, SAMPLED);
	sample(&scenario, 2, 101 * PERIOD + 100, 1);
	AT_NS(101 * PERIOD + 500, 3, HOLDER_WAIT_END, MUTEX, SAMPLED);
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 1)->total, 100 * PERIOD);
	assert_int_equal(blame_on(&scenario, 1)->estimated, PERIOD);
	assert_int_equal(blame_on(&scenario, 1)->holds.count, 1);
	assert_int_equal(blame_on(&scenario, 1)->holds.max, 99 * PERIOD + 100);
	scenario_free(&scenario);
}

TEST(a_sampled_holder_is_charged_for_its_state_at_the_ticks)
{
	struct scenario scenario = scenario_new();

	sample(&scenario, 1, PERIOD + 100, 2);
	AT_NS(PERIOD + 500, 3, HOLDER_WAIT_BEGIN, MUTEX, SAMPLED);
	/* It has slept at two ticks, and then runs for a moment to release the lock. */
	AT_NS(3 * PERIOD + 100, 1, HOLDER_STATE, .flags = EVENT_WHILE_SAMPLED,
	      .state = STATE_RUNNING, .was = STATE_ASLEEP);
	sample(&scenario, 2, 3 * PERIOD + 200, 1);
	AT_NS(3 * PERIOD + 500, 3, HOLDER_WAIT_END, MUTEX, SAMPLED);
	add_up(&scenario);
	assert_int_equal(reasons_time(&blame_on(&scenario, 1)->reasons, STATE_ASLEEP), 2 * PERIOD);
	scenario_free(&scenario);
}

#define USER_MUTEX .type = WAIT_USER_MUTEX

TEST(a_user_lock_is_one_hold_only_while_a_waiter_has_marked_it)
{
	struct scenario scenario = scenario_new();

	AT(0, 2, HOLDER_WAIT_BEGIN, USER_MUTEX);
	AT(1, 1, HOLDER_WAKEUP, .other = 2);
	/* Thread 2 has no CPU, and thread 1 goes on taking the lock unseen. */
	AT(50, 3, HOLDER_WAIT_BEGIN, USER_MUTEX);
	AT(52, 1, HOLDER_WAKEUP, .other = 3);
	/* Nobody is asleep, so its release is not seen. */
	AT(60, 2, HOLDER_WAIT_END, USER_MUTEX);
	AT(90, 3, HOLDER_WAIT_END, USER_MUTEX);
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 1)->holds.total, 3 * MS);
	assert_int_equal(blame_on(&scenario, 2)->holds.count, 0);
	scenario_free(&scenario);
}

TEST(a_hold_keeps_the_name_that_its_holder_had)
{
	struct scenario scenario = scenario_new();

	AT(0, 2, HOLDER_WAIT_BEGIN, MUTEX, .other = 1);
	AT(10, 1, HOLDER_RELEASE);
	for (int kind = HOLDER_THREAD_NAME; kind <= HOLDER_PROCESS_NAME; kind++)
		blame_follow(
			scenario.blame,
			&(struct holder_event){ .kind = kind,
						.locker = 1,
						.time = 11 * MS,
						.name = { .id = 1, .pid = 1, .comm = "later" } });
	AT(12, 2, HOLDER_WAIT_END, MUTEX);
	add_up(&scenario);
	assert_int_equal(scenario.result->rows.items->stats.total, 10 * MS);
	assert_string_equal(scenario.result->rows.items->subject.holder->named->comm, "");
	scenario_free(&scenario);
}

TEST(a_long_spinlock_hold_is_charged_to_the_only_task_that_stays_pinned)
{
	struct scenario scenario = scenario_new();

	for (uint64_t round = 0, at = 100; round < 4; round++, at += 100) {
		AT(at, 3, HOLDER_WAIT_BEGIN, .type = WAIT_SPINLOCK);
		AT(at + 15, 1, HOLDER_PINNED, .start = (at - 5) * MS, .last_sample = (at + 5) * MS);
		/* A second suspect; the first one is unpinned too soon; another is pinned too late. */
		if (round == 1)
			AT(at + 16, 2, HOLDER_PINNED, .start = (at - 4) * MS,
			   .last_sample = (at + 6) * MS);
		if (round == 2)
			AT(at + 25, 1, HOLDER_UNPINNED);
		if (round == 3)
			AT(at + 26, 2, HOLDER_PINNED, .start = (at + 6) * MS,
			   .last_sample = (at + 16) * MS);
		AT(at + 30, 3, HOLDER_WAIT_END, .type = WAIT_SPINLOCK);
	}
	AT(600, 3, HOLDER_WAIT_BEGIN, .type = WAIT_SPINLOCK);
	for (uint64_t at = 615; at <= 645; at += 10)
		AT(at, 4, HOLDER_PINNED, .start = 595 * MS, .last_sample = (at - 10) * MS);
	AT(655, 4, HOLDER_UNPINNED);
	AT(660, 3, HOLDER_WAIT_END, .type = WAIT_SPINLOCK);
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 1)->total, 60 * MS);
	assert_int_equal(blame_on(&scenario, 1)->observed, 0);
	assert_int_equal(blame_on(&scenario, 4)->total, 45 * MS);
	assert_int_equal(blame_on(&scenario, 0)->total, 75 * MS);
	scenario_free(&scenario);
}

static struct scenario follow_random_events(size_t max_pairs)
{
	static const uint8_t types[] = { WAIT_MUTEX, WAIT_SPINLOCK, WAIT_RWSEM_READ,
					 WAIT_RWSEM_WRITE, WAIT_SEMAPHORE };
	struct scenario scenario = scenario_new();
	uint64_t seed = 1, time = MS;

	blame_totals_limit_pairs(scenario.totals, max_pairs);
	for (int i = 0; i < 300000; i++) {
		struct holder_event event = { .time = time += next_random(&seed) % 100000 };

		event.kind = HOLDER_WAIT_BEGIN +
			     next_random(&seed) % (HOLDER_SAMPLE + 1 - HOLDER_WAIT_BEGIN);
		event.locker = 1 + next_random(&seed) % 8;
		event.other = next_random(&seed) % 9;
		event.lock = next_random(&seed) % 2 ? LOCK : OTHER;
		event.type = types[next_random(&seed) % ARRAY_SIZE(types)];
		event.flags = next_random(&seed) % 4 &
			      (event.kind == HOLDER_WAIT_END ? END_FAILED : END_NESTED);
		event.state = next_random(&seed) % STATE_HANDOVER;
		event.was = next_random(&seed) % STATE_HANDOVER;
		event.stack = next_random(&seed) % 3;
		if (event.kind == HOLDER_WAIT_BEGIN || event.kind == HOLDER_WAIT_END)
			event.period_shift = next_random(&seed) % 4 ? 0 : SAMPLE_PERIOD_SHIFT;
		if (event.kind == HOLDER_SAMPLE) {
			event.period_shift = SAMPLE_PERIOD_SHIFT;
			event.start = (time - next_random(&seed) % 100000) / PERIOD * PERIOD;
			event.flags = next_random(&seed) % 16;
			event.evidence = next_random(&seed) % (EVIDENCE_OBSERVED + 1);
		} else if (!(next_random(&seed) % 4)) {
			event.flags |= EVENT_WHILE_SAMPLED |
				       (event.kind == HOLDER_WAIT_BEGIN ? BEGIN_READ_HELD : 0);
		}
		if (event.kind >= HOLDER_RELEASE)
			event.off_cpu = (struct off_cpu){ 9000, 4000, next_random(&seed) % 4000 };
		feed(&scenario, &event);
		if (!(next_random(&seed) % 50000))
			blame_forget(scenario.blame);
	}
	add_up(&scenario);
	return scenario;
}

#define LATE_BEGIN \
	.type = WAIT_USER_LOCK, .flags = EVENT_IS_LATE | BEGIN_FIRST_WAITER | BEGIN_OWN_WORD
#define LATE_END .type = WAIT_USER_LOCK, .flags = EVENT_IS_LATE

/* 1 hands the lock to 2, and 2 to 3. Each waiter's events come only as its wait ends. */
TEST(a_queue_on_per_thread_futexes_is_split_from_late_events)
{
	struct scenario scenario = scenario_new();

	AT(11, 9, HOLDER_STATE, .state = STATE_RUNNING);
	AT(1, 2, HOLDER_WAIT_BEGIN, LATE_BEGIN);
	AT(10, 1, HOLDER_WAKEUP, .other = 2, .flags = EVENT_IS_LATE);
	AT(11, 2, HOLDER_WAIT_END, LATE_END);
	AT(2, 3, HOLDER_WAIT_BEGIN, LATE_BEGIN, .lock = OTHER);
	AT(14, 2, HOLDER_WAKEUP, .other = 3, .flags = EVENT_IS_LATE, .lock = OTHER);
	AT(15, 3, HOLDER_WAIT_END, LATE_END, .lock = OTHER);
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 1)->total, (9 + 8) * MS);
	assert_int_equal(blame_on(&scenario, 1)->estimated, 0);
	assert_int_equal(blame_on(&scenario, 2)->total, 3 * MS);
	scenario_free(&scenario);
}

/* The holder changes its state more often than the ticks come, while those move to a new offset. */
TEST(the_states_of_a_sampled_hold_add_up_across_a_window)
{
	const uint64_t start = (1ULL << QUOTA_WINDOW_SHIFT) - 2 * MS, end = start + 4 * MS;

	for (uint64_t seed = HASH_MULTIPLIER, nr = 0; nr < 20; nr++, seed += HASH_MULTIPLIER) {
		uint64_t due = next_tick(start, MAX_PERIOD_SHIFT, seed);
		struct scenario scenario = scenario_with_seed(seed);

		AT_NS(start, 2, HOLDER_WAIT_BEGIN, MUTEX, .flags = EVENT_WHILE_SAMPLED,
		      .period_shift = MAX_PERIOD_SHIFT);
		for (uint64_t time = due, i = 0; time < end; time += MS / 10, i++)
			AT_NS(time, 1, HOLDER_STATE, .flags = EVENT_WHILE_SAMPLED,
			      .state = i % 2 ? STATE_RUNNING : STATE_ASLEEP,
			      .was = i % 2 ? STATE_ASLEEP : STATE_RUNNING);
		AT_NS(end, 1, HOLDER_SAMPLE, MUTEX, .start = due, .evidence = EVIDENCE_OBSERVED,
		      .period_shift = MAX_PERIOD_SHIFT);
		AT_NS(end, 2, HOLDER_WAIT_END, MUTEX, .flags = EVENT_WHILE_SAMPLED,
		      .period_shift = MAX_PERIOD_SHIFT);
		add_up(&scenario);
		assert_int_equal(blame_on(&scenario, 1)->total, 4 * MS);
		vec_for_each(reason, &blame_on(&scenario, 1)->reasons)
			assert_in_range(reason->time, 0, 4 * MS);
		scenario_free(&scenario);
	}
}

TEST(a_handoff_in_a_chosen_slice_stands_for_those_that_had_no_events)
{
	struct scenario scenario = scenario_new();

	AT(11, 9, HOLDER_STATE, .state = STATE_RUNNING);
	AT(1, 2, HOLDER_WAIT_BEGIN, LATE_BEGIN);
	AT(3, 1, HOLDER_WAKEUP, .other = 2, .flags = EVENT_IS_LATE);
	AT(3, 2, HOLDER_WAIT_END, LATE_END, .stands_for_many = true);
	AT(4, 2, HOLDER_WAIT_BEGIN, LATE_BEGIN);
	AT(10, 3, HOLDER_WAKEUP, .other = 2, .flags = EVENT_IS_LATE);
	AT(10, 2, HOLDER_WAIT_END, LATE_END, .stands_for_many = true);
	scenario.waits[2].count += 18;
	scenario.waits[2].total += 72 * MS;
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 1)->total, 20 * MS);
	assert_int_equal(blame_on(&scenario, 3)->total, 60 * MS);
	assert_int_equal(blame_on(&scenario, 3)->estimated, 60 * MS);
	assert_int_equal(blame_on(&scenario, 3)->count, 10);
	assert_int_equal(blame_on(&scenario, 3)->holds.count, 16);
	scenario_free(&scenario);
}

/* No waiter has a begin event, and no sample comes for longer than a quiet lock is remembered. */
TEST(stalls_of_a_sampled_lock_keep_their_holders_and_their_stacks)
{
	struct scenario scenario = scenario_new();
	const uint64_t first = 2 * PERIOD, second = next_tick(3000 * MS, SAMPLE_PERIOD_SHIFT, 0);

	AT(2999, 1, HOLDER_STATE, MUTEX, .flags = EVENT_WHILE_SAMPLED | STATE_OPENS_LOCK,
	   .start = first, .state = STATE_RUNNABLE, .was = STATE_ASLEEP, .stack = 1);
	AT(3000, 1, HOLDER_SAMPLE, MUTEX, .start = first, .evidence = EVIDENCE_OBSERVED,
	   .period_shift = SAMPLE_PERIOD_SHIFT, .flags = SAMPLE_MORE_WAITERS);
	AT(6000, 2, HOLDER_SAMPLE, MUTEX, .start = second, .evidence = EVIDENCE_OBSERVED,
	   .period_shift = SAMPLE_PERIOD_SHIFT);
	AT(6000, 3, HOLDER_WAIT_END, MUTEX, .start = first - 1, .period_shift = SAMPLE_PERIOD_SHIFT,
	   .flags = EVENT_WHILE_SAMPLED);
	add_up(&scenario);
	assert_in_range(blame_on(&scenario, 1)->total, 2999 * MS, 3001 * MS);
	assert_in_range(reasons_time(&blame_on(&scenario, 1)->reasons, STATE_ASLEEP), 2998 * MS,
			3000 * MS);
	assert_in_range(blame_on(&scenario, 2)->total, 2999 * MS, 3001 * MS);
	scenario_free(&scenario);
}

TEST(any_events_add_up)
{
	struct scenario scenario = follow_random_events(SIZE_MAX);

	/* What nobody is charged for goes to [unknown], which alone would add up too. */
	for (int pid = 1; pid <= 8; pid++)
		assert_true(blame_on(&scenario, pid)->total > 0);
	scenario_free(&scenario);
}

TEST(pairs_that_find_no_room_lose_their_waiter_and_keep_their_holder)
{
	struct scenario whole = follow_random_events(SIZE_MAX), pooled = follow_random_events(20);
	size_t nr_exact = 0;

	vec_for_each(row, &pooled.profile->blame)
		nr_exact += row->subject.holder && row->subject.lost != KEY_BIT(KEY_THREAD);
	assert_in_range(nr_exact, 1, 20);
	assert_true(pooled.profile->blame.nr < whole.profile->blame.nr / 4);
	for (int pid = 1; pid <= 8; pid++) {
		uint64_t total = blame_on(&whole, pid)->total;

		assert_in_range(blame_on(&pooled, pid)->total, total - total / 100,
				total + total / 100);
		assert_int_equal(blame_on(&pooled, pid)->holds.count,
				 blame_on(&whole, pid)->holds.count);
	}
	scenario_free(&whole);
	scenario_free(&pooled);
}

/* The next interval's open waits replace these, and must not take the finished ones with them. */
TEST(open_waits_are_pooled_apart_from_finished_ones)
{
	struct scenario scenario = scenario_new();
	uint64_t open = 0, finished = 0;

	blame_totals_limit_pairs(scenario.totals, 0);
	for (int waiter = 2; waiter <= 4; waiter++)
		AT(0, waiter, HOLDER_WAIT_BEGIN, MUTEX, .other = 1);
	AT(10, 2, HOLDER_WAIT_END, MUTEX, .flags = END_FAILED);
	for (int waiter = 3; waiter <= 4; waiter++)
		AT(30, waiter, HOLDER_WAIT_END, MUTEX,
		   .flags = END_FAILED | END_UNFINISHED | END_STILL_OPEN);
	blame_totals_finish(scenario.totals);
	assert_int_equal(scenario.profile->blame.nr, 2);
	vec_for_each(row, &scenario.profile->blame) {
		assert_int_equal(row->subject.holder->thread->pid, 1);
		assert_false(row->stats.open && row->stats.total);
		open += row->stats.open;
		finished += row->stats.total;
	}
	assert_int_equal(open, 60 * MS);
	assert_int_equal(finished, 10 * MS);
	for (int waiter = 2; waiter <= 4; waiter++)
		stats_free(&scenario.waits[waiter]);
	scenario_free(&scenario);
}

TEST(a_chain_of_open_waits_has_up_to_eight_steps)
{
	struct scenario scenario = scenario_new();
	int next = 3;

	for (int id = 1; id <= 12; id++)
		AT(0, id, HOLDER_WAIT_BEGIN, MUTEX, .lock = id, .other = id + 1);
	blame_link_open_waits(scenario.blame, 10 * MS);
	AT(10, 1, HOLDER_WAIT_END, MUTEX, .lock = 1, .flags = END_FAILED);
	add_up(&scenario);
	for (const struct link *link = blame_on(&scenario, 2)->reasons.items[0].chain; link;
	     link = link->next) {
		assert_int_equal(link->lock->address, next - 1);
		assert_int_equal(link->holder->thread->pid, next++);
	}
	assert_int_equal(next, 3 + 8);
	scenario_free(&scenario);
}

TEST(a_task_whose_wait_is_dropped_can_be_the_holder)
{
	struct scenario scenario = scenario_new();

	for (int waiter = 1; waiter <= 3; waiter++)
		AT(0, waiter, HOLDER_WAIT_BEGIN, MUTEX);
	blame_drop_wait(scenario.blame, 2, LOCK);
	blame_drop_wait(scenario.blame, 3, OTHER);
	AT(10, 3, HOLDER_WAKEUP, .other = 1);
	AT(30, 2, HOLDER_WAKEUP, .other = 1);
	AT(30, 1, HOLDER_WAIT_END, MUTEX);
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 2)->total, 30 * MS);
	scenario_free(&scenario);
}

TEST(a_sample_from_before_a_loss_of_events_is_forgotten)
{
	struct scenario scenario = scenario_new();

	sample(&scenario, 1, PERIOD + 100, 1);
	blame_forget(scenario.blame);
	AT_NS(2 * PERIOD - 1, 3, HOLDER_WAIT_END, MUTEX, SAMPLED, .start = PERIOD - 1);
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 0)->total, PERIOD);
	scenario_free(&scenario);
}

TEST(a_sampled_lock_is_remembered_for_a_second)
{
	struct scenario scenario = scenario_new();

	AT(1, 1, HOLDER_STATE, .lock = OTHER);
	sample(&scenario, 31, 31 * PERIOD + 100, 1);
	AT(1002, 1, HOLDER_STATE, .lock = OTHER);
	AT(1002, 3, HOLDER_WAIT_END, MUTEX, SAMPLED, .start = 31 * PERIOD - 1);
	add_up(&scenario);
	assert_true(blame_on(&scenario, 1)->total >= PERIOD);
	scenario_free(&scenario);
}

/* Far more holds than a lock's log has room for. The n-th lasts 1 + n % 6 ms. */
static void hold_in_turns(struct scenario *scenario, uint64_t *time)
{
	for (uint32_t n = 0; n < 3000; n++) {
		*time += (1 + n % 6) * MS;
		feed(scenario, &(struct holder_event){ .kind = HOLDER_RELEASE,
						       .locker = 2 + n % 2,
						       .time = *time,
						       .stack = n % 6 < 2 ? 1 : 2 });
	}
}

TEST(holds_keep_their_holder_and_site_when_the_log_is_trimmed)
{
	/* By holder, and by whether the site is the second: 1; 3 and 5; 2; 4 and 6 ms. */
	const struct holds wanted[2][2] = {
		{ { 500, 500 * MS, 1 * MS }, { 1000, 4000 * MS, 5 * MS } },
		{ { 500, 1000 * MS, 2 * MS }, { 1000, 5000 * MS, 6 * MS } },
	};
	struct scenario scenario = scenario_new();
	uint64_t time = 0;

	AT(0, 1, HOLDER_WAIT_BEGIN, MUTEX);
	hold_in_turns(&scenario, &time);
	AT_NS(time, 1, HOLDER_WAIT_END, MUTEX);
	add_up(&scenario);
	assert_int_equal(scenario.profile->blame.nr, 4);
	vec_for_each(row, &scenario.profile->blame) {
		const struct holder *holder = row->subject.holder;
		const struct holds *holds = &wanted[holder->thread->pid - 2]
						   [holder->site == STACK(scenario.profile, "io")];

		assert_memory_equal(&row->stats.holds, holds, sizeof(*holds));
		assert_int_equal(row->stats.total, holds->total);
	}
	scenario_free(&scenario);
}

TEST(one_hold_with_thousands_of_sleeps_is_charged_to_an_early_and_a_late_waiter)
{
	struct scenario scenario = scenario_new();

	AT(0, 2, HOLDER_WAIT_BEGIN, MUTEX, .other = 1, .state = STATE_RUNNING);
	for (uint64_t at = 0; at < 6000; at += 3) {
		if (at == 4500)
			AT(at, 3, HOLDER_WAIT_BEGIN, MUTEX);
		AT(at + 1, 1, HOLDER_STATE, .was = STATE_RUNNING, .state = STATE_ASLEEP);
		AT(at + 3, 1, HOLDER_STATE, .was = STATE_ASLEEP, .state = STATE_RUNNING);
	}
	AT(6000, 2, HOLDER_WAIT_END, MUTEX);
	AT(6000, 3, HOLDER_WAIT_END, MUTEX);
	add_up(&scenario);
	assert_int_equal(reasons_time(&blame_on(&scenario, 1)->reasons, STATE_RUNNING), 2500 * MS);
	assert_int_equal(reasons_time(&blame_on(&scenario, 1)->reasons, STATE_ASLEEP), 5000 * MS);
	assert_int_equal(blame_on(&scenario, 1)->holds.count, 1);
	assert_int_equal(blame_on(&scenario, 1)->holds.max, 6000 * MS);
	scenario_free(&scenario);
}

#define OWN_WORD .type = WAIT_USER_LOCK, .flags = BEGIN_OWN_WORD

TEST(of_hundreds_of_holds_only_the_long_ones_are_inherited)
{
	struct scenario scenario = scenario_new();

	AT(90000, 1, HOLDER_WAIT_BEGIN, OWN_WORD);
	AT(90000, 2, HOLDER_WAIT_BEGIN, OWN_WORD, .lock = OTHER);
	AT(90600, 3, HOLDER_RELEASE, .lock = OTHER);
	for (int at = 90601; at <= 90900; at++)
		AT(at, 4 + at % 2, HOLDER_RELEASE, .lock = OTHER);
	AT(91000, 6, HOLDER_RELEASE, .lock = OTHER);
	AT(91000, 2, HOLDER_WAIT_END, .type = WAIT_USER_LOCK, .lock = OTHER);
	AT(91000, 2, HOLDER_WAKEUP, .other = 1);
	AT(91000, 1, HOLDER_WAIT_END, .type = WAIT_USER_LOCK);
	add_up(&scenario);
	/* The short holds go to the one before them, for the second waiter. */
	assert_int_equal(blame_on(&scenario, 3)->total, (600 + 900) * MS);
	assert_int_equal(blame_on(&scenario, 3)->estimated, 900 * MS);
	assert_int_equal(blame_on(&scenario, 6)->total, 2 * (100 * MS));
	assert_int_equal(blame_on(&scenario, 6)->estimated, 0);
	scenario_free(&scenario);
}

static void note_stack(void *bits, uint32_t id)
{
	*(uint32_t *)bits |= 1U << id;
}

static uint32_t listed_stacks(const struct scenario *scenario)
{
	uint32_t bits = 0;

	blame_list_stacks(scenario->blame, note_stack, &bits);
	return bits & ~(1U << NO_STACK);
}

TEST(a_stack_is_listed_for_as_long_as_a_wait_can_be_charged_with_it)
{
	struct scenario scenario = scenario_new();
	uint64_t time = 10 * MS;

	/* A sleep, a sleep in a chain, a site, and the site of a hold that can be inherited. */
	AT(0, 1, HOLDER_WAIT_BEGIN, MUTEX, .other = 4, .state = STATE_ASLEEP);
	AT(1, 4, HOLDER_STATE, .was = STATE_ASLEEP, .state = STATE_RUNNING, .stack = 3);
	AT(2, 4, HOLDER_WAIT_BEGIN, MUTEX, .lock = OTHER, .other = 5, .state = STATE_ASLEEP);
	AT(3, 5, HOLDER_STATE, .was = STATE_ASLEEP, .state = STATE_ASLEEP, .stack = 4,
	   .lock = OTHER);
	AT(4, 4, HOLDER_WAIT_END, MUTEX, .lock = OTHER, .flags = END_FAILED);
	AT(5, 4, HOLDER_RELEASE, .stack = 5);
	AT(6, 6, HOLDER_WAIT_BEGIN, OWN_WORD, .lock = OTHER);
	AT(7, 7, HOLDER_WAKEUP, .other = 6, .lock = OTHER, .stack = 6);
	AT(7, 6, HOLDER_WAIT_END, .type = WAIT_USER_LOCK, .lock = OTHER);
	assert_int_equal(listed_stacks(&scenario), 0b1111000);
	hold_in_turns(&scenario, &time);
	assert_int_equal(listed_stacks(&scenario), 0b1111110);
	AT_NS(time, 1, HOLDER_WAIT_END, MUTEX);
	assert_int_equal(listed_stacks(&scenario), 0b1000000);
	add_up(&scenario);
	scenario_free(&scenario);
}

TEST(a_sweep_keeps_the_tasks_that_an_open_wait_refers_to_and_those_just_seen)
{
	struct scenario scenario = scenario_new();
	const struct link *chain;
	int id = NR_LOCKERS;

	/* Of the past holder 2, the queued writer 3 and the chain's 4 and 7, only the log knows. */
	AT(0, 3, HOLDER_WAIT_BEGIN, .type = WAIT_RWSEM_WRITE, .flags = BEGIN_READ_HELD);
	AT(0, 1, HOLDER_WAIT_BEGIN, .type = WAIT_RWSEM_READ, .flags = BEGIN_READ_HELD);
	AT(0, 2, HOLDER_ACQUIRE);
	AT(0, 2, HOLDER_WAIT_BEGIN, MUTEX, .lock = OTHER, .other = 4);
	AT(0, 4, HOLDER_WAIT_BEGIN, MUTEX, .lock = 1, .other = 7);
	AT(10, 4, HOLDER_WAIT_END, MUTEX, .lock = 1, .flags = END_FAILED);
	AT(10, 2, HOLDER_WAIT_END, MUTEX, .lock = OTHER, .flags = END_FAILED);
	AT(10, 2, HOLDER_RELEASE);
	AT(10, 3, HOLDER_WAIT_END, .type = WAIT_RWSEM_WRITE, .flags = END_FAILED);
	AT(20, 5, HOLDER_RELEASE);
	AT(4001, 6, HOLDER_STATE, .lock = OTHER);
	while (!blame_sweep(scenario.blame))
		name_locker(scenario.blame, id++, 5000, 5000 * MS);
	/* These would get the memory of any that was freed. */
	for (int i = 0; i < 2 * NR_LOCKERS; i++)
		name_locker(scenario.blame, id++, 5000, 5000 * MS);
	AT(5000, 6, HOLDER_RELEASE);
	AT(5000, 1, HOLDER_WAIT_END, .type = WAIT_RWSEM_READ);
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 2)->total, 2 * (10 * MS));
	assert_int_equal(blame_on(&scenario, 5)->total, 10 * MS);
	assert_int_equal(blame_on(&scenario, 6)->total, 4980 * MS);
	chain = blame_on(&scenario, 2)->reasons.items[0].chain;
	assert_int_equal(chain->holder->thread->pid, 3);
	assert_int_equal(chain->next->holder->thread->pid, 4);
	assert_int_equal(chain->next->next->holder->thread->pid, 7);
	scenario_free(&scenario);
}

TEST(a_new_name_applies_to_the_present_hold_and_not_to_time_that_was_trimmed)
{
	struct scenario scenario = scenario_new();
	uint64_t time = 0, by_name[2] = {};

	AT(0, 1, HOLDER_WAIT_BEGIN, MUTEX);
	hold_in_turns(&scenario, &time);
	AT_NS(time, 1, HOLDER_WAIT_PHASE, .other = 2);
	for (int kind = HOLDER_THREAD_NAME; kind <= HOLDER_PROCESS_NAME; kind++)
		blame_follow(
			scenario.blame,
			&(struct holder_event){ .kind = kind,
						.locker = 2,
						.name = { .id = 2, .pid = 2, .comm = "later" } });
	AT_NS(time + 7 * MS, 1, HOLDER_WAIT_END, MUTEX);
	add_up(&scenario);
	vec_for_each(row, &scenario.profile->blame) {
		if (row->subject.holder->thread->pid != 2)
			continue;
		assert_int_equal(row->subject.holder->process->pid, 2);
		by_name[!!*row->subject.holder->named->comm] += row->stats.total;
	}
	assert_int_equal(by_name[0], 4500 * MS);
	assert_int_equal(by_name[1], 7 * MS);
	scenario_free(&scenario);
}

/* So many that some have the same hash. */
TEST(each_of_thousands_of_locks_has_its_own_holder_and_its_own_last_waiter)
{
	struct scenario scenario = scenario_new();
	uint64_t locks[NR_LOCKERS], seed = 1;

	for (int id = 3; id < NR_LOCKERS; id++) {
		locks[id] = next_random(&seed);
		AT(0, id, HOLDER_WAIT_BEGIN, MUTEX, .lock = locks[id], .other = 1 + id % 2);
	}
	for (int id = 3; id < NR_LOCKERS; id++)
		AT(1 + id % 2, id, HOLDER_WAIT_END, MUTEX, .lock = locks[id]);
	for (uint64_t i = 0, time = 3 * MS; i < 1000; i++, time += 10) {
		AT_NS(time, 1, HOLDER_WAIT_BEGIN, MUTEX, .lock = LOCK + i);
		AT_NS(time + 10, 1, HOLDER_WAIT_END, MUTEX, .lock = LOCK + i);
	}
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 1)->total, 1022 * MS);
	assert_int_equal(blame_on(&scenario, 2)->total, 1023 * (2 * MS));
	assert_int_equal(blame_on(&scenario, 0)->total, 1000 * 10);
	scenario_free(&scenario);
}

TEST(a_sweep_keeps_a_recent_wait_for_the_next_waiter_to_inherit)
{
	struct scenario scenario = scenario_new();

	AT(0, 1, HOLDER_WAIT_BEGIN, OWN_WORD);
	AT(0, 2, HOLDER_WAIT_BEGIN, OWN_WORD, .lock = OTHER);
	AT(10, 3, HOLDER_WAKEUP, .other = 2, .lock = OTHER);
	AT(10, 2, HOLDER_WAIT_END, .type = WAIT_USER_LOCK, .lock = OTHER);
	for (int id = NR_LOCKERS; !blame_sweep(scenario.blame); id++)
		name_locker(scenario.blame, id, id, 10 * MS);
	AT(15, 2, HOLDER_WAKEUP, .other = 1);
	AT(15, 1, HOLDER_WAIT_END, .type = WAIT_USER_LOCK);
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 3)->total, 2 * (10 * MS));
	scenario_free(&scenario);
}

TEST(the_ticks_are_where_the_sources_seed_puts_them)
{
	const uint64_t due = next_tick(MS, SAMPLE_PERIOD_SHIFT, HASH_MULTIPLIER);
	struct scenario scenario = scenario_with_seed(HASH_MULTIPLIER);

	AT_NS(due - 1, 3, HOLDER_WAIT_BEGIN, MUTEX, SAMPLED);
	AT_NS(due + 1, 1, HOLDER_SAMPLE, MUTEX, .start = due, .evidence = EVIDENCE_OBSERVED,
	      .period_shift = SAMPLE_PERIOD_SHIFT);
	AT_NS(due + 2 * PERIOD + 1, 2, HOLDER_SAMPLE, MUTEX, .start = due + PERIOD,
	      .evidence = EVIDENCE_OBSERVED, .period_shift = SAMPLE_PERIOD_SHIFT);
	AT_NS(due + 3 * PERIOD - 1, 3, HOLDER_WAIT_END, MUTEX, SAMPLED);
	add_up(&scenario);
	assert_int_equal(blame_on(&scenario, 1)->total, PERIOD);
	assert_int_equal(blame_on(&scenario, 2)->total, 2 * PERIOD);
	scenario_free(&scenario);
}

RUN_TESTS(T(a_sampled_holder_is_charged_for_its_state_at_the_ticks),
	  T(a_user_lock_is_one_hold_only_while_a_waiter_has_marked_it),
	  T(a_hold_keeps_the_name_that_its_holder_had),
	  T(each_holder_is_charged_for_its_own_hold_once_for_each_waiter),
	  T(a_release_that_comes_after_the_next_holders_end_gives_only_its_site),
	  T(a_wake_up_long_after_its_traced_release_is_no_second_hold),
	  T(time_in_which_the_lock_changed_hands_unseen_is_charged_to_nobody),
	  T(a_spinlocks_last_user_is_not_blamed_for_a_long_hold),
	  T(a_reader_that_shows_itself_late_gets_its_states_and_its_stack),
	  T(a_deadlock_shows_as_a_chain_that_comes_back),
	  T(a_hang_keeps_its_holder_and_chain_while_other_tasks_come_and_go),
	  T(a_task_that_gets_the_id_of_a_dead_holder_is_not_blamed),
	  T(a_slow_wait_that_ends_during_a_cut_has_its_holder_in_the_next_interval),
	  T(a_starved_waiter_is_split_among_thousands_of_holds),
	  T(a_hold_counts_once_however_many_wait),
	  T(a_holder_that_shows_itself_only_by_its_release_has_states),
	  T(a_task_cannot_have_taken_a_lock_while_it_had_no_cpu),
	  T(readers_behind_a_queued_writer_have_it_in_their_chain),
	  T(thousands_of_waiters_get_an_exact_long_hold_and_a_fair_share_of_short_ones),
	  T(waits_without_events_are_charged_like_those_that_span_a_tick),
	  T(a_long_hold_of_a_sampled_lock_is_measured),
	  T(a_long_spinlock_hold_is_charged_to_the_only_task_that_stays_pinned),
	  T(a_queue_on_per_thread_futexes_is_split_from_late_events),
	  T(the_states_of_a_sampled_hold_add_up_across_a_window),
	  T(a_handoff_in_a_chosen_slice_stands_for_those_that_had_no_events),
	  T(stalls_of_a_sampled_lock_keep_their_holders_and_their_stacks), T(any_events_add_up),
	  T(pairs_that_find_no_room_lose_their_waiter_and_keep_their_holder),
	  T(open_waits_are_pooled_apart_from_finished_ones),
	  T(a_chain_of_open_waits_has_up_to_eight_steps),
	  T(a_task_whose_wait_is_dropped_can_be_the_holder),
	  T(a_sample_from_before_a_loss_of_events_is_forgotten),
	  T(a_sampled_lock_is_remembered_for_a_second),
	  T(holds_keep_their_holder_and_site_when_the_log_is_trimmed),
	  T(one_hold_with_thousands_of_sleeps_is_charged_to_an_early_and_a_late_waiter),
	  T(of_hundreds_of_holds_only_the_long_ones_are_inherited),
	  T(a_stack_is_listed_for_as_long_as_a_wait_can_be_charged_with_it),
	  T(a_sweep_keeps_the_tasks_that_an_open_wait_refers_to_and_those_just_seen),
	  T(a_new_name_applies_to_the_present_hold_and_not_to_time_that_was_trimmed),
	  T(each_of_thousands_of_locks_has_its_own_holder_and_its_own_last_waiter),
	  T(a_sweep_keeps_a_recent_wait_for_the_next_waiter_to_inherit),
	  T(the_ticks_are_where_the_sources_seed_puts_them))
