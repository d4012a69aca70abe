// SPDX-License-Identifier: BSD-2-Clause
/* The rules of docs/holders.md, each as a few events and the parts into which they cut one wait. */
#include <stdio.h>

#include "base/units.h"
#include "blame/blame.h"
#include "unit.h"

/* The task whose waits are checked. Other tasks, and locks and stacks, are small numbers too. */
#define W 9

#define MAX_PARTS 6
#define TEXT_SIZE 256

struct story {
	const char *name;
	uint64_t unit;	  /* of all its times; a microsecond if 0 */
	uint8_t types[4]; /* it holds for each, as the type of the events with none; a mutex if 0 */
	struct holder_event events[10]; /* about lock 1, unless they name another */
	const char *parts[MAX_PARTS];	/* in any order */
	const char *holds;		/* those reported with any task's wait; unchecked if NULL */
};

#define EVENT(what, when, who, ...)                                                 \
	{                                                                           \
		.kind = HOLDER_##what, .time = (when), .locker = (who), __VA_ARGS__ \
	}
#define BEGIN(...)		     EVENT(WAIT_BEGIN, __VA_ARGS__)
#define PHASE(...)		     EVENT(WAIT_PHASE, __VA_ARGS__)
#define END(...)		     EVENT(WAIT_END, __VA_ARGS__)
#define ACQUIRE(...)		     EVENT(ACQUIRE, __VA_ARGS__)
#define RELEASE(...)		     EVENT(RELEASE, __VA_ARGS__)
#define NOT_OWNER(...)		     EVENT(NOT_OWNER, __VA_ARGS__)
#define UNPINNED(...)		     EVENT(UNPINNED, __VA_ARGS__)
#define WAKEUP(when, who, whom, ...) EVENT(WAKEUP, when, who, .other = (whom), __VA_ARGS__)
#define PINNED(when, who, since, previous) \
	EVENT(PINNED, when, who, .start = (since), .last_sample = (previous))
