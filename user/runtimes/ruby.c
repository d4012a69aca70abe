// SPDX-License-Identifier: BSD-2-Clause
/* Ruby. Its global lock, its mutexes and its queues all wait on condition variables. */
#include "runtimes/runtime.h"

static const struct activity unseen = {
	.name = "ruby",
	.what = "waits in Ruby's interpreter, which may be for its global lock or a Mutex",
	.remedy = "Thread.list and their backtraces show where each thread waits.",
};

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ UNCLASSIFIED, .calls = CALL_WAIT_BITSET, .frames = ANY_OF("@libruby*", "@ruby*"), .activity = &unseen },
	{},
};

const struct runtime ruby_runtime = {
	.rules = rules,
};
/* clang-format on */
