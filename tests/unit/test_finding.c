// SPDX-License-Identifier: BSD-2-Clause
/* What a finding makes of a lock's waiters and holders, in ten seconds. Times are in milliseconds. */
#include "analysis/advice.h"
#include "analysis/lock_totals.h"
#include "unit.h"

#define HANDOVER   UINT32_MAX
#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Thread ids of the same hundred are of one process. */
struct waiting {
	uint64_t time;
	uint32_t holder; /* 0 if unknown */
	enum holder_state state;
	uint32_t waiter;
	uint64_t count; /* by default, each wait takes a millisecond */
	uint64_t hold_ns, spin;
	const char *lock;
	uint64_t address;
	enum wait_kind type;
	const char *const *taken_in, *const *asleep_from;
	const char *asleep_in, *held_in;
	uint32_t queued_writer;
	uint64_t next_address; /* the holder waits for that lock, and thread 901 sleeps with it */
	bool is_unfinished, is_uncounted, is_sampled;
};

static struct profile *profile;
static struct all_lock_totals all;

static int clear(void **state)
{
	lock_totals_free(&all);
	all = (struct all_lock_totals){};
	if (profile)
		profile_free(profile);
	profile = NULL;
	return 0;
}

static const struct task *task(uint32_t id)
{
	return profile_task(profile, id, 0, &(struct task){ .pid = (int32_t)id, .comm = "app" });
}

static const struct holder *holder_of(uint32_t id, const char *site)
{
	if (!id)
		return NULL;
	if (id == HANDOVER)
		return profile_handover(profile);
	return profile_holder(profile,
			      &(struct holder){ .thread = task(id),
						.process = task(id / 100 * 100),
						.site = site ? USER_STACK(profile, site) : NULL });
}

static const struct lock *lock_at(uint64_t address, const char *name)
{
	return profile_lock(profile, &(struct lock){ .address = address, .name = name });
}

static const struct stack *sleep_stack(const struct waiting *waiting)
{
	const struct stack *user = user_stack_with(profile, waiting->asleep_from ?: NAMES("nap"));
	const struct frame *frames[8];

	if (!waiting->asleep_in)
		return NULL;
	frames[0] = STACK(profile, waiting->asleep_in)->frames[0];
	for (uint32_t i = 0; i < user->nr; i++)
		frames[1 + i] = user->frames[i];
	return profile_stack(profile, frames, 1 + user->nr, 0, 0);
}

static const struct link *chain_of(const struct waiting *waiting)
{
	const struct link *chain = NULL;

	if (waiting->queued_writer)
		chain = profile_link(
			profile, &(struct link){ .holder = holder_of(waiting->queued_writer, NULL),
						 .state = STATE_QUEUED });
	if (waiting->next_address)
		chain = profile_link(
			profile, &(struct link){ .lock = lock_at(waiting->next_address, "inner"),
						 .holder = holder_of(901, NULL),
						 .stack = STACK(profile, "io_schedule"),
						 .next = chain,
						 .type = WAIT_USER_MUTEX,
						 .state = STATE_ASLEEP });
	return chain;
}

static void add_waiting(const struct waiting *waiting)
{
	uint64_t time = waiting->time * NS_PER_MS, count = waiting->count ?: waiting->time;
	uint32_t waiter = waiting->waiter ?: 101;
	struct subject subject = {
		.stack = user_stack_with(profile, waiting->taken_in ?: NAMES("take")),
		.thread = task(waiter),
		.process = task(waiter / 100 * 100),
		.type = waiting->type ?: WAIT_USER_MUTEX,
	};
	struct stats stats = { .total = time, .spin = waiting->spin * NS_PER_MS };
	struct stats blame = { .total = time,
			       .holds = { .count = waiting->hold_ns ? 2 : 0,
					  .total = 2 * waiting->hold_ns } };

	if (waiting->is_sampled) {
		vec_push(&profile->rows, spin_row(&subject, 1, time));
		return;
	}
	if (waiting->is_uncounted) {
		stats.uncounted = stats.estimated = time;
	} else {
		stats.count = count;
		stats.min = stats.max = time / count;
		stats.unfinished = waiting->is_unfinished ? count : 0;
	}
	subject.lock = lock_at(waiting->address ?: 8, waiting->lock ?: "gate");
	profile_add(profile, &subject, &stats);
	subject.holder = holder_of(waiting->holder, waiting->held_in);
	if (waiting->state)
		reasons_add(&blame.reasons, &(struct reason){ .stack = sleep_stack(waiting),
							      .chain = chain_of(waiting),
							      .time = time,
							      .state = waiting->state });
	profile_add_blame(profile, &subject, &blame);
}

static struct finding finding_of(const struct lock_totals *totals)
{
	struct finding finding;

	finding_init(&finding, totals, profile);
	return finding;
}

/* The finding with the most time. */
static struct finding found(void)
{
	const struct lock_totals *largest = NULL;

	lock_totals_free(&all);
	lock_totals_gather(&all, profile, &(struct filter){}, 0);
	vec_for_each(totals, &all.list)
		if (!largest || (*totals)->time > largest->time)
			largest = *totals;
	return finding_of(largest);
}

static struct finding find(const struct waiting *list)
{
	clear(NULL);
	profile = profile_new(ALWAYS_KEYS | STACK_KEYS | LOCK_KEYS | HOLDER_KEYS |
			      KEY_BIT(KEY_THREAD) | KEY_BIT(KEY_PROCESS));
	profile->duration = 10 * NS_PER_SEC;
	for (; list->time; list++)
		add_waiting(list);
	return found();
}

static void spend(uint32_t id, enum budget_value part, uint64_t time)
{
	struct budget_row row = { .thread = task(id), .process = task(id / 100 * 100) };

	row.values[part] = time * NS_PER_MS;
	profile->budget.is_kept = true;
	budget_add(&profile->budget, &row);
}

