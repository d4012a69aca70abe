// SPDX-License-Identifier: BSD-2-Clause
/* The verdict and the causes, for profiles of ten seconds. Times are in milliseconds. */
#include <time.h>

#include "analysis/advice.h"
#include "analysis/explain.h"
#include "unit.h"
#include "runtimes/runtimes.h"

#define DURATION 10000

struct scene {
	struct profile *profile;
	struct query query;
	struct result *result;
	struct explanation *explanation;
};

/* Waits of one thread behind one holder. Thread ids of the same hundred are of one process. */
struct waits {
	const char *lock;
	uint64_t address;
	uint32_t waiter, holder;
	uint64_t count, length, hold_ns;
	enum holder_state state;
	const char *asleep_in, *asleep_from;
	bool is_unfinished, have_failed;
};

static int open_scene(void **state)
{
	struct scene *scene = *state = xcalloc(1, sizeof(*scene));

	scene->profile = profile_new(ALWAYS_KEYS | STACK_KEYS | LOCK_KEYS | HOLDER_KEYS |
				     KEY_BIT(KEY_THREAD) | KEY_BIT(KEY_PROCESS));
	scene->profile->duration = DURATION * NS_PER_MS;
	scene->profile->budget.is_kept = scene->profile->has_user_locks =
		scene->profile->has_other_waits = true;
	profile_add_run(scene->profile, &(struct run){ .duration = scene->profile->duration });
	return 0;
}

static void drop_explanation(struct scene *scene)
{
	if (scene->explanation)
		explanation_free(scene->explanation);
	result_free(scene->result);
}

static int close_scene(void **state)
{
	struct scene *scene = *state;

	drop_explanation(scene);
	filter_free(&scene->query.filter);
	profile_free(scene->profile);
	free(scene);
	return 0;
}

static const struct task *task(struct scene *scene, uint32_t id)
{
	return profile_task(scene->profile, id, 0,
			    &(struct task){ .pid = (int32_t)id, .comm = "app" });
}

static void spend(struct scene *scene, uint32_t id, enum budget_value part, uint64_t time)
{
	struct budget_row row = { .thread = task(scene, id),
				  .process = task(scene, id / 100 * 100) };

	row.values[part] = time * NS_PER_MS;
	budget_add(&scene->profile->budget, &row);
}

static void sleep_in(struct scene *scene, uint32_t id, const struct activity *activity,
		     uint64_t time)
{
	spend(scene, id, BUDGET_IDLE, time);
	spend(scene, id, BUDGET_UNSEEN, activity_is_unseen(activity) ? time : 0);
	vec_push(&scene->profile->rows,
		 activity_row(&(struct subject){ .stack = USER_STACK(scene->profile, "nap"),
						 .thread = task(scene, id),
						 .process = task(scene, id / 100 * 100) },
			      activity, time * NS_PER_MS));
}

static const struct stack *sleep_stack(struct profile *profile, const struct waits *waits)
{
	const struct frame *frames[2];

	if (!waits->asleep_in)
		return NULL;
	frames[0] = STACK(profile, waits->asleep_in)->frames[0];
	frames[1] = USER_STACK(profile, waits->asleep_from ?: "elsewhere")->frames[0];
	return profile_stack(profile, frames, ARRAY_SIZE(frames), 0, 0);
}

static void add_waits(struct scene *scene, struct waits waits)
{
	struct profile *profile = scene->profile;
	struct subject subject = { .stack = USER_STACK(profile, "take"),
				   .lock = profile_lock(
					   profile, &(struct lock){ .address = waits.address ?: 8,
								    .name = waits.lock ?: "gate" }),
				   .thread = task(scene, waits.waiter),
				   .process = task(scene, waits.waiter / 100 * 100),
				   .type = WAIT_USER_MUTEX };
	const struct span span = { .total = waits.length * NS_PER_MS };
	struct stats stats = { .failed = waits.have_failed ? waits.count : 0 }, blame;

	for (uint64_t i = waits.is_unfinished; i < waits.count; i++)
		stats_add_wait(&stats, &span);
	if (waits.is_unfinished)
		stats_add_unfinished(&stats, &span);
	blame = (struct stats){ .count = stats.count,
				.total = stats.total,
				.holds = { .count = !!waits.hold_ns, .total = waits.hold_ns } };
	reasons_add(&blame.reasons, &(struct reason){ .stack = sleep_stack(profile, &waits),
						      .time = stats.total,
						      .state = waits.state ?: STATE_RUNNING });
	profile_add(profile, &subject, &stats);
	subject.holder = profile_holder(
		profile, &(struct holder){ .thread = task(scene, waits.holder),
					   .process = task(scene, waits.holder / 100 * 100) });
	profile_add_blame(profile, &subject, &blame);
	spend(scene, waits.waiter, BUDGET_USER_LOCKS, waits.count * waits.length);
}

#define WAITS(...) add_waits(*state, (struct waits){ __VA_ARGS__ })

static const struct explanation *explained(struct scene *scene)
{
	drop_explanation(scene);
	scene->result = query_run(&scene->query, scene->profile);
	return scene->explanation = explain(scene->result);
}

#define assert_verdict(wanted, text)                                       \
	do {                                                               \
		const struct explanation *explanation = explained(*state); \
                                                                           \
		assert_contains(explanation->verdict, text);               \
		assert_int_equal(explanation->level, wanted);              \
	} while (0)

#define assert_cause(wanted) \
	assert_string_equal(cause_name(explained(*state)->findings.items->cause), wanted)

TEST(unseen_time_that_could_raise_the_level_leaves_it_open)
{
	spend(*state, 100, BUDGET_RUNNING, 9800);
	sleep_in(*state, 101, &activity_idle, DURATION);
	sleep_in(*state, 102, activity_named("python"), 199);
	assert_verdict(LEVEL_NONE, "not the problem");
	sleep_in(*state, 102, activity_named("python"), 2);
	assert_verdict(
		LEVEL_UNKNOWN,
		"Cannot tell whether locks are the problem. Not seen in app (pid 100): 201.00 ms of waits on Python's");
	assert_int_equal(explained(*state)->unseen, 201 * NS_PER_MS);
	WAITS(.waiter = 103, .holder = 100, .count = 50, .length = 10);
	assert_verdict(LEVEL_MINOR, "a minor cost. They took 5%");
	sleep_in(*state, 102, activity_named("python"), 2000);
	assert_verdict(LEVEL_UNKNOWN, "The locks that were seen took 5%");
	WAITS(.waiter = 103, .holder = 100, .count = 200, .length = 10);
	assert_verdict(LEVEL_MAJOR, "a bottleneck. They took 20%");
}

TEST(threads_that_only_sleep_are_idle_unless_that_is_unseen)
{
	sleep_in(*state, 100, &activity_idle, DURATION);
	assert_verdict(LEVEL_NONE, "wait for work");
	sleep_in(*state, 101, &activity_futex, DURATION);
	assert_verdict(LEVEL_UNKNOWN, "10.00 s of futex sleeps");
}

TEST(no_thread_is_no_idle_thread)
{
	assert_verdict(LEVEL_UNKNOWN, "No thread was selected");
}

TEST(unclassified_sleeps_in_the_kernel_are_unseen)
{
	spend(*state, 100, BUDGET_UNCLASSIFIED, DURATION);
	assert_verdict(LEVEL_UNKNOWN, "sleeps in the kernel of no known kind");
}

