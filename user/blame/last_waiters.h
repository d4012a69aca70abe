/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Guessing a holder from who took the lock last. There is nothing else to go by for a spinlock, nor
 * for a mutex that has been released again before its owner could be read.
 */
#pragma once

#include "blame/lock_state.h"

struct last_waiter {
	struct locker *locker;
	uint64_t time;
	uint32_t site;
};

/* The last two waiters to get the lock @key. On a hash collision, the latest lock wins. */
struct last_waiters {
	uint64_t key;
	struct last_waiter last[2];
};

void last_waiters_note(struct last_waiters *last_waiters, uint64_t key,
		       struct last_waiter last_waiter);

/* Guesses the holder of @lock, for which @waiter is the first to wait. */
void last_waiters_guess_holder(const struct last_waiters *last_waiters, struct lock_state *lock,
			       const struct locker *waiter, uint64_t now);
