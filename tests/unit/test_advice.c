// SPDX-License-Identifier: BSD-2-Clause
/* Which remedies a finding gets, and in which order. */
#include "analysis/advice.h"
#include "unit.h"

#define PREAD "Use pread() and pwrite(), or open the file in each thread."
#define MORE_CPUS \
	"Run no more threads than there are CPUs, or raise the holder's priority or CPU limit."
#define GENERATOR "Give each thread a generator, as with random_r()."
#define SMALLER	  "Move the holder's work out of the lock, or release it between smaller pieces."

static struct profile *profile;
static struct advice advice;
static const struct task agent = { .comm = "agent" };

static int open_profile(void **state)
{
	profile = profile_new(0);
	return 0;
}

static int close_profile(void **state)
{
	profile_free(profile);
	return 0;
}

static const struct advice *advised(enum wait_kind type, const char *lock, struct finding finding)
{
	finding.subject.type = type;
	finding.subject.lock = &(struct lock){ .name = lock };
	advice = advice_for(&finding);
	return &advice;
}

#define KERNEL(lock, ...) advised(WAIT_MUTEX, lock, (struct finding){ __VA_ARGS__ })
#define USER(lock, ...)	  advised(WAIT_USER_MUTEX, lock, (struct finding){ __VA_ARGS__ })

#define assert_remedy(advice, wanted) assert_string_equal((advice)->remedy, wanted)

TEST(a_kernel_locks_holder_is_told_which_call_to_change)
{
	const struct stack *call = STACK(profile, "work", "__arm64_sys_ioctl");
	const struct holder site = { .site = STACK(profile, "__do_sys_bpf") };

	assert_remedy(KERNEL("gate", .cause = CAUSE_SLEEPING, .sleep = call, .site = &site),
		      "Keep ioctl() from blocking, or call it less often.");
	assert_remedy(KERNEL("gate", .cause = CAUSE_LONG_HOLDER, .site = &site),
		      "Call bpf() less often, or for less at a time.");
	assert_remedy(KERNEL("gate", .cause = CAUSE_LONG_HOLDER), SMALLER);
	assert_remedy(KERNEL("gate", .cause = CAUSE_PREEMPTED, .site = &site), MORE_CPUS);
	assert_remedy(KERNEL("gate", .cause = CAUSE_SHORT_HOLDS, .site = &site),
		      "Split the data and its lock into shards, or take it once for a batch.");
	/* A program can release a file lock itself. */
	assert_remedy(advised(WAIT_FILE_LOCK, "gate",
			      (struct finding){ .cause = CAUSE_SLEEPING, .sleep = call }),
		      "Release the lock before ioctl().");
}

TEST(an_outsider_is_blamed_only_for_its_own_call)
{
	const struct stack *call = STACK(profile, "__x64_sys_ioctl");
	const struct holder own = { .site = call, .process = &agent }, others = { .site = call };
	const char *blame = "Have agent call ioctl() less often, or stop it.";

	assert_remedy(KERNEL("file.f_pos_lock", .cause = CAUSE_OUTSIDER, .outsider = &agent,
			     .site = &own),
		      blame);
	assert_remedy(KERNEL("gate", .cause = CAUSE_OUTSIDER, .outsider = &agent, .sleep = call,
			     .site = &others),
		      blame);
	assert_remedy(KERNEL("gate", .cause = CAUSE_OUTSIDER, .outsider = &agent, .site = &others),
		      "Have that process hold it less, or stop it.");
}

TEST(an_urgent_cause_comes_before_the_remedy_for_a_kernel_lock)
{
	const struct stack *call = STACK(profile, "__x64_sys_read");

	assert_remedy(KERNEL("file.f_pos_lock", .cause = CAUSE_LONG_HOLDER,
			     .site = &(struct holder){ .site = call }),
		      PREAD);
	assert_remedy(KERNEL("__file.f_pos_lock", .cause = CAUSE_PREEMPTED), MORE_CPUS " " PREAD);
	assert_remedy(KERNEL("file.f_pos_lock", .cause = CAUSE_SLEEPING, .sleep = call),
		      "Keep read() from blocking, or call it less often. " PREAD);
	assert_remedy(
		KERNEL("file.f_pos_lock", .cause = CAUSE_SLEEPING),
		"Release the lock before the call that sleeps. A longer trace may show which that is. " PREAD);
}

