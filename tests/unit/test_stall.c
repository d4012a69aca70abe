// SPDX-License-Identifier: BSD-2-Clause
/* Which long waits begin a new stall. Times are in seconds, and the trigger is one. */
#include "analysis/stall.h"
#include "unit.h"

struct long_wait {
	uint64_t lock, start, end; /* it is unfinished if it lasts to the interval's end */
	const char *taken_in;	   /* if set, the lock has no address */
};

static const struct filter everything;
static struct slow latest; /* the stall's wait, as the last interval that had it knew it */

/* Returns the length of the wait that leads a new stall, or 0. The list of waits ends with lock 0. */
static uint64_t follow(struct stall_finder *finder, uint64_t start, uint64_t end,
		       const struct long_wait *waits)
{
	struct profile *interval = profile_new(ALWAYS_KEYS | LOCK_KEYS);
	uint64_t length;

	interval->duration = (end - start) * NS_PER_SEC;
	interval->slowest.limit = 64;
	profile_add_run(interval, &(struct run){ .start = start * NS_PER_SEC,
						 .duration = interval->duration });
	for (; waits->lock; waits++)
		slowest_add(
			&interval->slowest,
			&(struct slow){
				.subject = { .stack = waits->taken_in ?
							      STACK(interval, waits->taken_in) :
							      NULL,
					     .lock = profile_lock(
						     interval,
						     &(struct lock){ .address =
									     waits->taken_in ?
										     0 :
										     waits->lock }),
					     .thread = waits->taken_in ?
							       profile_task(interval, waits->start,
									    0, &(struct task){}) :
							       NULL },
				.start = waits->start * NS_PER_SEC,
				.length = (waits->end - waits->start) * NS_PER_SEC,
				.unfinished = waits->end == end });
	length = stall_finder_follow(finder, interval, true) ? interval->stall.wait.length : 0;
	if (interval->stall.trigger)
		latest = interval->stall.wait;
	profile_free(interval);
	return length / NS_PER_SEC;
}

#define FOLLOW(start, end, ...) \
	follow(&finder, start, end, (const struct long_wait[]){ __VA_ARGS__, {} })

TEST(waits_that_follow_each_other_are_one_stall_which_the_longest_leads)
{
	struct stall_finder finder = { .trigger = NS_PER_SEC, .filter = &everything };

	assert_int_equal(FOLLOW(100, 110, { .lock = 1, .start = 104, .end = 106 },
				{ .lock = 1, .start = 106, .end = 110 }),
			 4);
	assert_int_equal(FOLLOW(110, 120, { .lock = 1, .start = 106, .end = 111 },
				{ .lock = 1, .start = 111, .end = 113 },
				{ .lock = 1, .start = 113, .end = 120 }),
			 0);
	assert_int_equal(FOLLOW(120, 130, { .lock = 1, .start = 113, .end = 121 },
				{ .lock = 1, .start = 125, .end = 127 }),
			 2);
	stall_finder_free(&finder);
}

TEST(a_step_of_the_clock_neither_hides_nor_repeats_a_stall)
{
	struct stall_finder finder = { .trigger = NS_PER_SEC, .filter = &everything };

	assert_int_equal(FOLLOW(1000, 1002, { .lock = 1, .start = 1001, .end = 1002 }), 1);
	assert_int_equal(FOLLOW(5002, 5005, { .lock = 1, .start = 5001, .end = 5003 }), 0);
	assert_int_equal(FOLLOW(105, 110, { .lock = 1, .start = 106, .end = 108 }), 2);
	stall_finder_free(&finder);
}

TEST(an_old_hang_that_is_listed_again_is_no_new_stall)
{
	struct stall_finder finder = { .trigger = NS_PER_SEC, .filter = &everything };

	assert_int_equal(FOLLOW(100, 102, { .lock = 1, .start = 50, .end = 102 }), 0);
	assert_int_equal(FOLLOW(102, 104, { .lock = 1, .start = 50, .end = 104 },
				{ .lock = 2, .start = 102, .end = 103 }),
			 1);
	stall_finder_free(&finder);
}