#define FIND(...)		  find((const struct waiting[]){ __VA_ARGS__, {} })
#define assert_cause(wanted, ...) assert_string_equal(cause_name(FIND(__VA_ARGS__).cause), wanted)
#define assert_cause_now(wanted)  assert_string_equal(cause_name(found().cause), wanted)

/* clang-format off */
#define BEHIND(id, doing, ms, ...) { .time = (ms), .holder = (id), .state = (doing), __VA_ARGS__ }
#define UNKNOWN(ms, ...)	   { .time = (ms), __VA_ARGS__ }
/* clang-format on */
#define RUNNING(...)  BEHIND(102, STATE_RUNNING, __VA_ARGS__)
#define RUNNABLE(...) BEHIND(102, STATE_RUNNABLE, __VA_ARGS__)
#define ASLEEP(...)   BEHIND(102, STATE_ASLEEP, __VA_ARGS__)
#define FREE(...)     BEHIND(HANDOVER, STATE_UNKNOWN, __VA_ARGS__)
#define OUTSIDE(...)  BEHIND(201, STATE_RUNNING, __VA_ARGS__)
#define IN_IO(ms)     ASLEEP(ms, .asleep_in = "io_schedule")

TEST(handover_is_not_held_time_but_that_of_unknown_holders_is)
{
	assert_cause("holder-sleeps", ASLEEP(500), RUNNING(500), FREE(1000));
	assert_cause("holder-sleeps", ASLEEP(500), RUNNING(400), UNKNOWN(100));
	assert_cause("long-holder", ASLEEP(500), RUNNING(400), UNKNOWN(101));
}

TEST(a_cause_takes_holders_that_are_known_for_30_percent)
{
	assert_cause("long-holder", RUNNING(300), UNKNOWN(700), FREE(1000));
	assert_cause("long-holder", RUNNING(300), UNKNOWN(700), UNKNOWN(1000, .is_sampled = true));
	assert_cause("unknown", RUNNING(299), UNKNOWN(701));
	assert_null(FIND(OUTSIDE(299), UNKNOWN(701)).outsider);
}

TEST(without_holders_waits_under_100_us_imply_short_holds)
{
	assert_cause("unknown", UNKNOWN(1000, .count = 10000));
	assert_cause("short-holds", UNKNOWN(1000, .count = 10001));
	assert_cause("short-holds", UNKNOWN(1000, .count = 10001),
		     UNKNOWN(1000, .is_sampled = true));
}

TEST(the_first_cause_that_matches_wins)
{
	assert_cause("convoy", RUNNABLE(300, .queued_writer = 103), RUNNABLE(700));
	assert_cause("holder-preempted", RUNNABLE(299, .queued_writer = 103), RUNNABLE(701));
	assert_cause("holder-preempted", RUNNABLE(500), ASLEEP(500, .asleep_in = "shrink_node"));
	assert_cause("holder-reclaim", ASLEEP(400, .asleep_in = "shrink_node"), IN_IO(600));
	assert_cause("holder-io", IN_IO(400), OUTSIDE(600));
	assert_cause("outside-process", BEHIND(201, STATE_ASLEEP, 1000));
	assert_cause("holder-sleeps", ASLEEP(500), RUNNABLE(499), RUNNING(1));
}

TEST(only_a_convoy_names_its_queued_writer)
{
	assert_int_equal(FIND(RUNNING(150, .queued_writer = 103), ASLEEP(150, .queued_writer = 103),
			      RUNNING(700))
				 .queued_writer->pid,
			 103);
	assert_null(FIND(RUNNING(299, .queued_writer = 103), RUNNING(701)).queued_writer);
}

TEST(sleeps_with_a_stack_stand_for_all_if_they_are_a_fifth)
{
	assert_cause("holder-io", IN_IO(100), ASLEEP(400), RUNNING(500));
	assert_cause("holder-sleeps", IN_IO(99), ASLEEP(401), RUNNING(500));
	assert_cause("holder-io", IN_IO(40), ASLEEP(40, .asleep_in = "vfs_fsync"),
		     ASLEEP(20, .asleep_in = "msleep"), ASLEEP(400), RUNNING(500));
	assert_cause("holder-sleeps", IN_IO(79), ASLEEP(21, .asleep_in = "msleep"), ASLEEP(400),
		     RUNNING(500));
	assert_non_null(FIND(IN_IO(100), ASLEEP(400)).sleep);
	assert_null(FIND(IN_IO(99), ASLEEP(401)).sleep);
	assert_null(FIND(IN_IO(100), RUNNING(101)).sleep);
}

TEST(a_programs_function_is_not_taken_for_the_kernels)
{
	assert_cause("holder-sleeps",
		     ASLEEP(1000, .asleep_in = "msleep", .asleep_from = NAMES("reclaim_buffers")));
}

TEST(an_outsider_holds_for_60_percent_and_waits_for_under_30)
{
	assert_int_equal(FIND(OUTSIDE(600), RUNNING(400)).outsider->pid, 200);
	assert_null(FIND(OUTSIDE(599), RUNNING(401)).outsider);
	assert_non_null(FIND(OUTSIDE(701), RUNNING(299, .waiter = 202)).outsider);
	assert_null(FIND(OUTSIDE(700), RUNNING(300, .waiter = 202)).outsider);
}

TEST(a_holder_is_throttled_if_that_is_half_of_its_runnable_time)
{
	const struct waiting lists[][4] = { { RUNNABLE(1000) },
					    { RUNNABLE(400), RUNNING(300), ASLEEP(300) } };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		find(lists[i]);
		spend(101, BUDGET_RUNNABLE, 10);
		spend(101, BUDGET_THROTTLED, 10);
		assert_cause_now("holder-preempted");
		spend(102, BUDGET_RUNNABLE, 4000);
		spend(102, BUDGET_THROTTLED, 1999);
		assert_cause_now("holder-preempted");
		spend(102, BUDGET_THROTTLED, 1);
		assert_cause_now("holder-throttled");
	}
}

