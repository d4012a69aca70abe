// SPDX-License-Identifier: BSD-2-Clause
/* jemalloc, as a library of its own or linked in. Its locks are pthread mutexes. */
#include "runtimes/runtime.h"

/* clang-format off */
static const struct sleep_rule rules[] = {
	{ LOCK(WAIT_USER_MUTEX), .calls = CALL_WAIT, .values = EXPECTS_2,
	  .frames = ANY_OF("@libjemalloc*", "*malloc_mutex_lock_slow*"), .traits = SLEEP_STORES_OWNER,
	  .name = "jemalloc" },
	{},
};

static const struct lock_advice advice[] = {
	{ .locks = ANY_OF("jemalloc"),
	  .text = "Threads share an arena of jemalloc, for objects that their own caches do not hold.",
	  .remedy = "In MALLOC_CONF, raise tcache_max above the size of those objects or raise narenas; or reuse them." },
	{},
};

const struct runtime jemalloc_runtime = {
	.plumbing = ANY_OF("@libjemalloc*"),
	.entries = ANY_OF("je_*", "_rjem_*", "do_rallocx"),
	.rules = rules,
	.advice = advice,
};
/* clang-format on */