TEST(a_wait_that_one_interval_skips_gets_its_whole_length_and_is_no_new_stall)
{
	struct stall_finder finder = { .trigger = NS_PER_SEC, .filter = &everything };

	assert_int_equal(FOLLOW(100, 103, { .lock = 1, .start = 102, .end = 103 }), 1);
	assert_int_equal(FOLLOW(103, 106, {}), 0);
	assert_int_equal(FOLLOW(106, 109, { .lock = 1, .start = 102, .end = 106 }), 0);
	assert_int_equal(latest.length, 4 * NS_PER_SEC);
	assert_false(latest.unfinished);
	stall_finder_free(&finder);
}

TEST(a_hang_on_a_lock_without_an_address_hides_no_other)
{
	struct stall_finder finder = { .trigger = NS_PER_SEC, .filter = &everything };

	assert_int_equal(FOLLOW(100, 103, { 1, 101, 103, "order" }), 2);
	/* One more thread queues behind it. */
	assert_int_equal(FOLLOW(103, 110, { 1, 101, 110, "order" }, { 1, 107, 110, "order" }), 0);
	assert_int_equal(FOLLOW(110, 120, { 1, 101, 120, "order" }, { 1, 116, 120, "checkout" }),
			 4);
	/* A wait that ends was not for the hung lock. */
	assert_int_equal(FOLLOW(120, 130, { 1, 101, 130, "order" }, { 1, 122, 125, "order" }), 3);
	stall_finder_free(&finder);
}

TEST(a_pause_of_a_second_begins_a_new_stall)
{
	for (uint64_t pause = 0; pause <= 1; pause++) {
		struct stall_finder finder = { .trigger = NS_PER_SEC, .filter = &everything };

		assert_int_equal(FOLLOW(100, 110, { .lock = 1, .start = 101, .end = 109 },
					{ .lock = 1, .start = 102, .end = 104 }),
				 8);
		assert_int_equal(FOLLOW(110, 120, { .lock = 1, .start = 109 + pause, .end = 112 }),
				 2 * pause);
		stall_finder_free(&finder);
	}
}

TEST(a_wait_is_old_five_seconds_after_it_has_reached_the_trigger)
{
	for (uint64_t start = 93; start <= 94; start++) {
		struct stall_finder finder = { .trigger = NS_PER_SEC, .filter = &everything };

		assert_int_equal(FOLLOW(100, 110, { .lock = 1, .start = start, .end = 101 }),
				 start == 94 ? 7 : 0);
		stall_finder_free(&finder);
	}
}

TEST(a_stall_keeps_its_wait_when_later_ones_are_longer)
{
	struct stall_finder finder = { .trigger = NS_PER_SEC, .filter = &everything };

	/* Its wait has ended. */
	assert_int_equal(FOLLOW(100, 110, { .lock = 1, .start = 107, .end = 109 }), 2);
	assert_int_equal(FOLLOW(110, 120, { .lock = 1, .start = 109, .end = 115 }), 0);
	assert_int_equal(latest.length, 2 * NS_PER_SEC);
	/* Its wait was open, and is missing from two intervals. */
	assert_int_equal(FOLLOW(120, 130, { .lock = 2, .start = 127, .end = 130 }), 3);
	FOLLOW(130, 131, {});
	FOLLOW(131, 132, {});
	FOLLOW(132, 140, { .lock = 2, .start = 120, .end = 139 });
	assert_int_equal(latest.length, 3 * NS_PER_SEC);
	/* Its wait ends, beside older ones of another thread and for another lock. */
	assert_int_equal(FOLLOW(140, 150, { 1, 146, 150, "order" }), 4);
	FOLLOW(150, 160, { 1, 146, 151, "order" }, { 1, 130, 152, "order" });
	assert_int_equal(latest.length, 5 * NS_PER_SEC);
	assert_int_equal(FOLLOW(160, 170, { .lock = 3, .start = 164, .end = 170 }), 6);
	FOLLOW(170, 180, { .lock = 3, .start = 164, .end = 171 },
	       { .lock = 4, .start = 130, .end = 172 });
	assert_int_equal(latest.length, 7 * NS_PER_SEC);
	stall_finder_free(&finder);
}