TEST(goroutines_can_wait_however_busy_the_threads_are)
{
	spend(*state, 100, BUDGET_RUNNING, DURATION);
	sleep_in(*state, 101, activity_named("go"), 1);
	assert_verdict(LEVEL_UNKNOWN, "Go's mutexes");
}

TEST(one_stopped_process_among_others_is_no_doubt)
{
	sleep_in(*state, 100, &activity_stopped, DURATION);
	assert_verdict(LEVEL_UNKNOWN, "were stopped");
	spend(*state, 200, BUDGET_RUNNING, DURATION);
	assert_verdict(LEVEL_NONE, "Threads in app (pid 100) were stopped, and cannot be judged.");
}

TEST(minor_never_stands_beside_a_major_share)
{
	spend(*state, 100, BUDGET_RUNNING, 3900);
	WAITS(.waiter = 101, .holder = 100, .count = 97, .length = 10);
	assert_verdict(LEVEL_MINOR, "They took 19%");
	WAITS(.waiter = 101, .holder = 100, .count = 2, .length = 10);
	assert_verdict(LEVEL_MINOR, "mostly idle, and waited for locks for only 990.00 ms.");
}

TEST(runnable_threads_get_the_caveat_on_spinning)
{
	spend(*state, 100, BUDGET_RUNNING, 1000);
	spend(*state, 100, BUDGET_RUNNABLE, 9000);
	assert_contains(explained(*state)->caveats.items[0], "spinning, which was not sampled");
}

TEST(one_hung_thread_among_many_busy_ones_is_a_hang)
{
	spend(*state, 100, BUDGET_RUNNING, 200 * DURATION);
	WAITS(.lock = "busy", .address = 16, .waiter = 102, .holder = 100, .count = 3000,
	      .length = 10);
	WAITS(.waiter = 101, .holder = 100, .count = 1, .length = DURATION, .is_unfinished = true);
	assert_verdict(LEVEL_MAJOR,
		       "There is a hang: 1 thread waited for gate for 10.00 s, and never got it.");
	assert_cause("hung");
}

TEST(failed_waits_that_fill_the_trace_are_a_hang)
{
	WAITS(.waiter = 101, .holder = 100, .count = 99, .length = 100, .have_failed = true);
	assert_cause("hung");
}

TEST(a_hang_that_reclaim_has_caused_keeps_that_cause)
{
	WAITS(.waiter = 101, .holder = 100, .count = 1, .length = 9000, .state = STATE_ASLEEP,
	      .asleep_in = "mem_cgroup_handle_over_high");
	assert_verdict(LEVEL_MAJOR, "There is a hang: 1 thread waited for gate for 9.00 s.");
	assert_cause("holder-reclaim");
}

TEST(a_few_timeouts_are_none)
{
	WAITS(.waiter = 101, .holder = 100, .count = 4, .length = 1000, .hold_ns = NS_PER_SEC,
	      .have_failed = true);
	assert_cause("long-holder");
}

TEST(a_long_wait_is_a_hang_sooner_only_if_it_is_the_one_that_is_open)
{
	WAITS(.waiter = 101, .holder = 100, .count = 1, .length = 4000, .hold_ns = NS_PER_SEC);
	WAITS(.waiter = 101, .holder = 100, .count = 1, .length = 1, .hold_ns = NS_PER_SEC,
	      .is_unfinished = true);
	assert_cause("long-holder");
	WAITS(.waiter = 102, .holder = 100, .count = 1, .length = 1);
	WAITS(.waiter = 102, .holder = 100, .count = 1, .length = 5000, .is_unfinished = true);
	assert_verdict(LEVEL_MAJOR, "1 thread waited for gate for 5.00 s, and never got it.");
}

TEST(a_hang_that_may_be_idling_is_not_cleared_by_busy_threads)
{
	spend(*state, 100, BUDGET_RUNNING, 200 * DURATION);
	WAITS(.waiter = 101, .holder = 102, .count = 1, .length = DURATION, .state = STATE_ASLEEP,
	      .asleep_in = "pipe_read", .asleep_from = "take", .is_unfinished = true);
	assert_verdict(LEVEL_UNKNOWN, "There is a hang, unless this is waiting for work");
}

TEST(one_process_is_not_given_the_unseen_time_of_all)
{
	sleep_in(*state, 101, activity_named("java"), DURATION);
	sleep_in(*state, 201, activity_named("java"), DURATION / 2);
	assert_verdict(LEVEL_UNKNOWN, "in app (pid 100) and other processes: 15.00 s");
}

TEST(many_waits_that_succeed_are_none)
{
	WAITS(.waiter = 101, .holder = 100, .count = 99, .length = 100, .hold_ns = 100 * NS_PER_MS);
	assert_cause("long-holder");
}

TEST(nor_is_a_thread_that_starves_while_others_take_turns)
{
	WAITS(.waiter = 101, .holder = 102, .count = 1, .length = DURATION, .is_unfinished = true);
	WAITS(.waiter = 102, .holder = 103, .count = 900, .length = 10);
	WAITS(.waiter = 103, .holder = 102, .count = 900, .length = 10);
	assert_verdict(LEVEL_MAJOR, "the bottleneck");
}

TEST(short_holds_are_not_called_long)
{
	WAITS(.waiter = 101, .holder = 100, .count = 500, .length = 10, .hold_ns = 25 * NS_PER_US);
	assert_cause("short-holds");
}

TEST(nor_are_those_of_a_holder_that_mostly_waits_for_a_cpu)
{
	WAITS(.waiter = 101, .holder = 100, .count = 400, .length = 10, .hold_ns = 5 * NS_PER_MS,
	      .state = STATE_RUNNABLE);
	WAITS(.waiter = 101, .holder = 100, .count = 300, .length = 10, .hold_ns = 5 * NS_PER_MS,
	      .state = STATE_RUNNING);
	WAITS(.waiter = 101, .holder = 100, .count = 200, .length = 10, .hold_ns = 5 * NS_PER_MS,
	      .state = STATE_ASLEEP);
	assert_cause("holder-preempted");
}

TEST(followers_of_a_leader_in_epoll_are_idle)
{
	WAITS(.waiter = 101, .holder = 102, .count = 99, .length = 100, .state = STATE_ASLEEP,
	      .asleep_in = "ep_poll", .asleep_from = "take");
	assert_verdict(LEVEL_NONE, "wait for work");
	assert_int_equal(explained(*state)->sites.items->time, 9900 * NS_PER_MS);
	assert_int_equal(explained(*state)->sites.items->process->pid, 100);
}

TEST(threads_behind_other_code_in_epoll_are_not)
{
	WAITS(.waiter = 101, .holder = 102, .count = 99, .length = 100, .state = STATE_ASLEEP,
	      .asleep_in = "ep_poll");
	assert_verdict(LEVEL_MAJOR, "unless their waiters are only waiting for work");
}

TEST(a_holder_in_read_leaves_a_doubt_even_about_a_hang)
{
	WAITS(.waiter = 101, .holder = 102, .count = 1, .length = DURATION, .state = STATE_ASLEEP,
	      .asleep_in = "pipe_read", .asleep_from = "take", .is_unfinished = true);
	assert_verdict(LEVEL_MAJOR, "unless their waiters are only waiting for work");
}

