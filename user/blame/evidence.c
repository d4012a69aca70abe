// SPDX-License-Identifier: BSD-2-Clause
#include "blame/evidence.h"

#include "base/units.h"

/* One release can show three times: in the mmap_lock's event, in its own, and as a wake-up. */
#define ECHO_LIMIT (100 * NS_PER_US)

static void mark_observed(struct lock_state *lock)
{
	for_each_in_hold(segment, lock)
		segment->share.observed = true;
}

/* The lock has been free since its release, and only waited for its next holder to run. */
static void mark_handover(struct lock_state *lock)
{
	if (lock->confidence == CONFIDENCE_RELEASED)
		for_each_in_hold(segment, lock)
			segment->share.state = STATE_HANDOVER;
}

static bool is_waiting(const struct locker *locker, const struct lock_state *lock)
{
	for (unsigned int i = 0; i < locker->nr_waits; i++)
		if (locker->waits[i].lock == lock)
			return true;
	return false;
}

void saw_acquire(struct lock_state *lock, struct locker *locker, uint64_t now, uint8_t type,
		 uint32_t site)
{
	bool is_shared = wait_kind_has(type, WAIT_IS_SHARED);
	bool observed = lock->holder == locker && lock_state_last(lock)->share.observed;
	struct share *share;

	mark_handover(lock);
	share = lock_state_pass(lock, now, locker, is_shared ? CONFIDENCE_SHARED : CONFIDENCE_SURE);
	share->state = STATE_RUNNING;
	share->observed = observed;
	share->site = site;
	share->site_kind = site ? SITE_TAKEN : SITE_UNKNOWN;
}

/* A spinlock's next holder is running already, so the short gap counts as the last one's. */
static void let_go(struct lock_state *lock, uint64_t now)
{
	struct share last = lock_state_last(lock)->share;

	if (lock_state_spins(lock))
		*lock_state_pass(lock, now, lock->holder, CONFIDENCE_GUESS) = last;
	else
		lock_state_pass(lock, now, NULL, CONFIDENCE_RELEASED);
}

void saw_wait(struct lock_state *lock, struct locker *locker, uint64_t now)
{
	if (lock->holder == locker)
		let_go(lock, now);
}

void saw_owner(struct lock_state *lock, struct locker *locker, uint64_t now, uint8_t state)
{
	if (lock->holder == locker) {
		struct share *share = lock_state_cut(lock, now);

		if (lock->confidence == CONFIDENCE_GUESS || !share->state)
			share->state = state;
		if (lock->confidence == CONFIDENCE_GUESS)
			lock->confidence = CONFIDENCE_SURE;
	} else if (!lock->holder && !is_waiting(locker, lock)) {
		lock_state_claim(lock, locker, CONFIDENCE_SURE, STATE_UNKNOWN);
		lock_state_cut(lock, now)->state = state;
	} else {
		/*
		 * One who waited has only just got it. Another took it unseen, nobody knows when.
		 */
		if (lock->confidence == CONFIDENCE_SURE && !is_waiting(locker, lock))
			lock_state_disown(lock);
		mark_handover(lock);
		lock_state_pass(lock, now, locker, CONFIDENCE_SURE)->state = state;
	}
	mark_observed(lock);
	lock->unconfirmed = lock->log.nr - 1;
}

void saw_mmap_taken(struct lock_state *lock, struct locker *locker, uint64_t now)
{
	if (lock->holder != locker) {
		mark_handover(lock);
		lock_state_pass(lock, now, locker, CONFIDENCE_SHARED)->state = STATE_RUNNING;
	}
	mark_observed(lock);
}

void saw_mmap_held(struct lock_state *lock, struct locker *locker)
{
	if (!lock->holder)
		lock_state_claim(lock, locker, CONFIDENCE_SHARED, STATE_UNKNOWN);
	if (lock->holder == locker)
		mark_observed(lock);
}

static bool is_fresh(const struct lock_state *lock, uint64_t now)
{
	return now - lock->log.items[lock->hold].start < ECHO_LIMIT;
}

/* The events of a release can come after the next holder's. */
static bool is_late(const struct lock_state *lock, const struct locker *locker, uint64_t now)
{
	return locker == lock->previous && locker != lock->holder &&
	       (lock->confidence == CONFIDENCE_SURE || is_fresh(lock, now));
}

static void note_release_site(struct segment *segment, uint32_t stack)
{
	if (stack && segment->share.site_kind != SITE_TAKEN) {
		segment->share.site = stack;
		segment->share.site_kind = SITE_RELEASED;
	}
}

/* Those who still wait are yet to be charged for the hold before the present one. */
static void note_late_release(struct lock_state *lock, const struct locker *locker, uint32_t stack)
{
	struct segment *first = lock->log.items, *after = first + lock->hold;

	while (after > first && after[-1].share.holder != locker)
		after--;
	for (; after > first && after[-1].share.holder == locker && !after[-1].share.site; after--)
		note_release_site(after - 1, stack);
}

void saw_release(struct lock_state *lock, struct locker *locker, uint64_t now,
		 const struct holder_event *entry)
{
	bool is_certain = entry->kind == HOLDER_RELEASE;

	if (is_late(lock, locker, now)) {
		/* Any later, it may be the release of another hold. */
		if (is_fresh(lock, now))
			note_late_release(lock, locker, entry->stack);
		return;
	}
	if (lock->confidence == CONFIDENCE_SURE && lock->holder != locker) {
		if (!is_certain)
			return;
		lock_state_disown(lock);
		lock_state_pass(lock, now, NULL, CONFIDENCE_NONE);
	}
	lock_state_claim(lock, locker, CONFIDENCE_SURE,
			 lock_state_spins(lock) ? STATE_RUNNING : entry->was);
	if (is_certain)
		mark_observed(lock);
	for_each_in_hold(segment, lock)
		note_release_site(segment, entry->stack);
	let_go(lock, now);
}

void saw_state(struct lock_state *lock, uint64_t now, const struct holder_event *entry)
{
	struct segment *first = lock->log.items + lock->hold;
	struct share *share;

	/* Woken while still on its CPU, it may never have slept. */
	if (!entry->was && lock_state_last(lock)->share.state != STATE_ASLEEP)
		return;
	lock_state_claim(lock, lock->holder, lock->confidence, entry->was);
	/* The stack is that of the last sleep. */
	for (struct segment *segment = lock_state_last(lock);
	     entry->stack && segment >= first && segment->share.state != STATE_RUNNING; segment--)
		if (segment->share.state == STATE_ASLEEP && !segment->share.stack)
			segment->share.stack = entry->stack;

	share = lock_state_cut(lock, now);
	share->state = entry->state;
	share->stack = entry->state == STATE_ASLEEP ? entry->stack : NO_STACK;
}