#define STATE(when, who, from, to, ...) \
	EVENT(STATE, when, who, .was = STATE_##from, .state = STATE_##to, __VA_ARGS__)
#define SAMPLE(when, who, tick, how, ...)                                     \
	EVENT(SAMPLE, when, who, .start = (tick), .evidence = EVIDENCE_##how, \
	      .period_shift = SAMPLE_PERIOD_SHIFT, __VA_ARGS__)

#define OWNER(who, how) .other = (who), .state = STATE_##how
#define READER		.type = WAIT_RWSEM_READ
#define FAILED		.flags = END_FAILED
#define OWN_WORD	.flags = BEGIN_OWN_WORD
#define SAMPLED		.flags = EVENT_WHILE_SAMPLED, .period_shift = SAMPLE_PERIOD_SHIFT

/* How long ago the task left its CPU, was woken, and got a CPU again. */
#define AGO(left, woken, arrived) .off_cpu = { left, woken, arrived }

/* In this unit, the ticks are at the multiples of 16. */
#define TICK_16TH (1 << (SAMPLE_PERIOD_SHIFT - 4))

/* clang-format off */
static const struct story stories[] = {
	/* The owner field */
	{ .name = "an_owner_that_is_seen_late_has_held_the_lock_in_an_unknown_state",
	  .events = { BEGIN(0, W), PHASE(10, W, OWNER(1, ASLEEP)), END(30, W) },
	  .parts = { "10 by 1 observed", "20 by 1 asleep observed" }, .holds = "30 by 1" },
	{ .name = "an_owner_field_that_names_the_waiter_itself_shows_nothing",
	  .events = { BEGIN(0, W, OWNER(W, RUNNING)), END(10, W) },
	  .parts = { "10" }, .holds = "" },
	{ .name = "a_waiter_that_is_handed_the_lock_is_charged_from_then_on_and_has_one_hold",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), BEGIN(0, 2), RELEASE(10, 1),
		      PHASE(15, W, OWNER(2, RUNNABLE)), END(18, 2, .stack = 5),
		      WAKEUP(30, 2, W, .stack = 6), END(31, W) },
	  .parts = { "10 by 1 running observed", "6 handover", "3 by 2 runnable observed",
		     "12 by 2 running observed taken at 5" },
	  .holds = "10 by 1, 12 by 2 taken at 5" },
	{ .name = "a_waiter_that_is_handed_the_lock_does_not_blame_itself",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), BEGIN(0, 2), PHASE(10, 2, OWNER(W, RUNNABLE)),
		      END(14, W) },
	  .parts = { "10 by 1 running observed", "4 handover" }, .holds = "10 by 1" },
	{ .name = "a_holder_that_begins_to_wait_has_released_the_lock",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), BEGIN(10, 1), END(14, W) },
	  .parts = { "10 by 1 running observed", "4 handover" } },
	{ .name = "a_task_that_was_the_owner_100_us_ago_has_held_the_lock_until_now",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), NOT_OWNER(50, 2), NOT_OWNER(100, 1), END(104, W) },
	  .parts = { "100 by 1 running observed", "4 handover" } },
	{ .name = "a_task_that_was_the_owner_longer_ago_is_charged_only_until_then",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), PHASE(10, W, OWNER(1, RUNNING)),
		      NOT_OWNER(111, 1), END(115, W) },
	  .parts = { "10 by 1 running observed", "101", "4 handover" }, .holds = "10 by 1" },
	{ .name = "a_former_owner_names_the_next",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), NOT_OWNER(10, 1, OWNER(2, RUNNABLE)), END(30, W) },
	  .parts = { "10 by 1 running observed", "20 by 2 runnable observed" } },
	{ .name = "an_exclusive_kernel_lock_is_held_until_its_owner_last_got_a_cpu",
	  .types = { WAIT_MUTEX, WAIT_RT_MUTEX, WAIT_RWSEM_WRITE },
	  .events = { BEGIN(0, W, OWNER(1, RUNNABLE)), STATE(200, 1, RUNNABLE, RUNNING),
		      STATE(300, 1, RUNNING, ASLEEP), PHASE(500, W, OWNER(2, RUNNING)), END(510, W) },
	  .parts = { "200 by 1 runnable observed", "300", "10 by 2 running observed" } },
	{ .name = "no_switch_confirms_the_holder_of_a_user_lock_or_a_shared_one",
	  .types = { WAIT_USER_MUTEX, WAIT_RT_READ },
	  .events = { BEGIN(0, W, OWNER(1, RUNNABLE)), STATE(200, 1, RUNNABLE, RUNNING),
		      PHASE(500, W, OWNER(2, RUNNING)), END(510, W) },
	  .parts = { "500", "10 by 2 running observed" } },
	{ .name = "a_switch_does_not_take_back_a_later_sight_of_the_owner",
	  .events = { BEGIN(0, W, OWNER(1, ASLEEP)), STATE(200, 1, ASLEEP, RUNNING),
		      PHASE(250, W, OWNER(1, RUNNING)), NOT_OWNER(500, 1), END(500, W) },
	  .parts = { "200 by 1 asleep observed", "50 by 1 running observed", "250" } },
	{ .name = "the_owner_field_gives_the_state_of_a_known_holder_only_if_that_is_unknown",
	  .unit = TICK_16TH,
	  .events = { BEGIN(16, W), SAMPLE(20, 1, 16, OBSERVED, .flags = SAMPLE_LAST),
		      PHASE(26, W, OWNER(1, ASLEEP)), PHASE(30, W, OWNER(1, RUNNING)), END(46, W) },
	  .parts = { "10 by 1 observed", "20 by 1 asleep observed" } },

	/* The last waiter */
	{ .name = "the_last_waiter_of_10_ms_ago_is_guessed_to_hold_the_lock_for_100_us",
	  .types = { WAIT_MUTEX, WAIT_SPINLOCK },
	  .events = { BEGIN(0, 2), END(0, 2), BEGIN(1, 1), END(1, 1, .stack = 5), BEGIN(10001, W),
		      END(10101, W) },
	  .parts = { "100 by 1 running taken at 5" } },
	{ .name = "an_older_waiter_is_no_guess",
	  .events = { BEGIN(0, 1), END(0, 1), BEGIN(10001, W), END(10011, W) },
	  .parts = { "10" } },
	{ .name = "a_longer_hold_is_not_guessed_even_if_the_wait_fails",
	  .events = { BEGIN(0, 1), END(0, 1), BEGIN(10, W), END(111, W, FAILED) },
	  .parts = { "101" }, .holds = "" },
	{ .name = "the_guess_is_the_last_other_task_that_got_the_lock",
	  .events = { BEGIN(0, 1), END(0, 1), BEGIN(1, 2), END(1, 2, FAILED), BEGIN(2, W), END(2, W),
		      BEGIN(3, W), END(3, W), BEGIN(10, W), END(30, W) },
	  .parts = { "20 by 1 running" } },
	{ .name = "other_kinds_of_lock_get_no_guess",
	  .types = { WAIT_RWSEM_WRITE, WAIT_USER_MUTEX, WAIT_SEMAPHORE },
	  .events = { BEGIN(0, 1), END(0, 1), BEGIN(10, W), END(30, W) },
	  .parts = { "20" } },
	{ .name = "a_known_owner_does_not_get_the_site_of_its_last_wait",
	  .events = { BEGIN(0, 1), END(0, 1, .stack = 5), BEGIN(10, W, OWNER(1, RUNNING)), END(30, W) },
	  .parts = { "20 by 1 running observed" } },
	{ .name = "a_guess_that_the_owner_field_confirms_has_no_limit",
	  .events = { BEGIN(0, 1), END(0, 1, .stack = 5), BEGIN(10, W), PHASE(20, W, OWNER(1, ASLEEP)),
		      END(500, W) },
	  .parts = { "10 by 1 running observed taken at 5", "480 by 1 asleep observed taken at 5" } },
	{ .name = "a_guess_lasts_until_another_owner_is_seen",
	  .events = { BEGIN(0, 1), END(0, 1), BEGIN(10, W), PHASE(20, W, OWNER(2, RUNNING)), END(50, W) },
	  .parts = { "10 by 1 running", "30 by 2 running observed" } },
	{ .name = "a_release_overrules_a_guess",
	  .types = { WAIT_SPINLOCK },
	  .events = { BEGIN(0, 1), END(0, 1, .stack = 5), BEGIN(10, W), RELEASE(30, 2), END(30, W) },
	  .parts = { "20 by 2 running observed" } },

	/* Releases and wake-ups */
	{ .name = "the_short_gap_after_a_spinlocks_release_is_charged_to_its_holder_but_is_no_hold",
	  .types = { WAIT_SPINLOCK, WAIT_RWLOCK_WRITE },
	  .events = { BEGIN(0, W), RELEASE(10, 1, .stack = 5), END(14, W) },
	  .parts = { "14 by 1 running observed released at 5" }, .holds = "10 by 1 released at 5" },
	{ .name = "a_long_gap_after_a_spinlocks_release_is_no_handover",
	  .types = { WAIT_SPINLOCK },
	  .events = { BEGIN(0, W), RELEASE(10, 1), END(111, W) },
	  .parts = { "10 by 1 running observed", "101" } },
	{ .name = "a_spinlock_that_is_taken_in_the_gap_has_a_hold",
	  .types = { WAIT_SPINLOCK },
	  .events = { BEGIN(0, W), RELEASE(10, 1), RELEASE(30, 2), END(30, W) },
	  .parts = { "10 by 1 running observed", "20 by 2 running observed" },
	  .holds = "10 by 1, 20 by 2" },
	{ .name = "a_spinning_waiter_that_is_guessed_to_hold_the_lock_blames_nobody",
	  .types = { WAIT_SPINLOCK },
	  .events = { BEGIN(0, 1), BEGIN(0, W), END(0, W), BEGIN(10, W), END(14, W) },
	  .parts = { "4" } },
	{ .name = "a_wake_up_does_not_overrule_a_known_holder",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), WAKEUP(10, 2, W), END(30, W) },
	  .parts = { "30 by 1 running observed" } },
	{ .name = "another_tasks_release_ends_a_hold_where_it_was_last_seen",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), PHASE(10, W, OWNER(1, RUNNING)), RELEASE(30, 2),
		      END(34, W) },
	  .parts = { "10 by 1 running observed", "20", "4 handover" }, .holds = "10 by 1" },
	{ .name = "two_releases_within_100_us_are_one",
	  .events = { BEGIN(0, W), RELEASE(10, 1), RELEASE(109, 1, .stack = 5), END(120, W) },
	  .parts = { "10 by 1 observed released at 5", "110 handover" },
	  .holds = "10 by 1 released at 5" },
	{ .name = "two_releases_further_apart_end_two_holds",
	  .events = { BEGIN(0, W), RELEASE(10, 1), RELEASE(110, 1, .stack = 5), END(114, W) },
	  .parts = { "10 by 1 observed", "100 by 1 observed released at 5", "4 handover" },
	  .holds = "10 by 1, 100 by 1 released at 5" },
	{ .name = "two_wake_ups_far_apart_end_two_holds",
	  .events = { BEGIN(0, W), WAKEUP(10, 1, W), WAKEUP(210, 1, W), END(210, W) },
	  .parts = { "210 by 1" }, .holds = "10 by 1, 200 by 1" },
	{ .name = "another_tasks_wake_up_is_not_part_of_a_traced_release",
	  .events = { BEGIN(0, W), RELEASE(10, 1), WAKEUP(30, 2, W), END(30, W) },
	  .parts = { "10 by 1 observed", "20 by 2" } },
	{ .name = "a_release_long_after_the_next_holder_has_begun_changes_nothing",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), BEGIN(0, 2), END(10, 2), RELEASE(200, 1, .stack = 5),
		      END(300, W) },
	  .parts = { "10 by 1 running observed", "290 by 2 running" } },
	{ .name = "a_late_release_gives_its_site_to_all_of_its_own_hold_only",
	  .events = { BEGIN(0, W), BEGIN(0, 2), RELEASE(8, 1, .stack = 4), PHASE(8, W, OWNER(1, RUNNING)),
		      STATE(20, 1, RUNNING, RUNNABLE), RELEASE(25, 1), END(27, 2),
		      WAKEUP(28, 1, W, .stack = 5), END(40, W) },
	  .parts = { "8 by 1 observed released at 4", "12 by 1 running observed released at 5",
		     "5 by 1 runnable observed released at 5", "2 handover", "13 by 2 running" } },
	{ .name = "a_waiter_that_wakes_another_has_released_nothing",
	  .events = { BEGIN(0, W), BEGIN(0, 2), WAKEUP(10, 2, W), END(30, W) },
	  .parts = { "30" } },
	{ .name = "the_release_of_a_semaphores_own_spinlock_is_not_the_semaphores",
	  .types = { WAIT_SEMAPHORE },
	  .events = { BEGIN(0, W), BEGIN(1, 2, .type = WAIT_SPINLOCK), RELEASE(5, 3), WAKEUP(10, 1, W),
		      END(12, W) },
	  .parts = { "10 by 1", "2 handover" } },
	{ .name = "a_release_before_the_first_waiter_came_has_no_echo",
	  .events = { BEGIN(0, 2), RELEASE(10, 1), END(10, 2, FAILED), BEGIN(20, W), WAKEUP(25, 1, W),
		      END(25, W) },
	  .parts = { "5 by 1" } },

	/* Readers */
	{ .name = "each_reader_is_charged_from_the_previous_release_to_its_own",
	  .types = { WAIT_RWSEM_WRITE },
	  .events = { BEGIN(0, W), BEGIN(0, 1, READER), END(0, 1, READER), RELEASE(20, 2), RELEASE(50, 1),
		      END(50, W) },
	  .parts = { "20 by 2 observed", "30 by 1 observed" } },
	{ .name = "an_mmap_lock_is_free_from_its_release_until_it_is_taken",
	  .types = { WAIT_RWSEM_WRITE },
	  .events = { BEGIN(0, W), RELEASE(10, 1), ACQUIRE(14, 2), END(30, W) },
	  .parts = { "10 by 1 observed", "4 handover", "16 by 2 running observed" } },
	{ .name = "an_mmap_lock_that_is_taken_after_a_wait_is_one_observed_hold",
	  .types = { WAIT_RWSEM_WRITE },
	  .events = { BEGIN(0, W), BEGIN(0, 2, READER), END(10, 2, READER, .stack = 5), ACQUIRE(11, 2),
		      END(30, W) },
	  .parts = { "10", "20 by 2 running observed taken at 5" }, .holds = "20 by 2 taken at 5" },
	{ .name = "the_first_reader_that_is_seen_with_an_mmap_lock_is_charged",
	  .types = { WAIT_RWSEM_WRITE },
	  .events = { BEGIN(0, W), STATE(10, 1, RUNNING, ASLEEP, .lock = 1),
		      STATE(15, 2, RUNNING, RUNNABLE, .lock = 1), END(30, W) },
	  .parts = { "10 by 1 running observed", "20 by 1 asleep observed" } },
	{ .name = "seeing_one_reader_does_not_confirm_another",
	  .types = { WAIT_RWSEM_WRITE },
	  .events = { BEGIN(0, W), BEGIN(0, 1, READER), END(0, 1, READER),
		      STATE(15, 2, RUNNING, RUNNABLE, .lock = 1), END(30, W) },
	  .parts = { "30 by 1 running" } },
	{ .name = "a_woken_reader_waits_only_for_a_cpu",
	  .types = { WAIT_RWSEM_READ },
	  .events = { BEGIN(0, W), BEGIN(0, 2), WAKEUP(10, 1, W), END(11, 2), END(30, W) },
	  .parts = { "10 by 1", "20 handover" } },
	{ .name = "a_woken_writer_can_be_overtaken",
	  .types = { WAIT_RWSEM_WRITE },
	  .events = { BEGIN(0, W), BEGIN(0, 2), WAKEUP(10, 1, W), END(11, 2), END(30, W) },
	  .parts = { "10 by 1", "1 handover", "19 by 2 running" } },
	{ .name = "a_woken_reader_that_fails_was_not_given_the_lock",
	  .types = { WAIT_RWSEM_WRITE },
	  .events = { BEGIN(0, W, READER), BEGIN(0, 2), WAKEUP(10, 1, W), END(11, 2),
		      END(30, W, READER, FAILED) },
	  .parts = { "10 by 1", "1 handover", "19 by 2 running" } },
	{ .name = "a_reader_is_behind_the_first_writer_that_still_waits",
	  .types = { WAIT_RWSEM_WRITE },
	  .events = { BEGIN(0, 2, .flags = BEGIN_READ_HELD), BEGIN(0, 3, .flags = BEGIN_READ_HELD),
		      BEGIN(0, W, READER, .flags = BEGIN_READ_HELD), END(10, 2, FAILED), RELEASE(30, 1),
		      END(34, 3), RELEASE(40, 3), END(40, W, READER) },
	  .parts = { "10 by 1 observed behind 2", "20 by 1 observed behind 3", "4 handover",
		     "6 by 3 running observed" } },
	{ .name = "a_convoy_begins_when_a_reader_gets_the_lock_and_outlasts_that_reader",
	  .types = { WAIT_RWSEM_READ },
	  .events = { BEGIN(0, 2), BEGIN(0, 3, .type = WAIT_RWSEM_WRITE), BEGIN(0, W), END(10, 2),
		      ACQUIRE(30, 1), END(35, W, FAILED) },
	  .parts = { "10", "20 by 2 running behind 3", "5 by 1 running observed behind 3" } },

	/* States */
	{ .name = "a_holder_that_left_its_cpu_after_the_last_release_may_have_had_the_lock_by_then",
	  .events = { BEGIN(0, W), RELEASE(10, 3), RELEASE(100, 1, AGO(88, 60, 20)), END(100, W) },
	  .parts = { "10 by 3 observed", "2 by 1 observed", "28 by 1 asleep observed",
		     "40 by 1 runnable observed", "20 by 1 running observed" } },
	{ .name = "a_holder_that_had_no_cpu_at_the_last_release_took_the_lock_later",
	  .events = { BEGIN(0, W), RELEASE(10, 3), RELEASE(100, 1, AGO(90, 60, 20)), END(100, W) },
	  .parts = { "10 by 3 observed", "70 handover", "20 by 1 running observed" },
	  .holds = "10 by 3, 20 by 1" },
	{ .name = "one_of_several_holders_can_have_slept_through_anothers_release",
	  .types = { WAIT_SEMAPHORE },
	  .events = { BEGIN(0, W), RELEASE(10, 3), RELEASE(100, 1, AGO(96, 60, 20)), END(100, W) },
	  .parts = { "10 by 3 observed", "30 by 1 asleep observed", "40 by 1 runnable observed",
		     "20 by 1 running observed" } },
	{ .name = "a_reader_can_have_slept_through_anothers_release",
	  .types = { WAIT_RWSEM_WRITE },
	  .events = { BEGIN(0, W, .flags = BEGIN_READ_HELD), RELEASE(10, 3),
		      RELEASE(100, 1, AGO(96, 0, 20)), END(100, W) },
	  .parts = { "10 by 3 observed", "70 by 1 asleep observed", "20 by 1 running observed" } },
	{ .name = "a_holder_that_was_back_before_the_last_release_has_run_since",
	  .events = { BEGIN(0, W), RELEASE(10, 3), RELEASE(100, 1, AGO(100, 98, 96)), END(100, W) },
	  .parts = { "10 by 3 observed", "90 by 1 running observed" }, .holds = "10 by 3, 90 by 1" },
	{ .name = "the_first_holder_can_have_slept_since_before_the_wait",
	  .events = { BEGIN(10, W), RELEASE(100, 1, AGO(96, 60, 20)), END(100, W) },
	  .parts = { "30 by 1 asleep observed", "40 by 1 runnable observed", "20 by 1 running observed" } },
	{ .name = "a_release_fills_in_only_the_states_that_are_unknown",
	  .events = { BEGIN(0, W), PHASE(30, W, OWNER(1, RUNNABLE)), RELEASE(100, 1, AGO(80, 60, 20)),
		      END(100, W) },
	  .parts = { "20 by 1 observed", "10 by 1 asleep observed", "70 by 1 runnable observed" } },
	{ .name = "a_wake_up_changes_the_state_only_of_a_holder_that_sleeps",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), STATE(5, 1, UNKNOWN, RUNNABLE),
		      STATE(10, 1, RUNNING, ASLEEP), STATE(30, 1, UNKNOWN, RUNNABLE), END(34, W) },
	  .parts = { "10 by 1 running observed", "20 by 1 asleep observed", "4 by 1 runnable observed" } },
	{ .name = "a_stack_is_that_of_the_last_sleep_only",
	  .events = { BEGIN(0, W, OWNER(1, ASLEEP)), STATE(10, 1, ASLEEP, RUNNING),
		      STATE(15, 1, RUNNING, ASLEEP), STATE(35, 1, ASLEEP, RUNNABLE),
		      STATE(38, 1, RUNNABLE, RUNNING, .stack = 5), END(40, W) },
	  .parts = { "10 by 1 asleep observed", "7 by 1 running observed", "20 by 1 asleep observed in 5",
		     "3 by 1 runnable observed" } },
	{ .name = "a_snapshot_gives_a_sleep_its_stack_until_another_shows_a_new_one",
	  .events = { BEGIN(0, W, OWNER(1, ASLEEP)), STATE(10, 1, ASLEEP, ASLEEP, .stack = 5),
		      STATE(20, 1, ASLEEP, ASLEEP, .stack = 5), STATE(25, 1, ASLEEP, ASLEEP, .stack = 6),
		      END(40, W) },
	  .parts = { "25 by 1 asleep observed in 5", "15 by 1 asleep observed in 6" } },
	{ .name = "a_spinlocks_holder_always_runs",
	  .types = { WAIT_SPINLOCK },
	  .events = { BEGIN(0, W), BEGIN(0, 1), END(0, 1), STATE(10, 1, RUNNING, RUNNABLE), END(30, W) },
	  .parts = { "30 by 1 running" } },
	{ .name = "a_state_applies_to_each_lock_that_the_task_still_holds",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), BEGIN(0, 2, .lock = 2, OWNER(1, RUNNING)),
		      BEGIN(0, 3, .lock = 3, OWNER(1, RUNNING)), RELEASE(5, 1, .lock = 2),
		      STATE(10, 1, RUNNING, ASLEEP), END(30, W) },
	  .parts = { "10 by 1 running observed", "20 by 1 asleep observed" } },
	{ .name = "a_release_that_knows_only_when_its_task_got_a_cpu_shows_it_running_since",
	  .events = { BEGIN(0, W), RELEASE(100, 1, AGO(0, 0, 20)), END(100, W) },
	  .parts = { "80 by 1 observed", "20 by 1 running observed" } },
	{ .name = "a_mutex_is_exclusive_whichever_lock_was_waited_for_before",
	  .events = { BEGIN(0, 2, .lock = 2, READER), END(0, 2, .lock = 2, READER), BEGIN(0, W),
		      RELEASE(10, 3), RELEASE(100, 1, AGO(90, 60, 20)), END(100, W) },
	  .parts = { "10 by 3 observed", "70 handover", "20 by 1 running observed" } },

	/* The beginnings and ends of waits */
	{ .name = "a_wait_without_a_begin_event_blames_nobody",
	  .events = { BEGIN(0, 2, OWNER(1, RUNNING)), END(30, W, .start = 4) },
	  .parts = { "26" } },
	{ .name = "nobody_is_charged_for_the_time_before_the_lock_was_watched",
	  .events = { BEGIN(10, W, .start = 4, OWNER(1, RUNNING)), END(30, W, .start = 4) },
	  .parts = { "6", "20 by 1 running observed" } },
	{ .name = "a_wait_that_is_announced_late_is_charged_from_its_start",
	  .events = { BEGIN(0, 2, OWNER(1, RUNNING)), BEGIN(10, W, .start = 4), END(30, W, .start = 4) },
	  .parts = { "26 by 1 running observed" } },
	{ .name = "the_time_between_a_begin_event_and_the_waits_start_is_not_charged",
	  .events = { BEGIN(0, W), RELEASE(10, 1), END(30, W, .start = 4) },
	  .parts = { "6 by 1 observed", "20 handover" } },
	{ .name = "a_nested_wait_leaves_the_outer_one_open",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), BEGIN(10, W, .lock = 2, .flags = END_NESTED),
		      END(12, W, .lock = 2, .flags = END_NESTED), END(30, W) },
	  .parts = { "2", "30 by 1 running observed" } },
	{ .name = "a_sleep_stays_open_while_its_task_waits_for_a_kernel_lock",
	  .types = { WAIT_USER_MUTEX },
	  .events = { BEGIN(0, W), BEGIN(10, W, .lock = 2, .type = WAIT_MUTEX),
		      END(12, W, .lock = 2, .type = WAIT_MUTEX), WAKEUP(30, 1, W), END(30, W) },
	  .parts = { "2", "30 by 1" } },
	{ .name = "a_task_that_waits_for_another_lock_has_lost_the_end_of_its_last_wait",
	  .types = { WAIT_MUTEX, WAIT_USER_MUTEX },
	  .events = { BEGIN(0, W), BEGIN(0, 2), BEGIN(10, 2, .lock = 2), WAKEUP(30, 2, W), END(30, W) },
	  .parts = { "30 by 2" } },
	{ .name = "an_event_that_is_out_of_order_counts_as_the_latest",
	  .events = { BEGIN(0, W), PHASE(20, 2, .lock = 2),
		      PHASE(5, 3, .lock = 3, .flags = EVENT_IS_LATE), RELEASE(10, 1), END(25, W) },
	  .parts = { "20 by 1 observed", "5 handover" } },
	{ .name = "a_wait_that_has_no_row_is_not_reported",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), END(30, W, .row = NO_ROW_YET) },
	  .holds = "" },

	/* Holds */
	{ .name = "a_hold_counts_until_its_last_waiter_gives_up",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), BEGIN(0, 2), END(10, 2, FAILED), END(30, W, FAILED) },
	  .parts = { "30 by 1 running observed" }, .holds = "30 by 1" },
	{ .name = "a_hold_that_outlasts_the_trace_counts_once",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), BEGIN(0, 2), BEGIN(0, 3),
		      END(30, 2, .flags = END_FAILED | END_UNFINISHED),
		      END(30, W, .flags = END_FAILED | END_UNFINISHED) },
	  .parts = { "30 by 1 running observed" }, .holds = "30 by 1" },
	{ .name = "an_intervals_end_cuts_neither_a_wait_nor_a_hold",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)),
		      END(30, W, .flags = END_FAILED | END_UNFINISHED | END_STILL_OPEN), END(50, W) },
	  .parts = { "30 by 1 running observed", "50 by 1 running observed" }, .holds = "50 by 1" },
	{ .name = "a_user_locks_hold_counts_from_when_the_waiter_that_it_wakes_fell_asleep",
	  .types = { WAIT_USER_MUTEX },
	  .events = { BEGIN(0, W), BEGIN(20, 2), WAKEUP(50, 1, 2), WAKEUP(60, 3, 7), END(60, W) },
	  .parts = { "50 by 1", "10 by 3" }, .holds = "30 by 1" },
	{ .name = "a_user_locks_hold_after_a_wake_up_counts_from_the_next_wait",
	  .types = { WAIT_USER_MUTEX },
	  .events = { BEGIN(0, W), WAKEUP(10, 1, W), BEGIN(15, 2), BEGIN(20, 4), WAKEUP(50, 3, W), END(50, W) },
	  .parts = { "10 by 1", "40 by 3" }, .holds = "10 by 1, 35 by 3" },
	{ .name = "a_kernel_locks_hold_counts_from_its_first_waiter",
	  .events = { BEGIN(0, W), BEGIN(20, 2), WAKEUP(50, 1, 2), WAKEUP(60, 3, 7), END(60, W) },
	  .parts = { "50 by 1", "10 by 3" }, .holds = "50 by 1, 10 by 3" },
	{ .name = "a_user_locks_hold_after_a_wait_counts_from_the_end_of_that",
	  .types = { WAIT_USER_MUTEX },
	  .events = { BEGIN(0, W), BEGIN(0, 2), WAKEUP(10, 1, 2), END(12, 2), WAKEUP(30, 2, W), END(30, W) },
	  .parts = { "10 by 1", "2 handover", "18 by 2 running" }, .holds = "10 by 1, 18 by 2" },

	/* Chains */
	{ .name = "a_chain_covers_the_holders_own_wait_even_if_that_has_no_row",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), BEGIN(0, 3, .lock = 3, OWNER(1, RUNNING)),
		      BEGIN(10, 1, .lock = 2, READER, OWNER(2, ASLEEP)),
		      STATE(12, 2, ASLEEP, ASLEEP, .stack = 5),
		      END(30, 1, .lock = 2, READER, .row = NO_ROW_YET), END(45, W) },
	  .parts = { "25 by 1 running observed",
		     "20 by 1 running observed > rwsem:R 2 by 2 asleep observed in 5" } },
	{ .name = "a_step_names_whoever_held_the_lock_for_most_of_that_wait",
	  .events = { BEGIN(0, W, OWNER(1, ASLEEP)), BEGIN(0, 1, .lock = 2), WAKEUP(5, 2, 1, .lock = 2),
		      WAKEUP(20, 3, 1, .lock = 2), WAKEUP(26, 4, 1, .lock = 2), END(30, 1, .lock = 2),
		      END(30, W) },
	  .parts = { "30 by 1 asleep observed > mutex 2 by 3" } },
	{ .name = "a_holder_that_is_handed_a_second_lock_has_a_chain_only_in_the_first",
	  .events = { BEGIN(0, W, OWNER(1, ASLEEP)), BEGIN(0, 1, .lock = 2, OWNER(2, RUNNING)),
		      BEGIN(0, 3, .lock = 2), PHASE(20, 3, .lock = 2, OWNER(1, RUNNABLE)),
		      END(25, 1, .lock = 2), END(25, W), BEGIN(25, W, .lock = 2), END(29, W, .lock = 2, FAILED) },
	  .parts = { "25 by 1 asleep observed > mutex 2 by 2 running observed", "4 by 1 running observed" } },
	{ .name = "a_nested_wait_is_no_step",
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)),
		      BEGIN(10, 1, .lock = 2, .flags = END_NESTED, OWNER(2, RUNNING)),
		      END(20, 1, .lock = 2, .flags = END_NESTED), END(30, W) },
	  .parts = { "30 by 1 running observed" } },

	/* A futex for each waiter */
	{ .name = "a_woken_task_inherits_its_wakers_blame_as_an_inference",
	  .types = { WAIT_USER_LOCK },
	  .events = { BEGIN(2, 2, .lock = 2, OWN_WORD, .stack = 7), BEGIN(5, W, OWN_WORD, .stack = 7),
		      RELEASE(4, 3, .lock = 2), RELEASE(10, 1, .lock = 2, .stack = 5), END(12, 2, .lock = 2),
		      WAKEUP(20, 2, W), END(21, W) },
	  .parts = { "5 by 1 released at 5", "3 handover", "8 by 2" } },
	{ .name = "the_wakers_first_holder_is_guessed_to_have_had_the_lock_before",
	  .types = { WAIT_USER_LOCK },
	  .events = { BEGIN(2, W, OWN_WORD), BEGIN(5, 2, .lock = 2, OWN_WORD), WAKEUP(10, 1, 2, .lock = 2),
		      END(10, 2, .lock = 2), WAKEUP(20, 2, W), END(20, W) },
	  .parts = { "8 by 1", "10 by 2" }, .holds = "5 by 1, 10 by 2" },
	{ .name = "only_the_wakers_last_wait_is_inherited",
	  .types = { WAIT_USER_LOCK },
	  .events = { BEGIN(0, W, OWN_WORD), BEGIN(0, 2, .lock = 2, OWN_WORD), WAKEUP(3, 3, 2, .lock = 2),
		      END(3, 2, .lock = 2), BEGIN(5, 2, .lock = 2, OWN_WORD), WAKEUP(12, 1, 2, .lock = 2),
		      END(12, 2, .lock = 2), WAKEUP(20, 2, W), END(20, W) },
	  .parts = { "12 by 1", "8 by 2" } },
	{ .name = "a_wait_for_another_kind_of_lock_is_not_inherited",
	  .types = { WAIT_USER_LOCK },
	  .events = { BEGIN(0, W, OWN_WORD, .stack = 7), BEGIN(0, 2, .lock = 2, OWN_WORD, .stack = 8),
		      WAKEUP(10, 1, 2, .lock = 2), END(10, 2, .lock = 2), WAKEUP(20, 2, W), END(20, W) },
	  .parts = { "20 by 2" } },
	{ .name = "a_wait_on_a_shared_futex_inherits_nothing",
	  .types = { WAIT_USER_LOCK },
	  .events = { BEGIN(0, W), BEGIN(0, 2, .lock = 2, OWN_WORD), WAKEUP(10, 1, 2, .lock = 2),
		      END(10, 2, .lock = 2), WAKEUP(20, 2, W), END(20, W) },
	  .parts = { "20 by 2" } },
	{ .name = "a_wait_on_a_shared_futex_is_not_inherited",
	  .types = { WAIT_USER_LOCK },
	  .events = { BEGIN(0, W, OWN_WORD), BEGIN(0, 2, .lock = 2), WAKEUP(10, 1, 2, .lock = 2),
		      END(10, 2, .lock = 2), WAKEUP(20, 2, W), END(20, W) },
	  .parts = { "20 by 2" } },
	{ .name = "a_known_holder_is_not_replaced_by_an_inherited_one",
	  .types = { WAIT_USER_LOCK },
	  .events = { BEGIN(0, W, OWN_WORD, OWNER(2, RUNNING)), BEGIN(0, 3, .lock = 2, OWN_WORD),
		      WAKEUP(10, 1, 3, .lock = 2), END(10, 3, .lock = 2), WAKEUP(20, 3, W), END(20, W) },
	  .parts = { "20 by 2 running observed" } },
	{ .name = "a_late_wake_up_inherits_no_wait_that_ended_after_it",
	  .types = { WAIT_USER_LOCK },
	  .events = { BEGIN(0, 2, .lock = 2, OWN_WORD), WAKEUP(30, 1, 2, .lock = 2), END(30, 2, .lock = 2),
		      BEGIN(5, W, .flags = BEGIN_OWN_WORD | EVENT_IS_LATE),
		      WAKEUP(20, 2, W, .flags = EVENT_IS_LATE), END(21, W, .flags = EVENT_IS_LATE) },
	  .parts = { "15 by 2", "1 handover" } },
	{ .name = "a_futex_of_its_own_is_watched_from_the_start_of_the_wait",
	  .types = { WAIT_USER_LOCK },
	  .events = { BEGIN(0, 2, .lock = 2), BEGIN(10, W, OWN_WORD, .start = 4), WAKEUP(30, 1, W),
		      END(30, W, .start = 4) },
	  .parts = { "26 by 1" } },

	/* Tasks that have preemption off */
	{ .name = "a_suspect_that_is_unpinned_after_40_ms_has_held_the_lock_until_its_last_sample",
	  .unit = NS_PER_MS, .types = { WAIT_SPINLOCK },
	  .events = { BEGIN(10, W), PINNED(20, 1, 10, 10), UNPINNED(25, 2), PINNED(50, 1, 10, 40),
		      UNPINNED(60, 1), END(65, W) },
	  .parts = { "40 by 1 running", "15" }, .holds = "40 by 1" },
	{ .name = "a_suspect_that_is_unpinned_sooner_is_cleared_and_nobody_takes_its_place",
	  .unit = NS_PER_MS, .types = { WAIT_SPINLOCK },
	  .events = { BEGIN(10, W), PINNED(20, 1, 5, 15), PINNED(49, 1, 5, 39), UNPINNED(59, 1),
		      PINNED(60, 2, 5, 50), END(65, W) },
	  .parts = { "55" } },
	{ .name = "two_suspects_leave_a_hold_unknown_but_not_the_next",
	  .unit = NS_PER_MS, .types = { WAIT_SPINLOCK },
	  .events = { BEGIN(10, W), BEGIN(10, 4), PINNED(25, 1, 5, 15), PINNED(26, 2, 6, 16),
		      UNPINNED(30, 3), PINNED(35, 1, 5, 25), END(40, 4), BEGIN(40, 4),
		      PINNED(55, 3, 35, 45), END(60, W) },
	  .parts = { "30", "20 by 3 running" } },
	{ .name = "one_sample_makes_no_suspect",
	  .unit = NS_PER_MS, .types = { WAIT_SPINLOCK },
	  .events = { BEGIN(10, W), PINNED(19, 1, 5, 9), END(25, W) },
	  .parts = { "15" } },
	{ .name = "a_suspect_does_not_replace_a_known_holder",
	  .unit = NS_PER_MS, .types = { WAIT_SPINLOCK },
	  .events = { BEGIN(10, W), BEGIN(10, 2), END(10, 2), PINNED(25, 1, 5, 15), UNPINNED(26, 2), END(30, W) },
	  .parts = { "20 by 2 running" } },
	{ .name = "a_sleeping_lock_has_no_suspects",
	  .unit = NS_PER_MS,
	  .events = { BEGIN(10, W), PINNED(25, 1, 5, 15), END(30, W) },
	  .parts = { "20" } },

	/* Sampled locks */
	{ .name = "each_tick_stands_for_a_period_and_the_last_is_an_estimate",
	  .unit = TICK_16TH,
	  .events = { BEGIN(15, W, SAMPLED), SAMPLE(50, 1, 16, OBSERVED, .stack = 5, .nr_holds = 3),
		      END(63, W, SAMPLED) },
	  .parts = { "32 by 1 observed taken at 5", "16 by 1 observed estimated taken at 5" },
	  .holds = "48 by 1 taken at 5 in 3 holds of up to 34" },
	{ .name = "a_sample_from_a_wake_up_is_inferred_and_has_the_site_of_the_release",
	  .unit = TICK_16TH,
	  .events = { BEGIN(15, W, SAMPLED), SAMPLE(50, 1, 16, WAKEUP, .stack = 5, .flags = SAMPLE_RELEASE_SITE),
		      END(63, W, SAMPLED) },
	  .parts = { "32 by 1 released at 5", "16 by 1 estimated released at 5" } },
	{ .name = "a_sleeping_lock_that_is_free_at_a_tick_is_being_handed_over",
	  .unit = TICK_16TH,
	  .events = { BEGIN(15, W, SAMPLED), SAMPLE(20, 1, 16, FREE), SAMPLE(50, 1, 32, NONE),
		      END(63, W, SAMPLED) },
	  .parts = { "16 handover estimated", "16", "16 estimated" }, .holds = "" },
	{ .name = "a_guess_or_a_free_spinlock_is_charged_for_up_to_two_periods",
	  .unit = TICK_16TH, .types = { WAIT_SPINLOCK },
	  .events = { BEGIN(15, W, SAMPLED), SAMPLE(48, 1, 16, FREE), SAMPLE(96, 2, 64, GUESS),
		      END(111, W, SAMPLED) },
	  .parts = { "32 by 1 running", "16 by 1 running estimated", "32 by 2 running",
		     "16 by 2 running estimated" } },
	{ .name = "a_guess_or_a_free_spinlock_is_not_charged_for_longer",
	  .unit = TICK_16TH, .types = { WAIT_SPINLOCK },
	  .events = { BEGIN(15, W, SAMPLED), SAMPLE(49, 1, 16, FREE), SAMPLE(97, 2, 64, GUESS),
		      END(111, W, SAMPLED) },
	  .parts = { "64", "32 estimated" }, .holds = "" },
	{ .name = "a_sampled_wait_is_shared_among_the_ticks_that_it_spans",
	  .unit = TICK_16TH,
	  .events = { SAMPLE(18, 3, 16, ACQUIRED), BEGIN(19, W, SAMPLED), SAMPLE(36, 1, 32, ACQUIRED),
		      SAMPLE(66, 2, 48, ACQUIRED), END(67, W, SAMPLED) },
	  .parts = { "16 by 1 estimated", "16 by 2", "16 by 2 estimated" } },
	{ .name = "a_wait_that_its_ticks_nearly_cover_is_stretched",
	  .unit = TICK_16TH,
	  .events = { SAMPLE(210, 1, 176, ACQUIRED), END(223, W, SAMPLED, .start = 139) },
	  .parts = { "56 by 1", "28 by 1 estimated" } },
	{ .name = "a_wait_that_began_long_before_its_first_sample_is_all_an_estimate",
	  .unit = TICK_16TH,
	  .events = { SAMPLE(210, 1, 176, ACQUIRED), END(223, W, SAMPLED, .start = 138) },
	  .parts = { "85 by 1 estimated" } },
	{ .name = "only_samples_show_the_holder_of_a_sampled_lock",
	  .unit = TICK_16TH,
	  .events = { BEGIN(15, W, SAMPLED, OWNER(2, RUNNING)), BEGIN(15, 3, SAMPLED),
		      RELEASE(20, 2, .flags = EVENT_WHILE_SAMPLED), END(30, 3, SAMPLED), END(63, W, SAMPLED) },
	  .parts = { "48" } },
	{ .name = "the_holder_is_charged_from_when_sampling_begins_until_the_first_tick",
	  .unit = TICK_16TH,
	  .events = { BEGIN(0, W, OWNER(1, RUNNING)), SAMPLE(10, 0, 0, NONE, .flags = SAMPLE_FIRST),
		      SAMPLE(20, 2, 16, ACQUIRED), END(32, W, .flags = EVENT_WHILE_SAMPLED) },
	  .parts = { "10 by 1 running observed", "6 by 1 running observed estimated", "16 by 2 estimated" },
	  .holds = "10 by 1, 16 by 2 in 1 holds of up to 4" },
	{ .name = "the_last_holder_is_charged_until_the_first_tick_if_there_is_none",
	  .unit = TICK_16TH,
	  .events = { BEGIN(0, W), WAKEUP(10, 1, W), SAMPLE(10, 0, 0, NONE, .flags = SAMPLE_FIRST),
		      END(20, W, .flags = EVENT_WHILE_SAMPLED) },
	  .parts = { "10 by 1", "6 by 1 estimated", "4" } },
	{ .name = "the_hold_of_the_last_sample_goes_on_until_an_event_ends_it",
	  .unit = TICK_16TH,
	  .events = { BEGIN(15, W, SAMPLED), SAMPLE(50, 1, 16, OBSERVED, .flags = SAMPLE_LAST), WAKEUP(60, 1, W),
		      END(64, W, .start = 16, .period_shift = SAMPLE_PERIOD_SHIFT) },
	  .parts = { "44 by 1 observed", "4 handover" }, .holds = "44 by 1" },
	{ .name = "a_sampled_hold_of_a_user_lock_counts_only_if_a_waiter_slept_through_it",
	  .unit = TICK_16TH, .types = { WAIT_USER_MUTEX },
	  .events = { BEGIN(0, W), WAKEUP(0, 4, W), SAMPLE(20, 1, 16, WAKEUP, .flags = SAMPLE_SLEPT_THROUGH),
		      SAMPLE(36, 2, 32, WAKEUP),
		      SAMPLE(52, 3, 48, WAKEUP, .flags = SAMPLE_SLEPT_THROUGH | SAMPLE_AFTER_RELEASE),
		      END(64, W, .flags = EVENT_WHILE_SAMPLED) },
	  .parts = { "16", "16 by 1 estimated", "16 by 2 estimated", "16 by 3 estimated" },
	  .holds = "16 by 1 in 1 holds of up to 4" },
	{ .name = "the_ticks_after_a_release_are_handover_while_the_next_holder_has_no_cpu",
	  .unit = TICK_16TH,
	  .events = { BEGIN(15, W, SAMPLED),
		      SAMPLE(50, 1, 16, WAKEUP, .flags = SAMPLE_AFTER_RELEASE, AGO(50, 50, 18)),
		      END(63, W, SAMPLED) },
	  .parts = { "16 handover", "16 by 1 running", "16 by 1 running estimated" } },
	{ .name = "a_sampled_holder_that_had_a_cpu_after_the_tick_before_may_have_had_the_lock",
	  .unit = TICK_16TH,
	  .events = { BEGIN(15, W, SAMPLED),
		      SAMPLE(50, 1, 16, WAKEUP, .flags = SAMPLE_AFTER_RELEASE, AGO(49, 49, 18)),
		      END(63, W, SAMPLED) },
	  .parts = { "16 by 1 runnable", "16 by 1 running", "16 by 1 running estimated" } },
	{ .name = "a_sample_that_follows_no_release_has_no_handover",
	  .unit = TICK_16TH,
	  .events = { BEGIN(15, W, SAMPLED), SAMPLE(50, 1, 16, WAKEUP, AGO(50, 50, 18)), END(63, W, SAMPLED) },
	  .parts = { "16 by 1 runnable", "16 by 1 running", "16 by 1 running estimated" } },
	{ .name = "a_change_of_state_at_a_tick_counts_from_that_tick",
	  .unit = TICK_16TH,
	  .events = { BEGIN(15, W, SAMPLED),
		      STATE(32, 1, ASLEEP, RUNNING, .lock = 1, .flags = EVENT_WHILE_SAMPLED),
		      SAMPLE(50, 1, 16, WAKEUP), END(63, W, SAMPLED) },
	  .parts = { "16 by 1 asleep", "16 by 1 running", "16 by 1 running estimated" } },
	{ .name = "a_first_waiter_is_not_charged_by_an_earlier_sample",
	  .unit = TICK_16TH,
	  .events = { SAMPLE(20, 1, 16, ACQUIRED), BEGIN(24, W, .flags = BEGIN_FIRST_WAITER, OWNER(2, RUNNING)),
		      END(40, W) },
	  .parts = { "16 by 2 running observed" } },
	{ .name = "a_waiter_behind_unannounced_ones_is_charged_by_an_earlier_sample",
	  .unit = TICK_16TH,
	  .events = { SAMPLE(20, 1, 16, ACQUIRED), BEGIN(24, W, OWNER(2, RUNNING)), END(40, W) },
	  .parts = { "8 by 1 estimated", "8 by 2 running observed" } },
	{ .name = "a_sampled_lock_outlives_its_last_announced_waiter",
	  .unit = TICK_16TH,
	  .events = { BEGIN(15, 2, SAMPLED), SAMPLE(20, 1, 16, ACQUIRED), END(21, 2, SAMPLED),
		      END(31, W, SAMPLED, .start = 15) },
	  .parts = { "16 by 1 estimated" } },
	{ .name = "a_wait_that_ends_before_the_first_tick_keeps_its_exact_parts",
	  .unit = TICK_16TH,
	  .events = { BEGIN(0, W), BEGIN(0, 2), WAKEUP(3, 1, 2), END(4, 2),
		      SAMPLE(10, 0, 0, NONE, .flags = SAMPLE_FIRST), END(12, W, .flags = EVENT_WHILE_SAMPLED) },
	  .parts = { "3 by 1", "1 handover", "6 by 2 running", "2 by 2 running estimated" } },
};
/* clang-format on */