TEST(locks_of_a_class_are_one_finding_only_if_their_threads_are_alike)
{
	WAITS(.address = 8, .waiter = 101, .holder = 102, .count = 100, .length = 10);
	WAITS(.address = 16, .waiter = 101, .holder = 102, .count = 90, .length = 10);
	assert_int_equal(explained(*state)->findings.nr, 1);
	WAITS(.address = 24, .waiter = 201, .holder = 202, .count = 80, .length = 10);
	assert_int_equal(explained(*state)->findings.nr, 2);
	WAITS(.address = 32, .waiter = 101, .holder = 302, .count = 70, .length = 10);
	assert_int_equal(explained(*state)->findings.nr, 3);
	assert_int_equal(explained(*state)->findings.items[0].nr_locks, 2);
	assert_int_equal(explained(*state)->findings.items[1].waiters->process->pid, 200);
	assert_int_equal(explained(*state)->findings.items[2].holders->holder->thread->pid, 302);
}

TEST(many_small_locks_of_a_class_add_up)
{
	for (uint32_t i = 1; i <= 200; i++)
		WAITS(.address = 8ULL * i, .waiter = 100 * i + 1, .holder = 100 * i + 2, .count = 5,
		      .length = 10);
	assert_int_equal(explained(*state)->findings.nr, 1);
	assert_int_equal(explained(*state)->findings.items->time, DURATION * NS_PER_MS);
}

#define assert_not_said(text) assert_null(strstr(explained(*state)->verdict, text))

TEST(the_threads_must_be_busy_for_a_tenth_of_the_trace_and_wait_as_long_for_major)
{
	WAITS(.waiter = 101, .holder = 100, .count = 999, .length = 1);
	assert_verdict(LEVEL_NONE, "The threads were idle for all but 999.00 ms");
	assert_int_equal(explained(*state)->findings.nr, 0);
	spend(*state, 100, BUDGET_RUNNING, 1);
	assert_verdict(LEVEL_MINOR, "mostly idle");
	assert_int_equal(explained(*state)->findings.nr, 1);
	WAITS(.waiter = 101, .holder = 100, .count = 1, .length = 1);
	assert_verdict(LEVEL_MAJOR, "the bottleneck");
}

TEST(the_largest_part_of_the_rest_is_named)
{
	spend(*state, 100, BUDGET_IDLE, 50000);
	spend(*state, 100, BUDGET_RUNNING, 1000);
	spend(*state, 100, BUDGET_IO, 1001);
	assert_verdict(LEVEL_NONE, "waiting for I/O");
	spend(*state, 100, BUDGET_RUNNABLE, 1002);
	spend(*state, 100, BUDGET_THROTTLED, 501);
	assert_verdict(LEVEL_NONE, "on the run queue");
	spend(*state, 100, BUDGET_THROTTLED, 1);
	assert_verdict(LEVEL_NONE, "throttling");
}

TEST(spinning_is_a_doubt_from_50_ms_on_and_is_already_busy_time)
{
	struct scene *scene = *state;
	const struct subject subject = { .thread = task(scene, 100), .process = task(scene, 100) };

	spend(scene, 100, BUDGET_RUNNING, 2500);
	vec_push(&scene->profile->rows, activity_row(&subject, &activity_spinning, 49 * NS_PER_MS));
	assert_int_equal(explained(scene)->unseen, 0);
	vec_push(&scene->profile->rows, activity_row(&subject, &activity_spinning, NS_PER_MS));
	assert_verdict(LEVEL_UNKNOWN, "50.00 ms of spin loops");
	assert_verdict(LEVEL_UNKNOWN, activity_spinning.remedy);
}

TEST(so_is_an_unclassified_sleep_which_has_no_process)
{
	spend(*state, 100, BUDGET_RUNNING, 9800);
	spend(*state, 100, BUDGET_UNCLASSIFIED, 200);
	assert_verdict(LEVEL_UNKNOWN, "Not seen: 200.00 ms of sleeps in the kernel");
}

TEST(all_kinds_of_unseen_time_add_up_and_the_largest_is_named)
{
	spend(*state, 100, BUDGET_RUNNING, 9800);
	sleep_in(*state, 101, &activity_futex, 90);
	sleep_in(*state, 202, &activity_condition, 109);
	assert_verdict(LEVEL_NONE, "not the problem");
	sleep_in(*state, 202, &activity_condition, 1);
	assert_verdict(LEVEL_UNKNOWN, "Not seen in app (pid 200): 110.00 ms of waits in a lock");
	assert_not_said("that were seen");
}

TEST(a_major_verdict_names_unseen_time_that_exceeds_the_locks)
{
	WAITS(.waiter = 101, .holder = 100, .count = 200, .length = 10);
	sleep_in(*state, 102, &activity_futex, 2000);
	sleep_in(*state, 103, &activity_stopped, DURATION);
	assert_not_said("Not seen");
	assert_not_said("stopped");
	sleep_in(*state, 102, &activity_futex, 1);
	assert_verdict(LEVEL_MAJOR, "Not seen in app (pid 100): 2.00 s of futex sleeps");
}

TEST(stopped_threads_are_named_from_a_tenth_of_the_trace_on)
{
	sleep_in(*state, 100, &activity_idle, DURATION);
	sleep_in(*state, 200, &activity_stopped, 999);
	assert_not_said("stopped");
	sleep_in(*state, 200, &activity_stopped, 1);
	assert_verdict(LEVEL_NONE, "The threads that could run were idle");
	assert_verdict(LEVEL_NONE, "Threads in app (pid 200) were stopped");
}

TEST(pauses_are_named_from_2_percent_of_the_trace_and_of_the_busy_time_on)
{
	spend(*state, 100, BUDGET_RUNNING, 1000);
	sleep_in(*state, 101, &activity_paused, 199);
	assert_not_said("paused");
	sleep_in(*state, 101, &activity_paused, 1);
	assert_verdict(LEVEL_NONE, "Threads in app (pid 100) were also paused for 200.00 ms");
	spend(*state, 100, BUDGET_RUNNING, 9001);
	assert_not_said("paused");
}

TEST(a_pool_is_the_bottleneck_if_it_has_most_of_the_lock_time)
{
	WAITS(.lock = "pool@get", .address = 16, .waiter = 101, .holder = 100, .count = 300,
	      .length = 10);
	assert_verdict(LEVEL_MAJOR,
		       "An exhausted pool is the bottleneck. Pools and locks took 100%");
	spend(*state, 100, BUDGET_RUNNING, 4000);
	spend(*state, 100, BUDGET_KERNEL_LOCKS, 2900);
	assert_verdict(LEVEL_MAJOR, "An exhausted pool is a bottleneck.");
	spend(*state, 100, BUDGET_KERNEL_LOCKS, 200);
	assert_verdict(LEVEL_MAJOR, "Locks are the bottleneck. They took 60%");
}

TEST(possible_idling_is_no_doubt_if_the_other_locks_are_major)
{
	spend(*state, 100, BUDGET_RUNNING, 3000);
	WAITS(.waiter = 101, .holder = 102, .count = 500, .length = 10, .state = STATE_ASLEEP,
	      .asleep_in = "pipe_read");
	spend(*state, 100, BUDGET_KERNEL_LOCKS, 1900);
	assert_verdict(LEVEL_MAJOR, "unless");
	spend(*state, 100, BUDGET_KERNEL_LOCKS, 200);
	assert_not_said("unless");
}