TEST(a_kernel_locks_advice_depends_on_where_it_is_taken_and_held)
{
	assert_remedy(KERNEL("mmap_lock", .cause = CAUSE_SLEEPING,
			     .sleep = STACK(profile, "dup_mmap", "__do_sys_fork")),
		      "Start programs with posix_spawn(), or from a small helper process.");
	assert_contains(KERNEL("mmap_lock", .cause = CAUSE_LONG_HOLDER)->lock, "mappings, which");
	assert_contains(KERNEL("inode.i_rwsem",
			       .subject.stack = STACK(profile, "do_truncate", "path_openat"))
				->lock,
			"Truncating");
	assert_contains(
		KERNEL("inode.i_rwsem", .subject.stack = STACK(profile, "path_openat"))->lock,
		"directory's lock");
	assert_null(KERNEL(NULL, .cause = CAUSE_UNKNOWN)->lock);
}

TEST(a_librarys_lock_cannot_be_released_before_a_sleep)
{
	const struct stack *in_rand = USER_STACK(profile, "libc.so.6|rand", "roll");

	assert_remedy(USER("gate", .cause = CAUSE_SLEEPING, .subject.stack = in_rand), GENERATOR);
	assert_remedy(USER("gate", .cause = CAUSE_IO, .subject.stack = in_rand), GENERATOR);
	assert_remedy(USER("gate", .cause = CAUSE_LONG_HOLDER, .subject.stack = in_rand),
		      GENERATOR);
	assert_remedy(USER("gate", .cause = CAUSE_PREEMPTED, .subject.stack = in_rand),
		      MORE_CPUS " " GENERATOR);
	assert_remedy(USER("gate", .cause = CAUSE_IO,
			   .sleep = USER_STACK(profile, "libc.so.6|fsync", "commit")),
		      "Call fsync() without the lock, or use a faster device.");
}

TEST(the_call_into_a_library_is_named_if_calling_it_less_would_help)
{
	const struct frame inner = { .function = "inner",
				     .module = "libc.so.6",
				     .file = &(struct object_file){ .path = "/lib/libc.so.6" } };
	const struct frame *frames[] = { profile_frame(profile, &inner),
					 USER_STACK(profile, "look_up")->frames[0] };
	const struct stack *stack = profile_stack(profile, frames, ARRAY_SIZE(frames), 0, 0);

	profile_set_callee(profile, frames[1], "getpwnam_r");
	for (enum cause cause = 0; cause < NR_CAUSES; cause++)
		assert_int_equal(
			starts_with(USER("gate", .cause = cause, .subject.stack = stack)->remedy,
				    "getpwnam_r() takes this lock inside libc.so.6."),
			cause == CAUSE_SLEEPING || cause == CAUSE_IO ||
				cause == CAUSE_SHORT_HOLDS || cause == CAUSE_LONG_HOLDER);
}

static bool says(const struct advice *given, const char *words)
{
	return given->lock && strstr(given->lock, words);
}

TEST(advice_for_a_user_lock_applies_only_under_its_condition)
{
	assert_true(says(USER("GIL", .nr_holders = 1), "convoy"));
	assert_false(says(USER("GIL", .nr_holders = 0), "convoy"));
	assert_false(says(USER("GIL", .nr_holders = 2, .holders_are_waiters = true), "convoy"));
	assert_true(says(USER("gate", .time = 100, .sampled = 51), "CPU time"));
	assert_false(says(USER("gate", .time = 100, .sampled = 50), "CPU time"));
	assert_true(says(USER("stdio", .cause = CAUSE_SLEEPING), "while it waits"));
	assert_false(says(USER("stdio", .cause = CAUSE_LONG_HOLDER), "while it waits"));
	assert_true(advised(WAIT_USER_RESOURCE, "gate", (struct finding){})->is_inferred);
	assert_false(USER("gate", .cause = CAUSE_UNKNOWN)->is_inferred);
}