TEST(an_untraced_one_is_if_that_is_a_quarter_of_each_waiters_time)
{
	FIND(RUNNABLE(1000), RUNNABLE(1000, .waiter = 103));
	spend(102, BUDGET_THROTTLED, 249);
	assert_cause_now("holder-preempted");
	spend(102, BUDGET_THROTTLED, 1);
	assert_cause_now("holder-throttled");
}

#define TURN(...) BEHIND(101, STATE_RUNNING, __VA_ARGS__, .waiter = 102)

TEST(holds_are_long_from_1_ms_or_from_100_us_if_the_waiters_get_no_turn)
{
	assert_cause("long-holder", RUNNING(500, .hold_ns = 1000000), TURN(500));
	assert_cause("short-holds", RUNNING(500, .hold_ns = 999999), TURN(500));
	assert_cause("long-holder", RUNNING(500, .hold_ns = 100000));
	assert_cause("short-holds", RUNNING(500, .hold_ns = 99999));
}

TEST(waiters_take_turns_if_they_do_60_percent_of_the_holding_and_none_80)
{
	assert_true(FIND(RUNNING(799), TURN(201)).holders_are_waiters);
	assert_false(FIND(RUNNING(800), TURN(200)).holders_are_waiters);
	assert_true(FIND(RUNNING(300), TURN(300), OUTSIDE(400)).holders_are_waiters);
	assert_false(FIND(RUNNING(300), TURN(300), OUTSIDE(401)).holders_are_waiters);
	/* A holder counts as a waiter if it waits for a quarter of what it makes others wait. */
	assert_true(FIND(RUNNING(400), TURN(100), OUTSIDE(100)).holders_are_waiters);
	assert_false(FIND(RUNNING(401), TURN(100), OUTSIDE(100)).holders_are_waiters);
}

TEST(so_do_threads_that_hold_it_briefly_in_the_same_function)
{
	const struct waiting other = BEHIND(103, STATE_RUNNING, 10);

	assert_cause("short-holds", RUNNING(990, .held_in = "take"), other);
	assert_cause("long-holder", RUNNING(990, .held_in = "rebuild"), other);
	assert_cause("long-holder", RUNNING(990, .held_in = "take"));
	assert_false(FIND(RUNNING(990, .held_in = "take", .hold_ns = NS_PER_MS), other)
			     .holders_are_waiters);
}

TEST(the_typical_hold_is_weighted_by_the_waiting_behind_it)
{
	assert_int_equal(FIND(RUNNING(900, .hold_ns = 1000), OUTSIDE(100, .hold_ns = 11000),
			      FREE(500, .hold_ns = 7), UNKNOWN(500, .hold_ns = 7))
				 .hold,
			 2000);
	assert_int_equal(FIND(RUNNING(900, .hold_ns = 1000, .lock = "pool@get")).hold, 0);
}

TEST(a_user_lock_whose_cost_is_mostly_sampled_has_short_holds)
{
	assert_cause("short-holds", RUNNING(200), UNKNOWN(800, .is_sampled = true));
	assert_cause("long-holder", RUNNING(201), UNKNOWN(799, .is_sampled = true));
	assert_cause("long-holder", RUNNING(200, .type = WAIT_MUTEX),
		     UNKNOWN(800, .type = WAIT_MUTEX, .is_sampled = true));
	/* The holder of a lock that is spun for is running. */
	assert_cause("long-holder", ASLEEP(499), UNKNOWN(501, .is_sampled = true));
}

#define POLLED .is_uncounted = true

TEST(so_has_a_polled_lock_that_is_between_holders_for_a_fifth)
{
	assert_cause("short-holds", RUNNING(800, POLLED), FREE(200, POLLED));
	assert_cause("long-holder", RUNNING(801, POLLED), FREE(199, POLLED));
	assert_cause("holder-sleeps", ASLEEP(800, POLLED), FREE(200, POLLED));
	assert_cause("long-holder", RUNNING(800), FREE(200));
}

#define SPINNERS(ms, ...) UNKNOWN(ms, .type = WAIT_USER_SPINLOCK, POLLED, __VA_ARGS__)

TEST(a_spinlocks_holder_is_judged_by_its_spinners)
{
	assert_cause("holder-preempted", SPINNERS(1000, .spin = 600));
	assert_cause("unknown", SPINNERS(1000, .spin = 601));
	assert_cause("unknown", SPINNERS(1000, .spin = 600, .lock = "restarted call"));
	assert_cause("unknown", SPINNERS(1000));
	assert_cause("long-holder", SPINNERS(499, .spin = 1),
		     RUNNING(501, .type = WAIT_USER_SPINLOCK));

	/* A running holder keeps two others spinning. It has slept if they spin over twice as long. */
	FIND(SPINNERS(400, .spin = 400), SPINNERS(400, .spin = 400, .waiter = 102),
	     SPINNERS(400, .spin = 400, .waiter = 103));
	spend(201, BUDGET_RUNNING, 5000);
	spend(101, BUDGET_RUNNING, 299);
	assert_cause_now("holder-sleeps");
	spend(102, BUDGET_RUNNING, 1);
	assert_cause_now("short-holds");
	FIND(SPINNERS(400, .spin = 400), SPINNERS(400, .spin = 400, .waiter = 102));
	spend(101, BUDGET_RUNNING, 399);
	assert_cause_now("holder-sleeps");
}

#define ONE_WAIT .count = 1
#define STUCK	 .count = 1, .is_unfinished = true