TEST(a_hang_has_its_share_only_with_a_budget)
{
	struct scene *scene = *state;

	spend(scene, 100, BUDGET_RUNNING, 3 * DURATION);
	WAITS(.waiter = 101, .holder = 100, .count = 1, .length = DURATION, .is_unfinished = true);
	assert_verdict(LEVEL_MAJOR, "In all, locks took 25%");
	scene->profile->budget.is_kept = false;
	assert_verdict(LEVEL_MAJOR, "There is a hang");
	assert_not_said("In all");
}

TEST(without_a_budget_it_says_what_was_looked_for)
{
	struct scene *scene = *state;
	struct profile *profile = scene->profile;

	profile->budget.is_kept = false;
	assert_string_equal(explained(scene)->verdict, "No wait for a lock was seen.");
	profile->untraced_types = ~(WAIT_KIND_BIT(WAIT_MUTEX) | WAIT_KIND_BIT(WAIT_SPINLOCK) |
				    WAIT_KIND_BIT(WAIT_SEMAPHORE) | WAIT_KIND_BIT(WAIT_USER_MUTEX));
	scene->query.filter.rejected_types = WAIT_KIND_BIT(WAIT_SPINLOCK);
	assert_verdict(
		LEVEL_UNKNOWN,
		"No wait for a lock was seen. Only these types of lock were looked at: semaphore, mutex, user-mutex.");
	for (int i = 0; i < 3; i++) {
		profile->is_narrowed = i == 0;
		profile->runs.items->min_wait = i == 1;
		if (i == 2)
			vec_push(&scene->query.filter.pids, 100);
		assert_verdict(LEVEL_UNKNOWN, "No wait that passes the filters was seen.");
	}
	WAITS(.waiter = 101, .holder = 102, .count = 9, .length = 100, .state = STATE_ASLEEP,
	      .asleep_in = "ep_poll", .asleep_from = "take");
	assert_verdict(LEVEL_UNKNOWN, "are of a pool's idle threads");
	WAITS(.lock = "other", .address = 16, .waiter = 103, .holder = 104, .count = 9,
	      .length = 10);
	assert_verdict(LEVEL_UNKNOWN, "These locks were waited for most.");
}

/* NULL for none. */
static void assert_only_caveat(struct scene *scene, const char *text)
{
	assert_int_equal(explained(scene)->caveats.nr, !!text);
	if (text)
		assert_string_equal(scene->explanation->caveats.items[0], text);
}

TEST(each_gap_in_the_trace_has_its_caveat)
{
	struct scene *scene = *state;
	struct profile *profile = scene->profile;

	profile->keys &= ~HOLDER_KEYS;
	assert_only_caveat(scene, NULL);
	WAITS(.waiter = 101, .holder = 100, .count = 198, .length = 10);
	assert_only_caveat(scene, "not seen: holders, which take -o or --explain when tracing");
	profile->keys |= HOLDER_KEYS;
	profile->failures[FAILURE_TASK] = 1;
	assert_only_caveat(scene, NULL);
	profile->failures[FAILURE_TASK] = 2;
	assert_only_caveat(scene,
			   "unsure: 1% of the waits were lost or not fully recorded. Raise -M");
	profile->failures[FAILURE_TASK] = 0;
	profile->diagnostics[DIAG_LOST_HOLDER_EVENTS] = 1;
	assert_only_caveat(scene, "unsure: holders changed faster than they could be followed");
	profile->diagnostics[DIAG_LOST_HOLDER_EVENTS] = 0;
	profile->has_user_locks = false;
	assert_only_caveat(scene, "not seen: locks of user space");
	profile->has_other_waits = false;
	assert_only_caveat(scene, "not seen: locks of user space, and the kernel's other waits");
	profile->has_user_locks = true;
	assert_only_caveat(scene, "not seen: the kernel's other waits");
	profile->has_other_waits = true;
	sleep_in(scene, 102, &activity_overflow, 1);
	assert_only_caveat(
		scene, "not seen: threads or sleeps that found no room in the tables. Raise -M");
}

TEST(unsampled_spinning_is_a_caveat_only_if_it_could_make_the_level_major)
{
	struct scene *scene = *state;

	spend(scene, 100, BUDGET_RUNNING, 999);
	assert_only_caveat(scene, NULL);
	spend(scene, 100, BUDGET_RUNNABLE, 1);
	spend(scene, 101, BUDGET_IO, 4000);
	assert_int_equal(explained(scene)->caveats.nr, 1);
	scene->profile->sampling.hz = 99;
	assert_only_caveat(scene, NULL);
	scene->profile->sampling.hz = 0;
	spend(scene, 101, BUDGET_IO, 1);
	assert_only_caveat(scene, NULL);
	spend(scene, 100, BUDGET_RUNNING, 5000);
	spend(scene, 102, BUDGET_USER_LOCKS, 5000);
	assert_only_caveat(scene, NULL);
}

TEST(a_finding_takes_1_percent_and_the_ten_largest_are_kept)
{
	spend(*state, 100, BUDGET_RUNNING, 9801);
	WAITS(.lock = "under", .address = 1, .waiter = 101, .holder = 100, .count = 99,
	      .length = 1);
	WAITS(.lock = "at", .address = 2, .waiter = 101, .holder = 100, .count = 100, .length = 1);
	assert_int_equal(explained(*state)->findings.nr, 1);
	assert_float_equal(explained(*state)->findings.items->percent, 1, 0.001);
	for (uint64_t i = 0; i < 11; i++)
		WAITS(.lock = &"abcdefghijk"[i], .address = 8 + i, .waiter = 101, .holder = 100,
		      .count = 200 + i, .length = 1);
	assert_int_equal(explained(*state)->findings.nr, 10);
	for (uint64_t i = 0; i < 10; i++)
		assert_int_equal(explained(*state)->findings.items[i].nr_waits, 210 - i);
}

TEST(a_stall_comes_first_then_a_deadlock_however_small_then_a_hang_then_cost)
{
	static const char *const order[] = { "stalled", "cycle", "hung", "costly" };
	struct scene *scene = *state;
	struct profile *profile = scene->profile;
	const struct row *rows;
	struct subject subject;

	WAITS(.lock = "costly", .address = 1, .waiter = 101, .holder = 100, .count = 900,
	      .length = 10);
	WAITS(.lock = "hung", .address = 2, .waiter = 102, .holder = 100, .count = 1,
	      .length = 4000, .is_unfinished = true);
	WAITS(.lock = "cycle", .address = 3, .waiter = 103, .holder = 103, .count = 1, .length = 1);
	WAITS(.lock = "stalled", .address = 4, .waiter = 104, .holder = 100, .count = 1,
	      .length = 999);
	rows = profile->blame.items;
	subject = rows[2].subject;
	vec_push(&profile->rows, deadlock_row(&subject, subject.holder));
	profile->stall = (struct stall){ 1,
					 { .subject = rows[3].subject,
					   .length = 999 * NS_PER_MS,
					   .reason = { .time = 700 * NS_PER_MS,
						       .state = STATE_RUNNABLE } } };
	assert_int_equal(explained(scene)->findings.nr, ARRAY_SIZE(order));
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		assert_string_equal(scene->explanation->findings.items[i].subject.lock->name,
				    order[i]);
	assert_cause("holder-preempted");
	assert_float_equal(scene->explanation->findings.items->percent, 100.0 * 999 / 14000, 0.001);
	assert_int_equal(scene->explanation->findings.items->hold, 700 * NS_PER_MS);
	assert_int_equal(scene->explanation->findings.items->nr_threads, 1);
	assert_int_equal(scene->explanation->findings.items->waiters->process->pid, 100);
}

