// SPDX-License-Identifier: BSD-2-Clause
/* Abseil's absl::Mutex. Waits for a condition also go through LockSlow(), so their rule is first. */
#include "runtimes/runtime.h"

#define MUTEX	 "*::Mutex::Lock", "*::Mutex::LockSlow*"
#define SPINLOCK ANY_OF("*SpinLock::SpinLoop", "*SpinLock::SlowLock")

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ IDLE, .calls = CALL_WAIT | CALL_WAIT_BITSET,
	  .frames = ANY_OF("*::Mutex::Await*", "*::Mutex::LockWhen*", "*::Mutex::ReaderLockWhen*", "*::CondVar::Wait*"),
	  .traits = SLEEP_ON_CONDITION },
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF("*::Mutex::LockSlow*"), .traits = SLEEP_ON_OWN_WORD },
	{ LOCK(WAIT_USER_SPINLOCK), .calls = CALL_WAIT | CALL_SLEEP, .frames = SPINLOCK, .traits = SLEEP_RETRIES },
	{ SPINNING, .frames = SPINLOCK },
	{ SPINNING, .frames = ANY_OF(MUTEX), .unless = ANY_OF("*::Mutex::Await*", "*::Mutex::LockWhen*") },
	{},
};

static const struct lock_advice advice[] = {
	{ SPINS_BEFORE_SLEEPING, .within = ANY_OF(MUTEX) },
	{},
};

const struct runtime abseil_runtime = {
	.plumbing = ANY_OF("absl::*", "AbslInternal*", "SpinLock::*", "base::internal::SpinLock*"),
	.sources = ANY_OF("*absl/synchronization/*"),
	.rules = rules,
	.advice = advice,
	.locking_code = (const struct locking_code[]){ { .functions = ANY_OF("*8SpinLock8SpinLoop*", "*8SpinLock8SlowLock*", "_ZN4absl*5Mutex4LockEv") }, {} },
};
/* clang-format on */