TEST(a_lock_is_hung_if_hangs_are_half_of_its_waiting_and_one_thread_holds_it)
{
	assert_cause("hung", RUNNING(4000, STUCK), RUNNING(4000, .waiter = 103));
	assert_cause("long-holder", RUNNING(4000, STUCK), RUNNING(4001, .waiter = 103));
	assert_true(FIND(RUNNING(6000, STUCK), OUTSIDE(2000, .waiter = 103)).is_hung);
	assert_false(FIND(RUNNING(6000, STUCK), OUTSIDE(2001, .waiter = 103)).is_hung);
	assert_cause("hung", UNKNOWN(4000, STUCK));
	assert_cause("hung", RUNNING(4000, STUCK), RUNNING(4000, STUCK, .waiter = 104),
		     RUNNING(8000, .waiter = 103));
	/* Each of several locks has a holder of its own. */
	assert_cause("hung", RUNNING(4000, STUCK),
		     BEHIND(101, STATE_RUNNING, 4000, STUCK, .address = 16));
}

TEST(only_a_hang_that_has_ended_yields_to_reclaim_or_throttling)
{
	assert_cause("hung", ASLEEP(8000, STUCK, .asleep_in = "shrink_node"));
	assert_cause("hung", RUNNABLE(8000, ONE_WAIT));
	spend(102, BUDGET_RUNNABLE, 8000);
	spend(102, BUDGET_THROTTLED, 8000);
	assert_cause_now("holder-throttled");
}

#define IN_EPOLL(ms, ...) ASLEEP(ms, .asleep_in = "ep_poll", .asleep_from = NAMES(__VA_ARGS__))

TEST(a_leader_awaits_work_for_half_of_the_time_within_three_calls)
{
	assert_int_equal(FIND(IN_EPOLL(500, "take"), RUNNING(400), UNKNOWN(100), FREE(500)).idling,
			 IS_IDLE);
	assert_int_equal(FIND(IN_EPOLL(499, "take"), RUNNING(501)).idling, NOT_IDLE);
	assert_int_equal(FIND(IN_EPOLL(500, "libc.so.6|epoll_wait", "a", "b", "c", "take")).idling,
			 IS_IDLE);
	assert_int_equal(FIND(IN_EPOLL(500, "a", "b", "c", "d", "take")).idling, MAY_BE_IDLE);
}

TEST(other_waits_for_input_leave_a_doubt_except_at_a_pool_or_a_librarys_lock)
{
	const struct waiting reading = ASLEEP(250, .asleep_in = "pipe_read");

	assert_int_equal(FIND(IN_EPOLL(250, "take"), reading, RUNNING(500)).idling, MAY_BE_IDLE);
	assert_int_equal(FIND(IN_EPOLL(250, "take"), reading, RUNNING(501)).idling, NOT_IDLE);
	assert_int_equal(FIND(RUNNING(500, .type = WAIT_SYSV_SEM)).idling, MAY_BE_IDLE);
	assert_int_equal(FIND(ASLEEP(500, .asleep_in = "pipe_read", .lock = "pool@get")).idling,
			 NOT_IDLE);
	assert_int_equal(FIND(ASLEEP(500, .asleep_in = "pipe_read",
				     .taken_in = NAMES("java|java.util.logging.Handler.publish")))
				 .idling,
			 NOT_IDLE);
}

TEST(the_three_largest_waiters_and_holders_are_named_with_their_shares)
{
	const struct finding finding =
		FIND(BEHIND(501, STATE_RUNNING, 100, .waiter = 101, .held_in = "small"),
		     BEHIND(601, STATE_RUNNING, 300, .waiter = 201),
		     BEHIND(701, STATE_RUNNING, 200, .waiter = 301),
		     BEHIND(801, STATE_RUNNING, 400, .waiter = 401, .held_in = "large"),
		     UNKNOWN(1000, .waiter = 102));
	static const int waiters[][2] = { { 100, 55 }, { 400, 20 }, { 200, 15 } };
	static const int holders[][2] = { { 801, 40 }, { 601, 30 }, { 701, 20 } };

	for (size_t i = 0; i < ARRAY_SIZE(waiters); i++) {
		assert_int_equal(finding.waiters[i].process->pid, waiters[i][0]);
		assert_float_equal(finding.waiters[i].percent, waiters[i][1], 0.001);
		assert_int_equal(finding.holders[i].holder->thread->pid, holders[i][0]);
		assert_float_equal(finding.holders[i].percent, holders[i][1], 0.001);
	}
	assert_int_equal(finding.nr_processes, 4);
	assert_int_equal(finding.nr_threads, 5);
	assert_int_equal(finding.nr_holders, 4);
	assert_int_equal(finding.nr_waits, 2000);
	assert_int_equal(finding.state, STATE_UNKNOWN);
	assert_float_equal(finding.mean_waiters, 0.2, 0.001);
	assert_ptr_equal(finding.site->site, USER_STACK(profile, "large"));
	assert_true(finding.has_stacks);
}

TEST(sampled_spinning_and_estimated_sleeps_are_parts_of_its_time)
{
	const struct finding finding =
		FIND(RUNNING(100), RUNNING(200, POLLED), UNKNOWN(400, .is_sampled = true));

	assert_int_equal(finding.time, 700 * NS_PER_MS);
	assert_int_equal(finding.estimated, 200 * NS_PER_MS);
	assert_int_equal(finding.sampled, 400 * NS_PER_MS);
	assert_float_equal(finding.mean_waiters, 0.07, 0.001);
	/* Samples have neither a lock nor a process, so these shares are of the rest. */
	assert_true(finding.is_one_lock);
	assert_float_equal(finding.waiters->percent, 100, 0.001);
}