TEST(followers_waits_move_to_idle_in_the_budget_and_at_their_site)
{
	struct scene *scene = *state;
	const struct subject subject = { .stack = USER_STACK(scene->profile, "take"),
					 .thread = task(scene, 101),
					 .process = task(scene, 100) };
	const struct explanation *explanation;

	spend(scene, 103, BUDGET_USER_LOCKS, 7);
	spend(scene, 101, BUDGET_IDLE, 300);
	sleep_in(scene, 104, &activity_turns, 20);
	vec_push(&scene->profile->rows, activity_row(&subject, &activity_turns, 300 * NS_PER_MS));
	for (uint32_t id = 101; id <= 102; id++)
		WAITS(.waiter = id, .holder = 105, .count = 20, .length = 100,
		      .state = STATE_ASLEEP, .asleep_in = "ep_poll", .asleep_from = "take");
	explanation = explained(scene);
	assert_int_equal(explanation->budget.values[BUDGET_USER_LOCKS], 7 * NS_PER_MS);
	assert_int_equal(explanation->budget.values[BUDGET_IDLE], 4320 * NS_PER_MS);
	assert_int_equal(explanation->unseen, 20 * NS_PER_MS);
	assert_int_equal(explanation->sites.nr, 2);
	assert_ptr_equal(explanation->sites.items->activity, &activity_idle);
	assert_int_equal(explanation->sites.items->time, 4300 * NS_PER_MS);
	assert_int_equal(explanation->sites.items->threads, 2);
}

static void name_process(struct scene *scene, uint32_t id, const char *comm)
{
	profile_task(scene->profile, id, 0, &(struct task){ .pid = (int32_t)id, .comm = comm });
}

TEST(busy_services_come_by_level_and_name)
{
	static const char *const names[] = { "quiet", "b", "a", "minor", "unseen", "major" };
	struct scene *scene = *state;
	const struct services *services;

	spend(scene, 100, BUDGET_RUNNING, 99);
	spend(scene, 100, BUDGET_IDLE, 9901);
	spend(scene, 201, BUDGET_RUNNING, 60);
	spend(scene, 202, BUDGET_RUNNING, 60);
	spend(scene, 203, BUDGET_RUNNING, 60);
	spend(scene, 300, BUDGET_RUNNING, 100 * DURATION);
	spend(scene, 400, BUDGET_RUNNING, 9000);
	spend(scene, 400, BUDGET_USER_LOCKS, 1000);
	sleep_in(scene, 500, &activity_futex, 2000);
	WAITS(.waiter = 601, .holder = 602, .count = 200, .length = 10);
	for (uint32_t i = 0; i < ARRAY_SIZE(names); i++)
		name_process(scene, 100 * (i + 1), names[i]);
	assert_verdict(LEVEL_NONE, "Locks are not the problem");
	scene->profile->has_all_tasks = true;
	assert_verdict(LEVEL_NONE,
		       "a bottleneck for a part of the machine. In all, they took 0.3%");
	services = &scene->explanation->services;
	assert_int_equal(services->nr, 5);
	for (size_t i = 0; i < services->nr; i++)
		assert_string_equal(services->items[i].name, names[5 - i]);
	assert_int_equal(services_count(services, LEVEL_NONE), 2);

	/* Picking tasks in any way makes it a report on those. */
	for (int i = 0; i < 3; i++) {
		struct filter *filter = &scene->query.filter;

		filter_free(filter);
		for (uint32_t id = 300; id <= 400; id += 100) {
			if (i < 2)
				vec_push(i ? &filter->pids : &filter->tids, id);
			else
				vec_push(&filter->names, names[id / 100 - 1]);
		}
		assert_int_equal(explained(scene)->services.nr, 2);
		assert_false(scene->explanation->is_system_wide);
	}
}

static void nap_in(struct scene *scene, uint32_t id, const char *call, const char *function,
		   uint64_t time)
{
	spend(scene, id, BUDGET_IDLE, time);
	vec_push(
		&scene->profile->rows,
		activity_row(&(struct subject){ .stack = USER_STACK(scene->profile, call, function),
						.thread = task(scene, id),
						.process = task(scene, id / 100 * 100) },
			     &activity_futex, time * NS_PER_MS));
}

TEST(a_site_is_a_function_with_its_largest_stack_and_each_thread_once)
{
	const struct activity_site *sites;

	nap_in(*state, 101, "libc.so.6|read", "pop", 100);
	nap_in(*state, 101, "libc.so.6|poll", "pop", 400);
	nap_in(*state, 102, "libc.so.6|read", "pop", 200);
	nap_in(*state, 103, "libc.so.6|read", "join", 600);
	assert_verdict(LEVEL_UNKNOWN, "in app (pid 100): 1.30 s of futex sleeps");
	nap_in(*state, 201, "libc.so.6|read", "pop", 300);
	assert_verdict(LEVEL_UNKNOWN, "in app (pid 100) and other processes: 1.60 s");
	assert_int_equal(explained(*state)->sites.nr, 2);
	sites = explained(*state)->sites.items;
	assert_string_equal(sites->stack->frames[0]->function, "poll");
	assert_int_equal(sites->time, 1000 * NS_PER_MS);
	assert_int_equal(sites->threads, 3);
	assert_true(sites[0].has_other_processes && !sites[1].has_other_processes);
}

TEST(the_kernels_unseen_time_is_named_if_it_is_the_largest_and_alone)
{
	spend(*state, 100, BUDGET_UNCLASSIFIED, 2000);
	sleep_in(*state, 101, &activity_futex, 1000);
	assert_verdict(LEVEL_UNKNOWN, "Not seen: 2.00 s of sleeps in the kernel");
	assert_not_said("futex");
	/* Only time that has no bound is named beside it. */
	sleep_in(*state, 102, activity_named("go"), 1);
	assert_verdict(LEVEL_UNKNOWN, "Go's mutexes");
	assert_not_said("futex");
}

TEST(idle_threads_may_have_been_busy_in_their_unseen_time)
{
	spend(*state, 100, BUDGET_RUNNING, 300);
	sleep_in(*state, 101, &activity_futex, 100);
	assert_verdict(LEVEL_NONE, "idle for all but 400.00 ms");
}

TEST(fibers_are_mentioned_from_2_percent_of_the_trace_and_of_the_busy_time_on)
{
	const char *words = "counts like that of threads";

	spend(*state, 100, BUDGET_RUNNING, 1000);
	spend(*state, FIBERS_OF_PROCESS | 100, BUDGET_USER_LOCKS, 100);
	spend(*state, FIBERS_OF_PROCESS | 200, BUDGET_USER_LOCKS, 99);
	spend(*state, FIBERS_OF_PROCESS | 200, BUDGET_IDLE, 5000);
	assert_not_said(words);
	spend(*state, FIBERS_OF_PROCESS | 200, BUDGET_USER_LOCKS, 1);
	assert_verdict(LEVEL_MINOR, words);
	spend(*state, 100, BUDGET_RUNNING, 9000);
	assert_not_said(words);
}

TEST(without_a_budget_shares_are_of_all_waiting)
{
	struct scene *scene = *state;

	WAITS(.waiter = 101, .holder = 100, .count = 30, .length = 10);
	WAITS(.lock = "other", .address = 16, .waiter = 101, .holder = 100, .count = 10,
	      .length = 10);
	budget_clear(&scene->profile->budget);
	scene->profile->budget.is_kept = false;
	assert_float_equal(explained(scene)->findings.items[0].percent, 75, 0.001);
	assert_float_equal(explained(scene)->findings.items[1].percent, 25, 0.001);
}