TEST(a_wait_is_in_a_chain_if_it_overlaps_and_is_for_one_of_its_locks)
{
	static const struct lock locks[] = { { .address = 1 }, { .address = 2 }, { .address = 3 } };
	static const struct link last = { .lock = &locks[1] };
	static const struct link first = { .lock = locks, .state = STATE_QUEUED, .next = &last };
	static const struct slow wait = { .start = 100, .length = 50, .reason.chain = &first };
	static const struct {
		const struct lock *lock;
		uint64_t start;
		bool is_in_chain;
	} cases[] = { { &locks[1], 89, false },	 { &locks[1], 91, true },
		      { &locks[1], 149, true },	 { &locks[1], 151, false },
		      { &locks[0], 120, false }, { &locks[2], 120, false },
		      { NULL, 120, false } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct slow other = { .subject.lock = cases[i].lock,
					    .start = cases[i].start,
					    .length = 10 };

		assert_int_equal(is_in_chain(&wait, &other), cases[i].is_in_chain);
	}
}

TEST(only_a_deadlock_of_its_own_thread_explains_a_stall)
{
	const struct task threads[2] = {};
	struct row step = { .subject.thread = &threads[0] };
	struct stall stall = { .wait.subject.thread = &threads[0] };
	const struct result result = { .deadlocks = { .items = &step, .nr = 1 }, .stall = &stall };

	assert_null(stall_of(&result));
	stall.wait.subject.thread = &threads[1];
	assert_ptr_equal(stall_of(&result), &stall.wait);
}

TEST(its_text_leaves_out_what_is_not_known)
{
	struct slow wait = { .subject = {
				     .thread = &(struct task){ .pid = 7, .comm = "db" },
				     .holder = &(struct holder){ .context = CONTEXT_HANDOVER } } };
	char text[STALL_TEXT_SIZE];

	assert_string_equal(stall_text(&wait, text), "db (tid 7) waited for a lock");
	wait.unfinished = true;
	wait.subject.lock = &(struct lock){};
	wait.subject.thread = &(struct task){ .id = FIBERS_OF_PROCESS, .comm = "goroutines" };
	assert_string_equal(stall_text(&wait, text),
			    "one of the goroutines was waiting for a lock");
}

TEST(the_longest_of_several_new_stalls_leads)
{
	struct stall_finder finder = { .trigger = NS_PER_SEC, .filter = &everything };

	assert_int_equal(FOLLOW(100, 110, { .lock = 1, .start = 101, .end = 103 },
				{ .lock = 2, .start = 102, .end = 108 },
				{ .lock = 3, .start = 104, .end = 107 }),
			 6);
	stall_finder_free(&finder);
}

TEST(a_wait_that_ends_continues_the_stall_of_its_lock_unless_that_may_be_another)
{
	struct stall_finder finder = { .trigger = NS_PER_SEC, .filter = &everything };

	assert_int_equal(FOLLOW(100, 110, { .lock = 1, .start = 107, .end = 110 }), 3);
	assert_int_equal(FOLLOW(110, 120, { .lock = 1, .start = 107, .end = 120 },
				{ .lock = 1, .start = 112, .end = 115 }),
			 0);
	/* Nothing hangs at this place. */
	assert_int_equal(FOLLOW(120, 130, { 1, 126, 129, "order" }), 3);
	assert_int_equal(FOLLOW(130, 140, { 1, 129, 133, "order" }), 0);
	stall_finder_free(&finder);
}