TEST(a_group_is_one_lock_if_that_has_80_percent)
{
	assert_true(FIND(RUNNING(200), RUNNING(800, .address = 16)).is_one_lock);
	assert_false(FIND(RUNNING(201), RUNNING(799, .address = 16)).is_one_lock);
	assert_int_equal(found().subject.lock->address, 16);
	assert_int_equal(found().nr_locks, 2);
}

TEST(a_lock_is_set_apart_from_5_percent_of_its_class_or_if_it_is_hung)
{
	const struct waiting rest = RUNNING(10, .address = 24);

	FIND(RUNNING(940), rest, OUTSIDE(50, .address = 16));
	assert_int_equal(all.list.nr, 2);
	assert_int_equal(found().time, 950 * NS_PER_MS);
	FIND(RUNNING(950), OUTSIDE(49, .address = 16), RUNNING(49, .address = 24));
	assert_int_equal(all.list.nr, 1);
	assert_int_equal(FIND(RUNNING(99000), rest, RUNNING(4000, STUCK, .address = 16)).time,
			 99010 * NS_PER_MS);
}

TEST(locks_are_alike_if_half_of_the_smaller_ones_waiters_and_holders_are)
{
	const struct waiting larger = RUNNING(2000), shared = RUNNING(500, .address = 16);

	assert_int_equal(FIND(shared, RUNNING(500, .address = 16, .waiter = 103), larger).nr_locks,
			 2);
	assert_int_equal(FIND(shared, RUNNING(501, .address = 16, .waiter = 103), larger).nr_locks,
			 1);
	assert_int_equal(FIND(shared, OUTSIDE(500, .address = 16), larger).nr_locks, 2);
	assert_int_equal(FIND(shared, OUTSIDE(501, .address = 16), larger).nr_locks, 1);
	/* A holder may also be one of the larger one's waiters. */
	assert_int_equal(FIND(BEHIND(103, STATE_RUNNING, 500, .address = 16), larger,
			      RUNNING(100, .waiter = 103))
				 .nr_locks,
			 2);
	assert_int_equal(FIND(RUNNING(500, .address = 16, .lock = "other"), larger).nr_locks, 1);
	assert_int_equal(FIND(RUNNING(500, .address = 16, .type = WAIT_MUTEX), larger).nr_locks, 1);
}

static size_t nr_locks_with_crowd(uint32_t nr_threads, const char *function)
{
	FIND(BEHIND(103, STATE_RUNNING, 100, .address = 16, .taken_in = NAMES(function)));
	for (uint32_t i = 0; i < nr_threads; i++)
		add_waiting(&(struct waiting)RUNNING(100, .waiter = 110 + i));
	return found().nr_locks;
}

TEST(over_16_waiters_are_compared_by_process_and_caller)
{
	assert_int_equal(nr_locks_with_crowd(16, "take"), 1);
	assert_int_equal(nr_locks_with_crowd(17, "take"), 2);
	assert_int_equal(nr_locks_with_crowd(17, "other"), 1);
}

static size_t nr_locks_of_workers(const char *first, uint32_t waiter, const char *second)
{
	return FIND(RUNNING(200, .taken_in = NAMES(first)),
		    OUTSIDE(100, .address = 16, .waiter = waiter, .taken_in = NAMES(second)))
		.nr_locks;
}

TEST(workers_that_wait_in_the_same_method_share_a_finding)
{
	assert_int_equal(nr_locks_of_workers("java|Shop.order", 202, "java|Shop.order"), 2);
	assert_int_equal(nr_locks_of_workers("java|Shop.order", 202, "java|Shop.pay"), 1);
	assert_int_equal(nr_locks_of_workers("java|Shop.order", 103, "java|Shop.order"), 1);
	assert_int_equal(nr_locks_of_workers("order", 202, "order"), 1);
}

#define INNER(ms) BEHIND(901, STATE_RUNNING, ms, .lock = "inner", .address = 16, .waiter = 102)

TEST(waiting_behind_a_chain_moves_to_its_last_lock_and_holder)
{
	const struct finding finding =
		FIND(RUNNING(100), ASLEEP(300, .next_address = 16), INNER(200));

	assert_string_equal(finding.subject.lock->name, "inner");
	assert_string_equal(finding.outer->name, "gate");
	assert_int_equal(finding.time, 500 * NS_PER_MS);
	assert_int_equal(all.list.items[0]->time + all.list.items[1]->time, 600 * NS_PER_MS);
	assert_int_equal(finding.nr_holders, 1);
	assert_int_equal(finding.cause, CAUSE_IO);
	assert_non_null(FIND(ASLEEP(200, .next_address = 16), INNER(800)).outer);
	assert_null(FIND(ASLEEP(199, .next_address = 16), INNER(801)).outer);
}

TEST(a_last_lock_without_waiters_gets_those_of_the_outer_one)
{
	const struct finding finding = FIND(ASLEEP(4000, STUCK, .next_address = 16));

	assert_string_equal(finding.subject.lock->name, "inner");
	assert_string_equal(finding.waited_for->name, "gate");
	assert_int_equal(finding.subject.type, WAIT_USER_MUTEX);
	assert_int_equal(finding.nr_threads, 1);
	assert_int_equal(finding.cause, CAUSE_HUNG);
	assert_false(finding_of(all.list.items[0]).is_hung);
}

TEST(a_last_lock_with_waiters_keeps_its_own)
{
	assert_string_equal(FIND(ASLEEP(300, .next_address = 16), INNER(200)).waited_for->name,
			    "inner");
}

TEST(the_largest_are_found_in_any_order)
{
	uint64_t seed = 1;

	for (int round = 0; round < 100; round++) {
		struct tally_entry top[3];
		struct tally tally = {};
		uint64_t times[5] = {};

		for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
			size_t other = next_random(&seed) % (i + 1);

			times[i] = times[other];
			times[other] = i + 1;
		}
		for (size_t i = 0; i < ARRAY_SIZE(times); i++)
			tally_add(&tally, &times[i], NULL, times[i]);
		assert_int_equal(tally_largest(&tally, top, ARRAY_SIZE(top)), 3);
		for (size_t i = 0; i < ARRAY_SIZE(top); i++)
			assert_int_equal(top[i].time, 5 - i);
		tally_free(&tally);
	}
}