static bool has_gain(struct scene *scene, size_t index)
{
	return explained(scene)->findings.items[index].gain.mean_wait;
}

TEST(neither_a_deadlock_nor_a_hang_nor_possible_idling_has_a_gain)
{
	struct scene *scene = *state;
	struct subject subject;

	scene->profile->budget.cpu_time = scene->profile->duration;
	WAITS(.lock = "cycle", .address = 1, .waiter = 101, .holder = 101, .count = 50,
	      .length = 10);
	WAITS(.lock = "hung", .address = 2, .waiter = 102, .holder = 100, .count = 1,
	      .length = 8000);
	WAITS(.lock = "idle", .address = 3, .waiter = 103, .holder = 100, .count = 40, .length = 10,
	      .state = STATE_ASLEEP, .asleep_in = "pipe_read");
	WAITS(.lock = "busy", .address = 4, .waiter = 104, .holder = 100, .count = 30,
	      .length = 10);
	subject = scene->profile->blame.items->subject;
	vec_push(&scene->profile->rows, deadlock_row(&subject, subject.holder));
	for (size_t i = 0; i < 4; i++)
		assert_int_equal(has_gain(scene, i), i == 3);
}

TEST(locks_under_1_percent_stay_with_their_class)
{
	spend(*state, 100, BUDGET_RUNNING, 9820);
	WAITS(.address = 8, .waiter = 101, .holder = 102, .count = 9, .length = 10);
	WAITS(.address = 16, .waiter = 201, .holder = 202, .count = 9, .length = 10);
	assert_int_equal(explained(*state)->findings.nr, 1);
	assert_int_equal(explained(*state)->findings.items->nr_locks, 2);
}

TEST(a_major_services_finding_precedes_larger_ones_only_on_a_whole_machine)
{
	struct scene *scene = *state;
	const struct finding *findings;

	spend(scene, 100, BUDGET_RUNNING, 43000);
	WAITS(.lock = "large", .address = 16, .waiter = 101, .holder = 100, .count = 500,
	      .length = 10);
	WAITS(.waiter = 201, .holder = 200, .count = 200, .length = 10);
	name_process(scene, 200, "small");
	assert_string_equal(explained(scene)->findings.items->subject.lock->name, "large");
	scene->profile->has_all_tasks = true;
	assert_int_equal(explained(scene)->findings.nr, 2);
	findings = scene->explanation->findings.items;
	assert_string_equal(findings->subject.lock->name, "gate");
	assert_true(findings[0].is_among_services && findings[1].is_among_services);
	spend(scene, 100, BUDGET_RUNNING, 350000);
	assert_float_equal(explained(scene)->findings.items->percent, 0.5, 0.001);
}

TEST(an_open_stall_is_a_hang_that_goes_on)
{
	struct scene *scene = *state;

	WAITS(.waiter = 101, .holder = 100, .count = 1, .length = 4000, .is_unfinished = true);
	scene->profile->stall = (struct stall){ 1,
						{ .subject = scene->profile->blame.items->subject,
						  .length = 4000 * NS_PER_MS,
						  .unfinished = true } };
	assert_verdict(LEVEL_MAJOR, "had waited at least 4.00 s for gate, held by app (tid 100).");
	assert_true(scene->explanation->findings.items->hang.goes_on);
}

TEST(a_stall_behind_a_chain_is_about_the_last_lock_and_where_that_was_taken)
{
	struct scene *scene = *state;
	struct profile *profile = scene->profile;
	const struct finding *finding;
	struct subject outer, inner;

	WAITS(.waiter = 101, .holder = 202, .count = 2, .length = 2000);
	WAITS(.lock = "inner", .address = 16, .waiter = 202, .holder = 303, .count = 2,
	      .length = 1500);
	outer = profile->blame.items[0].subject;
	inner = profile->blame.items[1].subject;
	inner.stack = USER_STACK(profile, "flush");
	profile->slowest.limit = 1;
	slowest_add(&profile->slowest,
		    &(struct slow){ .subject = inner, .length = 1500 * NS_PER_MS });
	profile->stall.trigger = NS_PER_SEC;
	profile->stall.wait = (struct slow){ .subject = outer, .length = 2000 * NS_PER_MS };
	profile->stall.wait.reason = (struct reason){
		.chain = profile_link(profile, &(struct link){ .lock = inner.lock,
							       .holder = inner.holder,
							       .type = inner.type,
							       .state = STATE_RUNNING }),
		.time = 1500 * NS_PER_MS,
		.state = STATE_ASLEEP,
	};
	finding = explained(scene)->findings.items;
	assert_ptr_equal(finding->subject.lock, inner.lock);
	assert_ptr_equal(finding->subject.stack, inner.stack);
	assert_ptr_equal(finding->outer, outer.lock);
	assert_ptr_equal(finding->holders->holder, inner.holder);
	assert_ptr_equal(finding->waiters->process, outer.process);
	assert_int_equal(finding->time, 2000 * NS_PER_MS);
}

TEST(a_service_whose_time_is_all_unseen_is_listed_from_1_percent_on)
{
	sleep_in(*state, 100, &activity_futex, 99);
	assert_int_equal(explained(*state)->services.nr, 0);
	sleep_in(*state, 100, &activity_futex, 2);
	assert_int_equal(explained(*state)->services.nr, 1);
}

/* The holder was itself waiting for the lock of @inner. */
static void chain_to(struct profile *profile, struct reason *reason, const struct subject *inner)
{
	reason->state = STATE_ASLEEP;
	reason->chain = profile_link(profile, &(struct link){ .lock = inner->lock,
							      .holder = inner->holder,
							      .type = inner->type,
							      .state = STATE_RUNNING });
}

TEST(a_stall_replaces_a_finding_of_only_its_wait_and_takes_over_its_outer_lock)
{
	struct scene *scene = *state;
	struct profile *profile = scene->profile;
	struct subject outer, inner, own;

	WAITS(.waiter = 101, .holder = 202, .count = 100, .length = 10);
	WAITS(.lock = "inner", .address = 16, .waiter = 202, .holder = 303, .count = 1,
	      .length = 2000);
	WAITS(.lock = "own", .address = 24, .waiter = 404, .holder = 202, .count = 1, .length = 1);
	outer = profile->blame.items[0].subject;
	inner = profile->blame.items[1].subject;
	own = profile->blame.items[2].subject;
	chain_to(profile, profile->blame.items[0].stats.reasons.items, &inner);
	profile->stall = (struct stall){ 1, { .subject = inner, .length = 2 * NS_PER_SEC } };
	assert_int_equal(explained(scene)->findings.nr, 1);
	assert_ptr_equal(scene->explanation->findings.items->outer, outer.lock);

	/* The outer lock of its own chain comes first. */
	profile->stall.wait.subject = own;
	profile->stall.wait.reason.time = 2 * NS_PER_SEC;
	chain_to(profile, &profile->stall.wait.reason, &inner);
	assert_int_equal(explained(scene)->findings.nr, 1);
	assert_ptr_equal(scene->explanation->findings.items->outer, own.lock);

	WAITS(.lock = "inner", .address = 16, .waiter = 202, .holder = 303, .count = 1,
	      .length = 1);
	assert_int_equal(explained(scene)->findings.nr, 2);
}

