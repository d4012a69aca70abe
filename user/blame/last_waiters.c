// SPDX-License-Identifier: BSD-2-Clause
#include "blame/last_waiters.h"

#include "base/units.h"
#include "profile/reason.h"

/* Who took a lock longer ago than this is no longer taken for a rival. */
#define RIVALRY (10 * NS_PER_MS)

void rivals_note(struct rivals *rivals, uint64_t key, struct rival rival)
{
	if (rivals->key != key)
		*rivals = (struct rivals){ .key = key };
	if (rivals->last[0].actor != rival.actor)
		rivals->last[1] = rivals->last[0];
	rivals->last[0] = rival;
}

void rivals_guess_holder(const struct rivals *rivals, struct contest *contest,
			 const struct actor *waiter, uint64_t now)
{
	const struct rival *rival = &rivals->last[rivals->last[0].actor == waiter];
	struct share *share = &contest_last(contest)->share;

	if (rivals->key != contest->key || !rival->actor || now - rival->time > RIVALRY)
		return;
	contest_claim(contest, rival->actor, GRIP_GUESS, STATE_RUNNING);
	share->site = rival->site;
	share->site_kind = rival->site ? SITE_TAKEN : SITE_UNKNOWN;
}