struct outcome {
	uint64_t unit;
	char parts[MAX_PARTS * TEXT_SIZE]; /* each between two bars */
	size_t nr_parts;
	char holds[TEXT_SIZE];
};

#define append(text, ...) snprintf((text) + strlen(text), sizeof(text) - strlen(text), __VA_ARGS__)

static void describe_share(struct outcome *outcome, const struct share *share)
{
	if (share->holder)
		append(outcome->parts, " by %u", share->holder->id);
	if (share->state)
		append(outcome->parts, " %s", state_name(share->state));
	append(outcome->parts, "%s%s", share->observed ? " observed" : "",
	       share->estimated ? " estimated" : "");
	if (share->site || share->site_kind)
		append(outcome->parts, " %s at %u", site_kind_name(share->site_kind) ?: "seen",
		       share->site);
	if (share->stack)
		append(outcome->parts, " in %u", share->stack);
	if (share->queued_writer)
		append(outcome->parts, " behind %u", share->queued_writer->id);
	for (const struct step *step = share->chain; step; step = step->next) {
		append(outcome->parts, " > %s %" PRIu64, wait_kind_name(step->type), step->lock);
		describe_share(outcome, &(struct share){ .holder = step->holder,
							 .state = step->state,
							 .observed = step->observed,
							 .stack = step->stack });
	}
}