TEST(a_stall_has_its_date_and_its_waiters_service)
{
	struct scene *scene = *state;
	struct slow *wait = &scene->profile->stall.wait;

	setenv("TZ", "UTC", 1);
	tzset();
	WAITS(.waiter = 101, .holder = 202, .count = 1, .length = 2000);
	scene->profile->stall.trigger = NS_PER_SEC;
	*wait = (struct slow){ .subject = scene->profile->blame.items->subject,
			       .start = (24 * 3600 + 3723) * NS_PER_SEC + 456 * NS_PER_MS,
			       .length = 2 * NS_PER_SEC };
	wait->subject.cgroup = profile_cgroup(
		scene->profile, &(struct cgroup){ .path = "/system.slice/shop.service" });
	assert_verdict(LEVEL_MAJOR, "A stall began on 1970-01-02 at 01:02:03.456: app (tid 101)");
	assert_string_equal(scene->explanation->findings.items->waiters->service, "shop.service");
	assert_float_equal(scene->explanation->findings.items->waiters->percent, 100, 0.001);
}

static void wait_without_lock(struct scene *scene, uint32_t id, const char *caller, uint64_t time)
{
	add_wait(scene->profile,
		 (struct subject){ .stack = STACK(scene->profile, caller),
				   .thread = task(scene, id),
				   .process = task(scene, id / 100 * 100),
				   .type = WAIT_MUTEX },
		 (struct span){ .total = time * NS_PER_MS });
	spend(scene, id, BUDGET_KERNEL_LOCKS, time);
}

TEST(a_services_finding_without_a_lock_is_recognized_by_its_stack)
{
	struct scene *scene = *state;
	const struct finding *findings;

	scene->profile->has_all_tasks = true;
	spend(scene, 100, BUDGET_RUNNING, 43000);
	wait_without_lock(scene, 101, "large", 5000);
	wait_without_lock(scene, 201, "stalled", 2000);
	name_process(scene, 200, "small");
	assert_int_equal(explained(scene)->findings.nr, 2);
	findings = scene->explanation->findings.items;
	assert_string_equal(subject_caller(&findings->subject)->function, "stalled");
	assert_true(findings[0].is_services_worst && !findings[1].is_services_worst);
}

TEST(services_of_one_level_come_by_their_lock_time_and_each_has_its_own_share)
{
	struct scene *scene = *state;
	const struct service *services;

	spend(scene, 100, BUDGET_RUNNING, 1000);
	spend(scene, 100, BUDGET_USER_LOCKS, 3000);
	spend(scene, 200, BUDGET_RUNNING, 6000);
	spend(scene, 200, BUDGET_USER_LOCKS, 1000);
	spend(scene, 200, BUDGET_KERNEL_LOCKS, 3000);
	name_process(scene, 200, "db");
	services = explained(scene)->services.items;
	assert_string_equal(services[0].name, "db");
	assert_int_equal(services[0].lock_time, 4 * NS_PER_SEC);
	assert_float_equal(services[0].lock_percent, 40, 0.001);
	assert_int_equal(services[1].lock_time, 3 * NS_PER_SEC);
	assert_float_equal(services[1].lock_percent, 75, 0.001);
}

TEST(a_hang_has_its_longest_wait_and_the_lock_that_its_threads_wait_for)
{
	struct scene *scene = *state;
	struct profile *profile = scene->profile;
	struct subject inner;

	WAITS(.waiter = 101, .holder = 100, .count = 1, .length = 5000, .is_unfinished = true);
	WAITS(.waiter = 102, .holder = 100, .count = 1, .length = 4000, .is_unfinished = true);
	WAITS(.waiter = 103, .holder = 100, .count = 1, .length = 1);
	inner = profile->blame.items->subject;
	inner.lock = profile_lock(profile, &(struct lock){ .address = 16, .name = "inner" });
	vec_for_each(row, &profile->blame)
		chain_to(profile, row->stats.reasons.items, &inner);
	assert_verdict(LEVEL_MAJOR, "There is a hang: 2 threads waited for gate for 5.00 s,");
	assert_ptr_equal(scene->explanation->findings.items->subject.lock, inner.lock);
}

TEST(clearing_makes_only_that_activity_at_that_site_idle)
{
	struct profile *profile = ((struct scene *)*state)->profile;
	const struct stack *take = USER_STACK(profile, "take"), *nap = USER_STACK(profile, "nap");
	const struct activity_site all[] = {
		{ .stack = nap, .activity = &activity_turns, .threads = 1, .time = 4000 },
		{ .stack = take, .activity = &activity_futex, .threads = 1, .time = 3000 },
		{ .stack = take, .activity = &activity_turns, .threads = 2, .time = 200 },
		{ .stack = nap, .activity = &activity_idle, .threads = 1, .time = 1 },
		{ .stack = take, .activity = &activity_idle, .threads = 3, .time = 30 },
	};
	const struct activity_site left[] = {
		all[0],
		all[1],
		{ .stack = take, .activity = &activity_idle, .threads = 3, .time = 230 },
		all[3]
	};
	struct activity_sites sites = {};

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		activity_sites_add(&sites, &all[i]);
	activity_sites_clear(&sites, USER_STACK(profile, "libc.so.6|read", "take"),
			     &activity_turns);
	activity_sites_sort(&sites);
	assert_int_equal(sites.nr, ARRAY_SIZE(left));
	for (size_t i = 0; i < ARRAY_SIZE(left); i++) {
		assert_ptr_equal(sites.items[i].stack, left[i].stack);
		assert_ptr_equal(sites.items[i].activity, left[i].activity);
		assert_int_equal(sites.items[i].threads, left[i].threads);
		assert_int_equal(sites.items[i].time, left[i].time);
	}
	vec_free(&sites);
}

TEST(followers_waits_for_a_kernel_lock_leave_that_part_of_the_budget)
{
	struct scene *scene = *state;

	WAITS(.waiter = 101, .holder = 102, .count = 20, .length = 100, .state = STATE_ASLEEP,
	      .asleep_in = "ep_poll", .asleep_from = "take");
	scene->profile->rows.items->subject.type = WAIT_MUTEX;
	scene->profile->blame.items->subject.type = WAIT_MUTEX;
	spend(scene, 101, BUDGET_KERNEL_LOCKS, 2007);
	assert_int_equal(explained(scene)->budget.values[BUDGET_KERNEL_LOCKS], 7 * NS_PER_MS);
}

TEST(the_largest_finding_stays_first_if_locks_are_the_machines_bottleneck_too)
{
	struct scene *scene = *state;

	scene->profile->has_all_tasks = true;
	spend(scene, 100, BUDGET_RUNNING, 28000);
	WAITS(.lock = "large", .address = 16, .waiter = 101, .holder = 100, .count = 500,
	      .length = 10);
	WAITS(.waiter = 201, .holder = 200, .count = 200, .length = 10);
	name_process(scene, 200, "small");
	assert_string_equal(explained(scene)->findings.items->subject.lock->name, "large");
	spend(scene, 100, BUDGET_RUNNING, 1);
	assert_string_equal(explained(scene)->findings.items->subject.lock->name, "gate");
}

TEST(a_major_services_finding_has_a_gain)
{
	struct scene *scene = *state;

	scene->profile->budget.cpu_time = scene->profile->duration;
	spend(scene, 100, BUDGET_RUNNING, 8000);
	WAITS(.waiter = 101, .holder = 100, .count = 200, .length = 10);
	assert_int_equal(explained(scene)->services.items->worst.gain.mean_wait, 10 * NS_PER_MS);
}