TEST(a_transactions_lock_ignores_what_its_thread_does)
{
	const char *spread =
		"Spread the updates over more rows, or make them late in shorter transactions.";

	assert_remedy(USER("Lock:tuple", .cause = CAUSE_SLEEPING), spread);
	assert_contains(advice.cause, "Another transaction");
	assert_remedy(USER("Lock:tuple", .cause = CAUSE_HUNG), spread);
	assert_remedy(USER("Lock:tuple", .cause = CAUSE_SLEEPING, .hang.goes_on = true), spread);
	assert_contains(USER("Lock:tuple", .cause = CAUSE_HUNG, .hang.goes_on = true)->remedy,
			"Find the blocking session");
	assert_non_null(advice.query);
	assert_null(USER("Lock:tuple", .cause = CAUSE_DEADLOCK)->query);
	assert_contains(advice.remedy, "in one order");
}

TEST(a_hang_gets_no_advice_on_contention)
{
	assert_remedy(
		KERNEL("file.f_pos_lock", .cause = CAUSE_HUNG, .hang.goes_on = true),
		"Find out why its holder does not release it, and end that or restart the holder.");
	assert_contains(advice.cause, "is not released");
	assert_remedy(KERNEL("file.f_pos_lock", .cause = CAUSE_HUNG),
		      "Find out what kept its holder for so long, and move that out of the lock.");
	assert_contains(advice.cause, "has ended");
}

TEST(holds_are_called_long_only_if_they_were_timed_as_such)
{
	assert_contains(USER("gate", .cause = CAUSE_LONG_HOLDER, .hold = NS_PER_MS)->cause,
			"Each hold is long");
	assert_contains(USER("gate", .cause = CAUSE_LONG_HOLDER, .hold = NS_PER_MS - 1)->cause,
			"do not get a turn");
	assert_contains(USER("gate", .cause = CAUSE_LONG_HOLDER, .fibers = "goroutines")->cause,
			"computes");
	assert_contains(USER("gate", .cause = CAUSE_SLEEPING, .fibers = "goroutines")->cause,
			"sleeps");
}

TEST(a_sleeps_call_is_named_only_if_that_is_the_cause)
{
	const struct stack *sleep = USER_STACK(profile, "libc.so.6|fsync", "commit");

	assert_remedy(USER("gate", .cause = CAUSE_PREEMPTED, .sleep = sleep), MORE_CPUS);
	assert_remedy(USER("gate", .cause = CAUSE_IO),
		      "Do that I/O without the lock, or on a faster device.");
	assert_null(strstr(USER("stdio", .cause = CAUSE_IO, .sleep = sleep)->remedy, "fsync"));
	assert_remedy(
		KERNEL("gate", .cause = CAUSE_IO, .sleep = sleep, .outsider = &agent),
		"Do that I/O without the lock, or on a faster device. Have agent call fsync() less often, or stop it.");
}

#define ADVICE(name) cmocka_unit_test_setup_teardown(name, open_profile, close_profile)

RUN_TESTS(ADVICE(a_kernel_locks_holder_is_told_which_call_to_change),
	  ADVICE(an_outsider_is_blamed_only_for_its_own_call),
	  ADVICE(an_urgent_cause_comes_before_the_remedy_for_a_kernel_lock),
	  ADVICE(a_kernel_locks_advice_depends_on_where_it_is_taken_and_held),
	  ADVICE(a_librarys_lock_cannot_be_released_before_a_sleep),
	  ADVICE(the_call_into_a_library_is_named_if_calling_it_less_would_help),
	  ADVICE(advice_for_a_user_lock_applies_only_under_its_condition),
	  ADVICE(a_transactions_lock_ignores_what_its_thread_does),
	  ADVICE(a_hang_gets_no_advice_on_contention),
	  ADVICE(holds_are_called_long_only_if_they_were_timed_as_such),
	  ADVICE(a_sleeps_call_is_named_only_if_that_is_the_cause))
