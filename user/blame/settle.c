// SPDX-License-Identifier: BSD-2-Clause
#include "blame/settle.h"

#include <sys/param.h>

#include "blame/split.h"

/* Beyond so many different steps, waits get no chain. */
#define MAX_STEPS (1 << 18)

/* Makes the shares add up to @length. */
static void fit_shares(struct shares *shares, uint64_t length, uint64_t period)
{
	uint64_t time = shares_time(shares);

	if (period && time) {
		/* Ticks cover all but the wait's ends, unless the log starts too late. */
		vec_for_each(share, shares)
			share->estimated |= time + 2 * period + length / 20 < length;
		shares_scale(shares, length);
		return;
	}
	/* The begin event lies a little before the wait's own start, and may be out of order. */
	vec_for_each(share, shares) {
		share->time = MIN(share->time, length);
		length -= share->time;
	}
	if (length || !shares->nr)
		vec_push(shares, (struct share){ .time = length });
}

void blame_settle(struct blame *blame, const struct waiting *waiting, uint64_t start, uint64_t end,
		  const struct holder_event *event)
{
	bool is_by_ticks = event->period_shift && !(event->flags & EVENT_IS_LATE);
	uint64_t period = is_by_ticks ? 1ULL << event->period_shift : 0;
	struct shares *shares = &blame->shares;
	uint64_t from, until = end;

	shares->nr = 0;
	if (waiting) {
		vec_for_each(share, &waiting->shares)
			vec_push(shares, *share);
		from = MAX(start, waiting->settled);
		if (period && (event->flags & EVENT_WHILE_SAMPLED))
			until = MAX(end, lock_state_last(waiting->lock)->start);
		/* Readers are woken together. The one that runs first does not hold up the rest. */
		if (!(event->flags & END_FAILED) && wait_kind_has(waiting->type, WAIT_IS_READ) &&
		    waiting->woken > from && waiting->woken < end) {
			vec_push(shares, (struct share){ .state = STATE_HANDOVER,
							 .time = end - waiting->woken });
			until = waiting->woken;
		}
		lock_state_doubt_guess(waiting->lock, until);
		split_wait(waiting->lock, waiting, from, until, blame->is_coarse, shares);
	}
	fit_shares(shares, end - start, period);
	shares_merge(shares);
}

/* Interns up to @length steps from @step on, and stops where a deadlock leads back to @origin. */
static const struct step *keep_chain(struct blame *blame, struct step step,
				     const struct locker *origin, unsigned int length)
{
	if (step.next && step.holder != origin && length > 1)
		step.next = keep_chain(blame, *step.next, origin, length - 1);
	else
		step.next = NULL;
	if (blame->steps.nr >= MAX_STEPS)
		return NULL;
	return map_intern(&blame->steps, &step, sizeof(step));
}

void blame_pass_on_chain(struct blame *blame, const struct waiting *waiting)
{
	const struct share *main = shares_main(&blame->shares);
	const struct step step = { .holder = main->holder,
				   .next = main->chain,
				   .lock = waiting->lock->lock,
				   .stack = main->stack,
				   .type = waiting->type,
				   .state = main->state,
				   .observed = main->observed };
	const struct step *chain = keep_chain(blame, step, waiting->locker, MAX_CHAIN);

	for_each_held(held, waiting->locker) {
		if (held == waiting->lock)
			continue;
		for (size_t i = lock_state_split(held, waiting->began); i < held->log.nr; i++)
			held->log.items[i].share.chain = chain;
	}
}

void blame_report(struct blame *blame, const struct waiting *waiting,
		  const struct holder_event *end)
{
	bool outlasts_waits;

	blame_settle(blame, waiting, end->start, end->time, end);
	if (!waiting) {
		blame->receive(blame->context, end, &blame->shares, &(struct holds_list){});
		return;
	}
	outlasts_waits = (end->flags & END_FAILED) && !(end->flags & END_STILL_OPEN) &&
			 (waiting->lock->nr_waits <= 1 || (end->flags & END_UNFINISHED));
	lock_state_collect_holds(waiting->lock, outlasts_waits ? end->time : 0);
	blame->receive(blame->context, end, &blame->shares, &waiting->lock->holds);
	waiting->lock->holds.nr = 0;
}