TEST(the_main_lock_and_the_main_caller_are_chosen_apart)
{
	const struct finding finding =
		FIND(RUNNING(300, .taken_in = NAMES("one")), RUNNING(300, .taken_in = NAMES("two")),
		     RUNNING(400, .taken_in = NAMES("most"), .address = 16));

	assert_int_equal(finding.subject.lock->address, 8);
	assert_string_equal(subject_caller(&finding.subject)->function, "most");
}

TEST(a_leader_without_a_stack_is_known_by_the_turns_that_threads_take)
{
	const struct waiting unnamed =
		ASLEEP(500, .asleep_in = "ep_poll", .taken_in = NAMES("app|"));
	struct waiting turn = unnamed;

	turn.waiter = 102;
	turn.holder = 101;
	assert_int_equal(FIND(unnamed).idling, MAY_BE_IDLE);
	assert_int_equal(FIND(unnamed, turn).idling, IS_IDLE);
}

TEST(a_locks_rows_add_up_before_it_is_set_apart)
{
	const struct waiting rest = RUNNING(10, .address = 24);

	assert_int_equal(FIND(RUNNING(940), rest, OUTSIDE(25, .address = 16),
			      OUTSIDE(25, .address = 16, .waiter = 103))
				 .time,
			 950 * NS_PER_MS);
	assert_int_equal(FIND(RUNNING(99000), rest, RUNNING(4000, STUCK, .address = 16),
			      RUNNING(1, .address = 16, .waiter = 103))
				 .time,
			 99010 * NS_PER_MS);
}

TEST(the_smaller_lock_is_compared_with_the_larger_whichever_has_the_largest_row)
{
	/* All waiters of the lock at 16 also wait for the other, but not the reverse. */
	assert_int_equal(FIND(RUNNING(300, .address = 16), RUNNING(100),
			      RUNNING(200, .waiter = 103), RUNNING(200, .waiter = 104))
				 .nr_locks,
			 2);
	assert_int_equal(FIND(RUNNING(900), RUNNING(900, .waiter = 103), RUNNING(30, .address = 16),
			      RUNNING(30, .address = 16, .waiter = 103),
			      RUNNING(50, .address = 16, .waiter = 104))
				 .nr_locks,
			 2);
}

TEST(open_waits_blocked_tasks_and_spinning_count)
{
	struct subject subject;

	FIND(ASLEEP(499), RUNNING(500), UNKNOWN(501, .is_sampled = true));
	assert_int_equal(all.list.items[0]->states[STATE_RUNNING], 1001 * NS_PER_MS);
	subject = profile->rows.items->subject;
	profile->rows.items->stats.open = 20 * NS_PER_MS;
	vec_push(&profile->rows, blocked_row(&subject, 7 * NS_PER_MS, true));
	assert_int_equal(found().time, 1527 * NS_PER_MS);
	assert_int_equal(found().nr_waits, 1000);
}

TEST(holds_add_up_and_are_sampled_if_any_are)
{
	FIND(RUNNING(900, .hold_ns = 1000), OUTSIDE(100, .hold_ns = 500));
	assert_int_equal(all.list.items[0]->holds.total, 3000);
	assert_false(all.list.items[0]->holds_are_sampled);
	profile->blame.items->stats.estimated = 1;
	found();
	assert_true(all.list.items[0]->holds_are_sampled);
}

TEST(without_lock_addresses_holders_are_matched_by_caller)
{
	FIND(RUNNING(900, .taken_in = NAMES("one")), ASLEEP(100, .taken_in = NAMES("two")));
	profile->keys &= ~LOCK_KEYS;
	for (size_t i = 0; i < 2; i++)
		profile->rows.items[i].subject.lock = profile->blame.items[i].subject.lock = NULL;
	assert_int_equal(found().state, STATE_RUNNING);
	assert_int_equal(finding_of(all.list.items[1]).state, STATE_ASLEEP);
}

TEST(one_wait_in_a_hundred_is_longer_than_its_p99)
{
	FIND(UNKNOWN(1));
	for (int i = 0; i < 1000; i++) {
		uint64_t length = i < 985 ? 1 : i < 995 ? 10 : 100;

		stats_add_wait(&profile->rows.items->stats,
			       &(struct span){ .total = length * NS_PER_MS });
	}
	assert_in_range(found().p99, 9 * NS_PER_MS, 11 * NS_PER_MS);
}

#define SPUN(ms, ...) UNKNOWN(ms, .is_sampled = true, __VA_ARGS__)

TEST(spinning_adds_up_by_function_and_kind_of_lock)
{
	const struct finding finding =
		FIND(RUNNING(1000, .type = WAIT_RWSEM_READ),
		     SPUN(200, .type = WAIT_RWSEM_READ, .taken_in = NAMES("take", "get")),
		     SPUN(30, .type = WAIT_RWSEM_WRITE, .taken_in = NAMES("take", "put")),
		     SPUN(4, .type = WAIT_RWSEM_READ, .taken_in = NAMES("other")),
		     SPUN(5, .type = WAIT_SPINLOCK));

	assert_int_equal(finding.time, 1230 * NS_PER_MS);
	assert_int_equal(finding.sampled, 230 * NS_PER_MS);
	assert_int_equal(all.list.items[0]->states[STATE_RUNNING], 1230 * NS_PER_MS);
	assert_int_equal(all.list.nr, 3);
}