TEST(a_process_is_named_by_its_pid_in_the_users_namespace)
{
	struct scene *scene = *state;

	sleep_in(scene, 101, &activity_futex, DURATION);
	profile_task(scene->profile, 100, 0, &(struct task){ .pid = 7, .comm = "app" });
	assert_verdict(LEVEL_UNKNOWN, "Not seen in app (pid 7)");
}

TEST(fibers_are_called_by_their_own_name)
{
	spend(*state, FIBERS_OF_PROCESS | 101, BUDGET_USER_LOCKS, 2000);
	name_process(*state, FIBERS_OF_PROCESS | 101, "goroutines");
	assert_verdict(LEVEL_MAJOR, "The time of goroutines counts");
}

TEST(a_stall_at_an_unknown_lock_replaces_only_the_finding_at_its_own_stack)
{
	const char *const callers[] = { "stalled", "unrelated" };
	struct scene *scene = *state;
	struct profile *profile = scene->profile;

	for (uint32_t i = 0; i < ARRAY_SIZE(callers); i++) {
		const struct subject subject = { .stack = STACK(profile, callers[i]),
						 .thread = task(scene, 101 + i),
						 .process = task(scene, 100),
						 .type = WAIT_MUTEX };

		vec_push(&profile->rows, blocked_row(&subject, (4 + 5 * i) * NS_PER_SEC, false));
	}
	profile->stall = (struct stall){ .trigger = 1,
					 .wait = { .subject = profile->rows.items->subject,
						   .length = 4 * NS_PER_SEC,
						   .unfinished = true } };
	assert_int_equal(explained(scene)->findings.nr, ARRAY_SIZE(callers));
	for (size_t i = 0; i < ARRAY_SIZE(callers); i++)
		assert_string_equal(
			subject_caller(&scene->explanation->findings.items[i].subject)->function,
			callers[i]);
}

#define SCENE(name) cmocka_unit_test_setup_teardown(name, open_scene, close_scene)

RUN_TESTS(SCENE(no_thread_is_no_idle_thread),
	  SCENE(unseen_time_that_could_raise_the_level_leaves_it_open),
	  SCENE(threads_that_only_sleep_are_idle_unless_that_is_unseen),
	  SCENE(unclassified_sleeps_in_the_kernel_are_unseen),
	  SCENE(goroutines_can_wait_however_busy_the_threads_are),
	  SCENE(one_stopped_process_among_others_is_no_doubt),
	  SCENE(minor_never_stands_beside_a_major_share),
	  SCENE(runnable_threads_get_the_caveat_on_spinning),
	  SCENE(one_hung_thread_among_many_busy_ones_is_a_hang),
	  SCENE(failed_waits_that_fill_the_trace_are_a_hang),
	  SCENE(a_hang_that_reclaim_has_caused_keeps_that_cause), SCENE(a_few_timeouts_are_none),
	  SCENE(a_long_wait_is_a_hang_sooner_only_if_it_is_the_one_that_is_open),
	  SCENE(a_hang_that_may_be_idling_is_not_cleared_by_busy_threads),
	  SCENE(one_process_is_not_given_the_unseen_time_of_all),
	  SCENE(many_waits_that_succeed_are_none),
	  SCENE(nor_is_a_thread_that_starves_while_others_take_turns),
	  SCENE(short_holds_are_not_called_long),
	  SCENE(nor_are_those_of_a_holder_that_mostly_waits_for_a_cpu),
	  SCENE(followers_of_a_leader_in_epoll_are_idle),
	  SCENE(threads_behind_other_code_in_epoll_are_not),
	  SCENE(a_holder_in_read_leaves_a_doubt_even_about_a_hang),
	  SCENE(locks_of_a_class_are_one_finding_only_if_their_threads_are_alike),
	  SCENE(many_small_locks_of_a_class_add_up),
	  SCENE(the_threads_must_be_busy_for_a_tenth_of_the_trace_and_wait_as_long_for_major),
	  SCENE(the_largest_part_of_the_rest_is_named),
	  SCENE(spinning_is_a_doubt_from_50_ms_on_and_is_already_busy_time),
	  SCENE(so_is_an_unclassified_sleep_which_has_no_process),
	  SCENE(all_kinds_of_unseen_time_add_up_and_the_largest_is_named),
	  SCENE(a_major_verdict_names_unseen_time_that_exceeds_the_locks),
	  SCENE(stopped_threads_are_named_from_a_tenth_of_the_trace_on),
	  SCENE(pauses_are_named_from_2_percent_of_the_trace_and_of_the_busy_time_on),
	  SCENE(a_pool_is_the_bottleneck_if_it_has_most_of_the_lock_time),
	  SCENE(possible_idling_is_no_doubt_if_the_other_locks_are_major),
	  SCENE(a_hang_has_its_share_only_with_a_budget),
	  SCENE(without_a_budget_it_says_what_was_looked_for),
	  SCENE(each_gap_in_the_trace_has_its_caveat),
	  SCENE(unsampled_spinning_is_a_caveat_only_if_it_could_make_the_level_major),
	  SCENE(a_finding_takes_1_percent_and_the_ten_largest_are_kept),
	  SCENE(a_stall_comes_first_then_a_deadlock_however_small_then_a_hang_then_cost),
	  SCENE(followers_waits_move_to_idle_in_the_budget_and_at_their_site),
	  SCENE(busy_services_come_by_level_and_name),
	  SCENE(a_site_is_a_function_with_its_largest_stack_and_each_thread_once),
	  SCENE(the_kernels_unseen_time_is_named_if_it_is_the_largest_and_alone),
	  SCENE(idle_threads_may_have_been_busy_in_their_unseen_time),
	  SCENE(fibers_are_mentioned_from_2_percent_of_the_trace_and_of_the_busy_time_on),
	  SCENE(without_a_budget_shares_are_of_all_waiting),
	  SCENE(neither_a_deadlock_nor_a_hang_nor_possible_idling_has_a_gain),
	  SCENE(locks_under_1_percent_stay_with_their_class),
	  SCENE(a_major_services_finding_precedes_larger_ones_only_on_a_whole_machine),
	  SCENE(an_open_stall_is_a_hang_that_goes_on),
	  SCENE(a_stall_behind_a_chain_is_about_the_last_lock_and_where_that_was_taken),
	  SCENE(a_service_whose_time_is_all_unseen_is_listed_from_1_percent_on),
	  SCENE(a_stall_replaces_a_finding_of_only_its_wait_and_takes_over_its_outer_lock),
	  SCENE(a_stall_has_its_date_and_its_waiters_service),
	  SCENE(a_services_finding_without_a_lock_is_recognized_by_its_stack),
	  SCENE(services_of_one_level_come_by_their_lock_time_and_each_has_its_own_share),
	  SCENE(a_hang_has_its_longest_wait_and_the_lock_that_its_threads_wait_for),
	  SCENE(clearing_makes_only_that_activity_at_that_site_idle),
	  SCENE(followers_waits_for_a_kernel_lock_leave_that_part_of_the_budget),
	  SCENE(the_largest_finding_stays_first_if_locks_are_the_machines_bottleneck_too),
	  SCENE(a_major_services_finding_has_a_gain),
	  SCENE(a_process_is_named_by_its_pid_in_the_users_namespace),
	  SCENE(fibers_are_called_by_their_own_name),
	  SCENE(a_stall_at_an_unknown_lock_replaces_only_the_finding_at_its_own_stack))