TEST(a_blocked_task_stalls_from_when_it_was_first_seen)
{
	struct stall_finder finder = { .trigger = NS_PER_SEC, .filter = &everything };
	struct profile *interval = profile_new(ALWAYS_KEYS | LOCK_KEYS);
	const struct subject subject = { .lock = &(struct lock){ .address = 1 } };

	profile_add_run(interval,
			&(struct run){ .start = 100 * NS_PER_SEC, .duration = 2 * NS_PER_SEC });
	vec_push(&interval->rows, blocked_row(&subject, 3 * NS_PER_SEC, false));
	assert_true(stall_finder_follow(&finder, interval, true));
	assert_int_equal(interval->stall.trigger, NS_PER_SEC);
	assert_int_equal(interval->stall.wait.start, 99 * NS_PER_SEC);
	assert_int_equal(interval->stall.wait.reason.time, 3 * NS_PER_SEC);
	assert_true(interval->stall.wait.unfinished);
	stall_finder_free(&finder);

	finder = (struct stall_finder){ .trigger = NS_PER_SEC, .filter = &everything };
	assert_false(stall_finder_follow(&finder, interval, false));
	stall_finder_free(&finder);

	finder = (struct stall_finder){ .trigger = 3 * NS_PER_SEC + 1, .filter = &everything };
	assert_false(stall_finder_follow(&finder, interval, true));
	stall_finder_free(&finder);
	profile_free(interval);
}

TEST(a_thread_that_queues_behind_an_old_hang_is_no_new_stall)
{
	struct stall_finder finder = { .trigger = NS_PER_SEC, .filter = &everything };

	assert_int_equal(FOLLOW(100, 110, { .lock = 1, .start = 50, .end = 110 },
				{ .lock = 1, .start = 105, .end = 110 }),
			 0);
	stall_finder_free(&finder);
}

/* The interval lasts ten seconds. */
static bool begins_stall(struct stall_finder *finder, uint64_t start, struct slow wait)
{
	struct profile *interval = profile_new(ALWAYS_KEYS | LOCK_KEYS);
	bool begins;

	interval->slowest.limit = 1;
	profile_add_run(interval,
			&(struct run){ .start = start * NS_PER_SEC, .duration = 10 * NS_PER_SEC });
	slowest_add(&interval->slowest, &wait);
	begins = stall_finder_follow(finder, interval, true);
	profile_free(interval);
	return begins;
}

TEST(a_chains_lock_without_an_address_is_known_by_the_stack_and_process_that_wait_for_it)
{
	static const struct task processes[] = {
		{ .id = 1 }, { .id = 2 }, { .id = 3 }, { .id = 4 }
	};
	static const struct holder holders[] = { { .process = &processes[1] },
						 { .process = &processes[2] },
						 { .process = &processes[3] } };
	static const struct lock locks[] = { { .address = 8 },
					     { .object = 100 },
					     { .object = 200 } };
	struct profile *names = profile_new(0);
	const struct stack *stacks[] = { STACK(names, "get"), STACK(names, "save"),
					 STACK(names, "flush"), STACK(names, "msleep") };
	/* Process i waits for lock i in stack i, and process i + 1 holds that lock. */
	const struct link last = { .lock = &locks[2], .holder = &holders[2], .stack = stacks[3] };
	const struct link first = {
		.lock = &locks[1], .holder = &holders[1], .stack = stacks[2], .next = &last
	};
	const struct link queued = { .state = STATE_QUEUED, .next = &first };
	const struct slow chained = {
		.subject = { .lock = locks,
			     .stack = stacks[0],
			     .process = processes,
			     .holder = holders },
		.reason = { .stack = stacks[1], .chain = &queued },
		.start = 110 * NS_PER_SEC,
		.length = 3 * NS_PER_SEC,
	};

	for (size_t lock = 1; lock < ARRAY_SIZE(locks); lock++) {
		for (size_t i = 0; i < ARRAY_SIZE(stacks) * ARRAY_SIZE(processes); i++) {
			struct stall_finder finder = { .trigger = NS_PER_SEC,
						       .filter = &everything };
			size_t stack = i % ARRAY_SIZE(stacks), process = i / ARRAY_SIZE(stacks);
			const struct slow earlier = {
				.subject = { .lock = &locks[lock],
					     .stack = stacks[stack],
					     .process = &processes[process] },
				.start = 105 * NS_PER_SEC,
				.length = 5 * NS_PER_SEC,
				.unfinished = true,
			};

			assert_true(begins_stall(&finder, 100, earlier));
			assert_int_equal(begins_stall(&finder, 110, chained),
					 stack != lock || process != lock);
			stall_finder_free(&finder);
		}
	}
	profile_free(names);
}

