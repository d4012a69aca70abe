// SPDX-License-Identifier: BSD-2-Clause
/* folly's spinlocks, which spin for a while and then sleep between their tries. */
#include "runtimes/runtime.h"

#define SHARED_MUTEX "folly::SharedMutexImpl<*::lock*"
#define SPINLOCKS    "folly::*SpinLock*::lock*", "folly::detail::Sleeper::wait*"

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ SPINNING, .frames = ANY_OF(SPINLOCKS, SHARED_MUTEX) },
	{ BACKING_OFF, .frames = ANY_OF(SPINLOCKS) },
	{},
};

static const struct lock_advice advice[] = {
	{ SPINS_BEFORE_SLEEPING, .within = ANY_OF(SHARED_MUTEX) },
	{},
};

const struct runtime folly_runtime = {
	.plumbing = ANY_OF("folly::*SpinLock*", "folly::detail::Sleeper::*", "folly::SharedMutexImpl<*"),
	.sources = ANY_OF("*/folly/synchronization/*"),
	.rules = rules,
	.advice = advice,
	.locking_code = (const struct locking_code[]){ { .functions = ANY_OF("_ZN5folly*SpinLock*4lock*") }, {} },
};
/* clang-format on */