static void describe_holds(struct outcome *outcome, const struct holds_of *of)
{
	double unit = (double)outcome->unit;

	append(outcome->holds, "%s%g by %u", *outcome->holds ? ", " : "",
	       (double)of->holds.total / unit, of->holder->id);
	if (of->site)
		append(outcome->holds, " %s at %u", site_kind_name(of->site_kind) ?: "seen",
		       of->site);
	if (of->holds.count != 1 || of->holds.max != of->holds.total)
		append(outcome->holds, " in %" PRIu64 " holds of up to %g", of->holds.count,
		       (double)of->holds.max / unit);
}

static void receive(void *context, const struct holder_event *end, const struct shares *shares,
		    const struct holds_list *holds)
{
	struct outcome *outcome = context;

	assert_int_equal(shares_time(shares), end->time - end->start);
	vec_for_each(share, shares) {
		if (end->locker != W || !share->time)
			continue;
		append(outcome->parts, "%g", (double)share->time / (double)outcome->unit);
		describe_share(outcome, share);
		append(outcome->parts, "|");
		outcome->nr_parts++;
	}
	vec_for_each(of, holds)
		describe_holds(outcome, of);
}

/* Converts the times to the hooks' units. They begin a while after boot, as 0 means none. */
static void complete(struct holder_event *event, uint64_t unit, uint8_t type)
{
	const uint64_t origin = 1ULL << 40;

	event->time = origin + event->time * unit;
	if (event->start)
		event->start = origin + event->start * unit;
	if (event->kind == HOLDER_PINNED) {
		event->last_sample = origin + event->last_sample * unit;
	} else if (event->kind == HOLDER_RELEASE || event->kind == HOLDER_SAMPLE) {
		event->off_cpu.left = event->off_cpu.left * unit >> OFF_CPU_SHIFT;
		event->off_cpu.woken = event->off_cpu.woken * unit >> OFF_CPU_SHIFT;
		event->off_cpu.arrived = event->off_cpu.arrived * unit >> OFF_CPU_SHIFT;
	}
	if (!event->lock && event->kind != HOLDER_STATE)
		event->lock = 1;
	event->type = event->type ?: type;
}