TEST(a_blocked_task_counts_for_no_longer_than_the_trace_and_has_its_holders_sleep)
{
	const struct stack *sleep;
	struct finding finding;
	struct row blocked;

	FIND(RUNNING(100));
	sleep = STACK(profile, "io_schedule");
	blocked = blocked_row(&profile->blame.items->subject, 60 * NS_PER_SEC, false);
	reasons_add(&blocked.stats.reasons,
		    &(struct reason){ .stack = sleep, .time = 1, .state = STATE_ASLEEP });
	vec_push(&profile->rows, blocked);
	finding = found();
	assert_int_equal(finding.time, 10100 * NS_PER_MS);
	assert_int_equal(all.list.items[0]->waits.total, 10100 * NS_PER_MS);
	assert_int_equal(all.list.items[0]->states[STATE_ASLEEP], 10 * NS_PER_SEC);
	assert_int_equal(finding.hang.longest, 10 * NS_PER_SEC);
	assert_ptr_equal(finding.sleep, sleep);
}

TEST(each_waiting_process_has_the_service_of_its_own_cgroup)
{
	struct finding finding;

	FIND(RUNNING(200), RUNNING(100, .waiter = 201));
	profile->rows.items[1].subject.cgroup =
		profile_cgroup(profile, &(struct cgroup){ .path = "/system.slice/shop.service" });
	finding = found();
	assert_string_equal(finding.waiters[0].service, "app");
	assert_string_equal(finding.waiters[1].service, "shop.service");
}

TEST(callers_alone_are_no_stacks)
{
	FIND(RUNNING(100));
	profile->keys &= ~KEY_BIT(KEY_STACK);
	assert_false(found().has_stacks);
}

TEST(a_lock_is_hung_while_a_chain_leaves_it_half_of_the_longest_wait)
{
	for (uint64_t moved = 2000; moved <= 2001; moved++) {
		FIND(ASLEEP(4000, STUCK, .next_address = 16),
		     ASLEEP(4000, STUCK, .next_address = 16, .waiter = 103));
		profile->blame.items->stats.reasons.items->time = moved * NS_PER_MS;
		found();
		assert_int_equal(finding_of(all.list.items[0]).is_hung, moved == 2000);
	}
}

static void rename_task(uint32_t id, const char *comm)
{
	profile_task(profile, id, 0, &(struct task){ .pid = (int32_t)id, .comm = comm });
}

TEST(a_service_is_named_after_the_process_and_fibers_after_their_own_task)
{
	FIND(RUNNING(100, .waiter = FIBERS_OF_PROCESS | 101));
	rename_task(FIBERS_OF_PROCESS | 101, "goroutines");
	assert_string_equal(found().fibers, "goroutines");
	assert_string_equal(found().waiters->service, "app");
}

TEST(threads_and_workers_are_alike_only_if_they_have_one_name)
{
	FIND(RUNNING(990, .held_in = "take"), BEHIND(103, STATE_RUNNING, 10));
	rename_task(102, "flusher");
	assert_cause_now("long-holder");
	nr_locks_of_workers("java|Shop.order", 202, "java|Shop.order");
	rename_task(200, "other");
	assert_int_equal(found().nr_locks, 1);
}

TEST(a_stack_that_breaks_off_yields_to_a_whole_one_that_has_5_percent)
{
	const struct frame marker = marker_frame(GAP_NO_RULE);

	for (uint64_t time = 49; time <= 50; time++) {
		const struct frame *frames[2];

		FIND(RUNNING(1000 - time), RUNNING(time));
		frames[0] = USER_STACK(profile, "libc.so.6|__lll_lock_wait")->frames[0];
		frames[1] = profile_frame(profile, &marker);
		profile->rows.items->subject.stack = profile_stack(profile, frames, 2, 0, 0);
		assert_int_equal(found().subject.stack == USER_STACK(profile, "take"), time == 50);
	}
}

TEST(a_chains_last_holder_has_a_state_of_its_own)
{
	struct reason *reason;
	struct link link;

	FIND(ASLEEP(300, .next_address = 16));
	reason = profile->blame.items->stats.reasons.items;
	link = *reason->chain;
	link.state = STATE_RUNNABLE;
	reason->chain = profile_link(profile, &link);
	assert_cause_now("holder-preempted");
}

TEST(a_nested_wait_is_left_out_of_its_time)
{
	FIND(UNKNOWN(100));
	profile->rows.items->stats.overlap = 30 * NS_PER_MS;
	assert_int_equal(found().time, 70 * NS_PER_MS);
}

TEST(an_open_wait_counts_for_its_holder_and_sets_its_lock_apart)
{
	FIND(RUNNING(940), RUNNING(10, .address = 24), OUTSIDE(1, .address = 16));
	profile->rows.items[2].stats.open = 49 * NS_PER_MS;
	assert_int_equal(found().time, 950 * NS_PER_MS);
	FIND(RUNNING(100), OUTSIDE(100));
	profile->rows.items[1].stats.open = profile->blame.items[1].stats.open = 200 * NS_PER_MS;
	assert_float_equal(found().holders->percent, 75, 0.001);
}

TEST(the_locks_of_an_array_are_one_class)
{
	FIND(RUNNING(200), RUNNING(100));
	for (size_t i = 0; i < 2; i++) {
		const struct lock lock = { .address = 8 * (i + 1),
					   .address_space = 100,
					   .name = i ? "table[1].lock" : "table[0].lock" };

		profile->rows.items[i].subject.lock = profile_lock(profile, &lock);
		profile->blame.items[i].subject.lock = profile_lock(profile, &lock);
	}
	assert_int_equal(found().nr_locks, 2);
}