TEST(its_text_has_the_threads_ids_as_the_user_sees_them_and_the_locks_file)
{
	const struct task process = { .pid = 5, .id = 105, .comm = "main" };
	const struct task holder = { .pid = 9, .id = 109, .comm = "agent" };
	const struct slow wait = {
		.subject = { .thread = &(struct task){ .pid = 7, .id = 107, .comm = "db" },
			     .process = &process,
			     .lock = &(struct lock){ .name = "inode.i_rwsem",
						     .instance = "inode 12",
						     .path = "/log" },
			     .holder = &(struct holder){ .thread = &holder,
							 .process = &process,
							 .named = &holder } },
		.length = 2 * NS_PER_SEC,
		.reason.time = NS_PER_SEC,
	};
	char text[STALL_TEXT_SIZE];

	assert_string_equal(
		stall_text(&wait, text),
		"db (tid 7) waited 2.00 s for inode.i_rwsem of /log, held by agent (tid 9)");
}

TEST(a_deadlock_stalls_from_the_start_of_its_interval)
{
	struct stall_finder finder = { .trigger = NS_PER_SEC, .filter = &everything };
	struct profile *interval = profile_new(ALWAYS_KEYS | LOCK_KEYS);
	const struct holder holder = { .thread = &(struct task){ .id = 1 } };
	const struct subject subject = { .lock = &(struct lock){ .address = 1 },
					 .thread = holder.thread };

	profile_add_run(interval,
			&(struct run){ .start = 100 * NS_PER_SEC, .duration = 2 * NS_PER_SEC });
	vec_push(&interval->rows, deadlock_row(&subject, &holder));
	assert_true(stall_finder_follow(&finder, interval, true));
	assert_int_equal(interval->stall.wait.start, 100 * NS_PER_SEC);
	stall_finder_free(&finder);
	profile_free(interval);
}

TEST(another_trigger_moves_the_least_length_and_the_age_of_an_old_wait)
{
	static const struct {
		uint64_t start, end, length;
	} cases[] = { { 101, 103, 0 }, { 101, 104, 3 }, { 91, 101, 0 }, { 92, 101, 9 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct stall_finder finder = { .trigger = 3 * NS_PER_SEC, .filter = &everything };

		assert_int_equal(
			FOLLOW(100, 110,
			       { .lock = 1, .start = cases[i].start, .end = cases[i].end }),
			cases[i].length);
		stall_finder_free(&finder);
	}
}

RUN_TESTS(T(a_hang_on_a_lock_without_an_address_hides_no_other),
	  T(waits_that_follow_each_other_are_one_stall_which_the_longest_leads),
	  T(a_step_of_the_clock_neither_hides_nor_repeats_a_stall),
	  T(a_wait_that_one_interval_skips_gets_its_whole_length_and_is_no_new_stall),
	  T(an_old_hang_that_is_listed_again_is_no_new_stall),
	  T(a_pause_of_a_second_begins_a_new_stall),
	  T(a_wait_is_old_five_seconds_after_it_has_reached_the_trigger),
	  T(a_stall_keeps_its_wait_when_later_ones_are_longer),
	  T(a_wait_is_in_a_chain_if_it_overlaps_and_is_for_one_of_its_locks),
	  T(only_a_deadlock_of_its_own_thread_explains_a_stall),
	  T(its_text_leaves_out_what_is_not_known), T(the_longest_of_several_new_stalls_leads),
	  T(a_wait_that_ends_continues_the_stall_of_its_lock_unless_that_may_be_another),
	  T(a_blocked_task_stalls_from_when_it_was_first_seen),
	  T(a_thread_that_queues_behind_an_old_hang_is_no_new_stall),
	  T(a_chains_lock_without_an_address_is_known_by_the_stack_and_process_that_wait_for_it),
	  T(its_text_has_the_threads_ids_as_the_user_sees_them_and_the_locks_file),
	  T(a_deadlock_stalls_from_the_start_of_its_interval),
	  T(another_trigger_moves_the_least_length_and_the_age_of_an_old_wait))
