// SPDX-License-Identifier: BSD-2-Clause
/* What no runtime has claimed: locks that are known only by their instructions or by their behaviour. */
#include "runtimes/runtime.h"

#define RESTARTED_CALL "restarted call"

#define INFERRED                                       \
	LOCK(WAIT_USER_RESOURCE), .calls = CALL_TURNS, \
				  .traits = SLEEP_ON_OWN_WORD | SLEEP_ON_CONDITION

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ SPINNING, .flags = IS_RESTARTED, .name = RESTARTED_CALL },
	{ RUNNING, .flags = TESTS_AND_SETS | IS_NOT_WAITING },
	{ SPINNING, .flags = TESTS_AND_SETS },
	{ RUNNING, .flags = MAY_TRY_LOCK | IS_NOT_WAITING },
	{ UNCLASSIFIED, .calls = CALL_SPIN, .flags = MAY_TRY_LOCK, .activity = &activity_spinning },
	{ UNCLASSIFIED, .calls = CALL_SPIN, .flags = AT_SPIN_HINT, .activity = &activity_spinning },
	{ RUNNING },
	{ INFERRED, .flags = HAS_SEVERAL_HOLDERS, .class_name = POOL_CLASS },
	{ INFERRED },
	{ UNCLASSIFIED, .calls = CALL_COMPAT, .activity = &activity_32_bit },
	{ IDLE, .calls = CALL_SLEEP | CALL_POLL },
	{ UNCLASSIFIED },
	{},
};

static const struct lock_advice advice[] = {
	{ .locks = ANY_OF(RESTARTED_CALL), .hides_holder = true,
	  .text = "The system call tries a lock of the kernel's, and starts over while that is held. The files of network devices in /sys and /proc/sys do so with rtnl_mutex.",
	  .remedy = "Use those files less often, and change network devices, addresses and namespaces less often." },
	{ .type = WAIT_USER_SPINLOCK,
	  .text = "Its waiters spin, and take CPU time from its holder and from all other work.",
	  .remedy = "Use a lock that sleeps, such as a pthread mutex." },
	{ .is_sampled = true, .type = WAIT_USER_MUTEX,
	  .text = "Most of this is the CPU time of taking and releasing it, which needs no second thread.",
	  .remedy = "Take it once for a batch of work." },
	{ .type = WAIT_USER_RESOURCE, .is_inferred = true,
	  .text = "This is inferred: the threads that wait at this condition or semaphore are woken by those that have passed it." },
	{},
};

const struct runtime generic_runtime = {
	.rules = rules,
	.advice = advice,
};
/* clang-format on */
