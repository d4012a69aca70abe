// SPDX-License-Identifier: BSD-2-Clause
#include "blame/last_waiters.h"

#include "base/units.h"

/* A task that took the lock longer ago than this is not guessed to be its holder. */
#define MAX_WAITER_AGE (10 * NS_PER_MS)

void last_waiters_note(struct last_waiters *last_waiters, uint64_t key,
		       struct last_waiter last_waiter)
{
	if (last_waiters->key != key)
		*last_waiters = (struct last_waiters){ .key = key };
	if (last_waiters->last[0].locker != last_waiter.locker)
		last_waiters->last[1] = last_waiters->last[0];
	last_waiters->last[0] = last_waiter;
}

void last_waiters_guess_holder(const struct last_waiters *last_waiters, struct lock_state *lock,
			       const struct locker *waiter, uint64_t now)
{
	const struct last_waiter *last_waiter =
		&last_waiters->last[last_waiters->last[0].locker == waiter];
	struct share *share = &lock_state_last(lock)->share;

	if (last_waiters->key != lock->key || !last_waiter->locker ||
	    now - last_waiter->time > MAX_WAITER_AGE)
		return;
	lock_state_claim(lock, last_waiter->locker, CONFIDENCE_GUESS, STATE_RUNNING);
	share->site = last_waiter->site;
	share->site_kind = last_waiter->site ? SITE_TAKEN : SITE_UNKNOWN;
}