TEST(a_causes_share_leaves_out_the_handover)
{
	assert_cause("convoy", RUNNING(300, .queued_writer = 103), RUNNING(700), FREE(1000));
	assert_cause("holder-preempted", RUNNABLE(500), ASLEEP(500), FREE(1000));
	assert_cause("holder-reclaim", ASLEEP(400, .asleep_in = "shrink_node"), RUNNING(600),
		     FREE(1000));
	assert_cause("holder-io", IN_IO(400), RUNNING(600), FREE(1000));
	assert_cause("outside-process", OUTSIDE(600), RUNNING(400), FREE(1000));
	assert_int_equal(
		FIND(ASLEEP(500, .asleep_in = "pipe_read"), RUNNING(500), FREE(1000)).idling,
		MAY_BE_IDLE);
}

TEST(only_the_first_lock_of_a_deadlock_begins_it)
{
	FIND(RUNNING(200), TURN(100, .lock = "other", .address = 16));
	vec_for_each(row, &profile->blame)
		vec_push(&profile->rows, deadlock_row(&row->subject, row->subject.holder));
	assert_true(found().begins_cycle);
	assert_false(finding_of(all.list.items[1]).begins_cycle);
	assert_int_equal(finding_of(all.list.items[1]).cause, CAUSE_DEADLOCK);
}

#define FINDING(name) cmocka_unit_test_teardown(name, clear)

RUN_TESTS(FINDING(handover_is_not_held_time_but_that_of_unknown_holders_is),
	  FINDING(a_cause_takes_holders_that_are_known_for_30_percent),
	  FINDING(without_holders_waits_under_100_us_imply_short_holds),
	  FINDING(the_first_cause_that_matches_wins),
	  FINDING(only_a_convoy_names_its_queued_writer),
	  FINDING(sleeps_with_a_stack_stand_for_all_if_they_are_a_fifth),
	  FINDING(a_programs_function_is_not_taken_for_the_kernels),
	  FINDING(an_outsider_holds_for_60_percent_and_waits_for_under_30),
	  FINDING(a_holder_is_throttled_if_that_is_half_of_its_runnable_time),
	  FINDING(an_untraced_one_is_if_that_is_a_quarter_of_each_waiters_time),
	  FINDING(holds_are_long_from_1_ms_or_from_100_us_if_the_waiters_get_no_turn),
	  FINDING(waiters_take_turns_if_they_do_60_percent_of_the_holding_and_none_80),
	  FINDING(so_do_threads_that_hold_it_briefly_in_the_same_function),
	  FINDING(the_typical_hold_is_weighted_by_the_waiting_behind_it),
	  FINDING(a_user_lock_whose_cost_is_mostly_sampled_has_short_holds),
	  FINDING(so_has_a_polled_lock_that_is_between_holders_for_a_fifth),
	  FINDING(a_spinlocks_holder_is_judged_by_its_spinners),
	  FINDING(a_lock_is_hung_if_hangs_are_half_of_its_waiting_and_one_thread_holds_it),
	  FINDING(only_a_hang_that_has_ended_yields_to_reclaim_or_throttling),
	  FINDING(a_leader_awaits_work_for_half_of_the_time_within_three_calls),
	  FINDING(other_waits_for_input_leave_a_doubt_except_at_a_pool_or_a_librarys_lock),
	  FINDING(the_three_largest_waiters_and_holders_are_named_with_their_shares),
	  FINDING(sampled_spinning_and_estimated_sleeps_are_parts_of_its_time),
	  FINDING(a_group_is_one_lock_if_that_has_80_percent),
	  FINDING(a_lock_is_set_apart_from_5_percent_of_its_class_or_if_it_is_hung),
	  FINDING(locks_are_alike_if_half_of_the_smaller_ones_waiters_and_holders_are),
	  FINDING(over_16_waiters_are_compared_by_process_and_caller),
	  FINDING(workers_that_wait_in_the_same_method_share_a_finding),
	  FINDING(waiting_behind_a_chain_moves_to_its_last_lock_and_holder),
	  FINDING(a_last_lock_without_waiters_gets_those_of_the_outer_one),
	  FINDING(a_last_lock_with_waiters_keeps_its_own),
	  FINDING(the_largest_are_found_in_any_order),
	  FINDING(the_main_lock_and_the_main_caller_are_chosen_apart),
	  FINDING(a_leader_without_a_stack_is_known_by_the_turns_that_threads_take),
	  FINDING(a_locks_rows_add_up_before_it_is_set_apart),
	  FINDING(the_smaller_lock_is_compared_with_the_larger_whichever_has_the_largest_row),
	  FINDING(open_waits_blocked_tasks_and_spinning_count),
	  FINDING(holds_add_up_and_are_sampled_if_any_are),
	  FINDING(without_lock_addresses_holders_are_matched_by_caller),
	  FINDING(one_wait_in_a_hundred_is_longer_than_its_p99),
	  FINDING(spinning_adds_up_by_function_and_kind_of_lock),
	  FINDING(a_blocked_task_counts_for_no_longer_than_the_trace_and_has_its_holders_sleep),
	  FINDING(each_waiting_process_has_the_service_of_its_own_cgroup),
	  FINDING(callers_alone_are_no_stacks),
	  FINDING(a_lock_is_hung_while_a_chain_leaves_it_half_of_the_longest_wait),
	  FINDING(a_service_is_named_after_the_process_and_fibers_after_their_own_task),
	  FINDING(threads_and_workers_are_alike_only_if_they_have_one_name),
	  FINDING(a_stack_that_breaks_off_yields_to_a_whole_one_that_has_5_percent),
	  FINDING(a_chains_last_holder_has_a_state_of_its_own),
	  FINDING(a_nested_wait_is_left_out_of_its_time),
	  FINDING(an_open_wait_counts_for_its_holder_and_sets_its_lock_apart),
	  FINDING(the_locks_of_an_array_are_one_class),
	  FINDING(a_causes_share_leaves_out_the_handover),
	  FINDING(only_the_first_lock_of_a_deadlock_begins_it))
