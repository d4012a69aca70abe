/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * With some locks, each waiter sleeps on a futex word of its own. The only sign that two waiters
 * want the same lock is that one later wakes the other. Whoever delayed the waker also delayed the
 * woken task, so the woken task inherits that blame.
 */
#pragma once

#include "blame/lock_state.h"

/* The log of a thread's last wait for such a lock. */
struct handoff {
	vec(struct segment) log;
	uint64_t end;
	uint32_t kind_of_lock; /* waits with different values cannot be for the same lock */
};

/* Call it as @waiting ends. */
void handoff_remember(const struct waiting *waiting, uint64_t now);

/* Call it as @waker wakes @waiting, before the release is noted. */
void handoff_inherit(struct waiting *waiting, const struct locker *waker);

void handoff_free(struct handoff *handoff);
