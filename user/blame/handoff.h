/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Some locks have each waiter sleep on a word of its own, so that nothing shows two waiters to be
 * after the same lock but that one of them later wakes the other. Whoever held up the waker has then
 * held up the other too, which inherits that blame.
 */
#pragma once

#include "blame/lock_state.h"

/* The log of a thread's last wait for such a lock. */
struct handoff {
	vec(struct segment) log;
	uint64_t end;
	uint32_t kind_of_lock; /* waits that differ in it are known not to be for one lock */
};

/* Call it as @waiting ends. */
void handoff_remember(const struct waiting *waiting, uint64_t now);

/* Call it as @waker wakes @waiting, before the release is noted. */
void handoff_inherit(struct waiting *waiting, const struct locker *waker);

void handoff_free(struct handoff *handoff);