static void check_with_type(const struct story *story, uint8_t type)
{
	struct outcome outcome = { .unit = story->unit ?: NS_PER_US, .parts = "|" };
	struct blame *blame = blame_new(receive, &outcome, 0);
	uint64_t starts[W + 1][4] = {}; /* by task and lock */
	size_t nr = 0;

	for (size_t i = 0; i < ARRAY_SIZE(story->events) && story->events[i].kind; i++) {
		struct holder_event event = story->events[i];

		complete(&event, outcome.unit, type);
		if (event.kind == HOLDER_WAIT_BEGIN)
			starts[event.locker][event.lock] = event.time;
		if (event.kind == HOLDER_WAIT_END && !event.start)
			event.start = starts[event.locker][event.lock];
		blame_follow(blame, &event);
	}
	blame_free(blame);
	for (; nr < MAX_PARTS && story->parts[nr]; nr++) {
		char part[TEXT_SIZE] = "";

		append(part, "|%s|", story->parts[nr]);
		if (!strstr(outcome.parts, part))
			fail_msg("%s: no %s in %s", wait_kind_name(type), part, outcome.parts);
	}
	assert_int_equal(outcome.nr_parts, nr);
	if (story->holds)
		assert_string_equal(outcome.holds, story->holds);
}

static void check(void **state)
{
	const struct story *story = *state;

	check_with_type(story, story->types[0] ?: WAIT_MUTEX);
	for (size_t i = 1; i < ARRAY_SIZE(story->types) && story->types[i]; i++)
		check_with_type(story, story->types[i]);
}

int main(void)
{
	struct CMUnitTest tests[ARRAY_SIZE(stories)];

	for (size_t i = 0; i < ARRAY_SIZE(stories); i++)
		tests[i] = (struct CMUnitTest){ .name = stories[i].name,
						.test_func = check,
						.initial_state = (void *)&stories[i] };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
