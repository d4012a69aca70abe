// SPDX-License-Identifier: BSD-2-Clause
#include "blame/lock_state.h"

#include <string.h>
#include <sys/param.h>

#include "base/units.h"

/* A storm's holds last microseconds. Who had the lock before a longer one says nothing. */
#define GUESS_LIMIT (100 * NS_PER_US)

/* A starved waiter can outlast any number of holders. */
#define MAX_LOG 1024

static void set_holder(struct lock_state *lock, struct locker *holder, enum confidence confidence)
{
	lock->confidence = confidence;
	if (lock->holder == holder)
		return;
	if (lock->holder) {
		struct lock_state **link = &lock->holder->held;

		while (*link != lock)
			link = &(*link)->next_held;
		*link = lock->next_held;
	}
	lock->holder = holder;
	if (holder) {
		lock->next_held = holder->held;
		holder->held = lock;
	}
}

void lock_state_restart(struct lock_state *lock, uint64_t now)
{
	set_holder(lock, NULL, CONFIDENCE_NONE);
	lock->previous = NULL;
	lock->log.nr = lock->hold = lock->unconfirmed = 0;
	vec_push(&lock->log, (struct segment){ .start = now });
}

static void doubt_guess(struct lock_state *lock, uint64_t now)
{
	if (lock->confidence == CONFIDENCE_GUESS &&
	    now > lock->log.items[lock->hold].start + GUESS_LIMIT)
		lock_state_claim(lock, NULL, CONFIDENCE_NONE, STATE_UNKNOWN);
}

/* Moves the older part of the log into the shares of those who wait. */
static void fold(struct lock_state *lock)
{
	size_t kept = lock->hold > MAX_LOG / 2 ? lock->hold : lock->log.nr - 1;
	uint64_t end = lock->log.items[kept].start;

	vec_for_each(each, &lock->waits) {
		struct waiting *waiting = *each;

		lock_state_settle(lock, waiting, waiting->settled, end, &waiting->shares);
		shares_tidy(&waiting->shares);
		waiting->settled = MAX(waiting->settled, end);
	}
	lock->log.nr -= kept;
	memmove(lock->log.items, lock->log.items + kept, lock->log.nr * sizeof(struct segment));
	lock->unconfirmed -= MIN(lock->unconfirmed, kept);
	lock->hold = 0;
}

struct share *lock_state_cut(struct lock_state *lock, uint64_t now)
{
	struct segment segment = { now, lock_state_last(lock)->share };

	if (lock->log.nr >= MAX_LOG)
		fold(lock);
	vec_push(&lock->log, segment);
	return &lock_state_last(lock)->share;
}

struct share *lock_state_pass(struct lock_state *lock, uint64_t now, struct locker *holder,
			      enum confidence confidence)
{
	struct share *share;

	doubt_guess(lock, now);
	if (lock->holder && lock->holder != holder)
		lock->previous = lock->holder;
	share = lock_state_cut(lock, now);
	*share = (struct share){ .holder = holder };
	lock->hold = lock->unconfirmed = lock->log.nr - 1;
	set_holder(lock, holder, confidence);
	return share;
}

void lock_state_claim(struct lock_state *lock, struct locker *holder, enum confidence confidence,
		      uint8_t state)
{
	for_each_in_hold(segment, lock) {
		if (segment->share.holder != holder)
			segment->share = (struct share){ .holder = holder };
		segment->share.state = segment->share.state ?: state;
	}
	set_holder(lock, holder, confidence);
}

void lock_state_disown(struct lock_state *lock)
{
	lock->hold = lock->unconfirmed;
	lock_state_claim(lock, NULL, CONFIDENCE_NONE, STATE_UNKNOWN);
}

static void add_share(struct shares *shares, struct share share, uint64_t from, uint64_t to)
{
	share.time = to - from;
	if (from < to)
		vec_push(shares, share);
}

void lock_state_settle(struct lock_state *lock, const struct waiting *waiting, uint64_t from,
		       uint64_t to, struct shares *shares)
{
	const struct share handover = { .state = STATE_HANDOVER };

	doubt_guess(lock, to);
	for (size_t i = lock->log.nr; i-- > 0 && from < to;) {
		const struct segment *segment = &lock->log.items[i];

		/* A lock can be handed to a waiter long before that gets to run. */
		add_share(shares,
			  segment->share.holder == waiting->locker ? handover : segment->share,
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
