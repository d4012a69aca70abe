// SPDX-License-Identifier: BSD-2-Clause
#include "blame/lock_state.h"

#include <string.h>
#include <sys/param.h>

#include "base/units.h"

/* A storm's holds last microseconds. Who had the lock before a longer one says nothing. */
#define GUESS_LIMIT (100 * NS_PER_US)

/* A starved waiter can outlast any number of holders. */
#define MAX_LOG 1024

static void set_holder(struct contest *contest, struct actor *holder, enum grip grip)
{
	contest->grip = grip;
	if (contest->holder == holder)
		return;
	if (contest->holder) {
		struct contest **link = &contest->holder->held;

		while (*link != contest)
			link = &(*link)->next_held;
		*link = contest->next_held;
	}
	contest->holder = holder;
	if (holder) {
		contest->next_held = holder->held;
		holder->held = contest;
	}
}

void contest_restart(struct contest *contest, uint64_t now)
{
	set_holder(contest, NULL, GRIP_NONE);
	contest->previous = NULL;
	contest->log.nr = contest->tenure = contest->unconfirmed = 0;
	vec_push(&contest->log, (struct segment){ .start = now });
}

static void doubt_guess(struct contest *contest, uint64_t now)
{
	if (contest->grip == GRIP_GUESS &&
	    now > contest->log.items[contest->tenure].start + GUESS_LIMIT)
		contest_claim(contest, NULL, GRIP_NONE, STATE_UNKNOWN);
}

/* Moves the older part of the log into the shares of those who wait. */
static void fold(struct contest *contest)
{
	size_t kept = contest->tenure > MAX_LOG / 2 ? contest->tenure : contest->log.nr - 1;
	uint64_t end = contest->log.items[kept].start;

	vec_for_each(each, &contest->waits) {
		struct waiting *waiting = *each;

		contest_settle(contest, waiting, waiting->settled, end, &waiting->shares);
		shares_tidy(&waiting->shares);
		waiting->settled = MAX(waiting->settled, end);
	}
	contest->log.nr -= kept;
	memmove(contest->log.items, contest->log.items + kept,
		contest->log.nr * sizeof(struct segment));
	contest->unconfirmed -= MIN(contest->unconfirmed, kept);
	contest->tenure = 0;
}

struct share *contest_cut(struct contest *contest, uint64_t now)
{
	struct segment segment = { now, contest_last(contest)->share };

	if (contest->log.nr >= MAX_LOG)
		fold(contest);
	vec_push(&contest->log, segment);
	return &contest_last(contest)->share;
}

struct share *contest_pass(struct contest *contest, uint64_t now, struct actor *holder,
			   enum grip grip)
{
	struct share *share;

	doubt_guess(contest, now);
	if (contest->holder && contest->holder != holder)
		contest->previous = contest->holder;
	share = contest_cut(contest, now);
	*share = (struct share){ .holder = holder };
	contest->tenure = contest->unconfirmed = contest->log.nr - 1;
	set_holder(contest, holder, grip);
	return share;
}

void contest_claim(struct contest *contest, struct actor *holder, enum grip grip, uint8_t state)
{
	for_each_in_tenure(segment, contest) {
		if (segment->share.holder != holder)
			segment->share = (struct share){ .holder = holder };
		segment->share.state = segment->share.state ?: state;
	}
	set_holder(contest, holder, grip);
}

void contest_disown(struct contest *contest)
{
	contest->tenure = contest->unconfirmed;
	contest_claim(contest, NULL, GRIP_NONE, STATE_UNKNOWN);
}

static void add_share(struct shares *shares, struct share share, uint64_t from, uint64_t to)
{
	share.time = to - from;
	if (from < to)
		vec_push(shares, share);
}

void contest_settle(struct contest *contest, const struct waiting *waiting, uint64_t from,
		    uint64_t to, struct shares *shares)
{
	const struct share handover = { .state = STATE_HANDOVER };

	doubt_guess(contest, to);
	for (size_t i = contest->log.nr; i-- > 0 && from < to;) {
		const struct segment *segment = &contest->log.items[i];

		/* A lock can be handed to a waiter long before that gets to run. */
		add_share(shares,
			  segment->share.holder == waiting->actor ? handover : segment->share,
			  MAX(from, segment->start), to);
		to = MIN(to, segment->start);
	}
	add_share(shares, (struct share){}, from, to);
}

static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	if (a->holder != b->holder)
		return order_of((uintptr_t)a->holder, (uintptr_t)b->holder);
	if (a->site != b->site)
		return order_of(a->site, b->site);
	if (a->site_kind != b->site_kind)
		return order_of(a->site_kind, b->site_kind);
	if (a->state != b->state)
		return order_of(a->state, b->state);
	if (a->stack != b->stack)
		return order_of(a->stack, b->stack);
	if (a->chain != b->chain)
		return order_of((uintptr_t)a->chain, (uintptr_t)b->chain);
	return order_of(a->observed, b->observed);
}

void shares_tidy(struct shares *shares)
{
	size_t nr = 1;

	if (shares->nr < 2)
		return;
	vec_sort(shares, compare_shares);
	for (size_t i = 1; i < shares->nr; i++) {
		if (compare_shares(&shares->items[nr - 1], &shares->items[i]))
			shares->items[nr++] = shares->items[i];
		else
			shares->items[nr - 1].time += shares->items[i].time;
	}
	shares->nr = nr;
}

const struct share *shares_main(const struct shares *shares)
{
	const struct share *main = shares->items, *largest = main;
	uint64_t most = 0, sum = 0;

	vec_for_each(share, shares) {
		if (share->holder != largest->holder)
			sum = 0;
		if (!sum || share->time > largest->time)
			largest = share;
		sum += share->time;
		if (sum > most) {
			most = sum;
			main = largest;
		}
	}
	return main;
}
