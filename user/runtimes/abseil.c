// SPDX-License-Identifier: BSD-2-Clause
/* Abseil's absl::Mutex. Waits for a condition also go through LockSlow(), so their rule is first. */
#include "runtimes/runtime.h"

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ IDLE, .calls = CALL_WAIT | CALL_WAIT_BITSET,
	  .frames = ANY_OF("*::Mutex::Await*", "*::Mutex::LockWhen*", "*::Mutex::ReaderLockWhen*", "*::CondVar::Wait*"),
	  .traits = SLEEP_ON_CONDITION },
	{ LOCK(WAIT_USER_LOCK), .frames = ANY_OF("*::Mutex::LockSlow*"), .traits = SLEEP_ON_OWN_WORD },
	{},
};

const struct runtime abseil_runtime = {
	.plumbing = ANY_OF("absl::*", "AbslInternal*"),
	.sources = ANY_OF("*absl/synchronization/*"),
	.rules = rules,
};
/* clang-format on */
