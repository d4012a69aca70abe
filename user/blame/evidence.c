// SPDX-License-Identifier: BSD-2-Clause
#include "blame/evidence.h"

#include "base/units.h"

/* One release can show three times: in the mmap_lock's event, in its own, and as a wake-up. */
#define ECHO_LIMIT (100 * NS_PER_US)

static void mark_observed(struct contest *contest)
{
	for_each_in_tenure(segment, contest)
		segment->share.observed = true;
}

/* The lock has been free since its release, and only waited for its next holder to run. */
static void mark_handover(struct contest *contest)
{
	if (contest->grip == GRIP_RELEASED)
		for_each_in_tenure(segment, contest)
			segment->share.state = STATE_HANDOVER;
}

static bool is_waiting(const struct actor *actor, const struct contest *contest)
{
	for (unsigned int i = 0; i < actor->nr_waits; i++)
		if (actor->waits[i].contest == contest)
			return true;
	return false;
}

void saw_acquire(struct contest *contest, struct actor *actor, uint64_t now, uint8_t type,
		 uint32_t site)
{
	bool is_shared = !type || (type & LOCK_READER);
	bool observed = contest->holder == actor && contest_last(contest)->share.observed;
	struct share *share;

	mark_handover(contest);
	share = contest_pass(contest, now, actor, is_shared ? GRIP_SHARED : GRIP_FIRM);
	share->state = STATE_RUNNING;
	share->observed = observed;
	share->site = site;
	share->site_kind = site ? SITE_TAKEN : SITE_UNKNOWN;
}

/* A spinlock's next holder is running already, so the short gap counts as the last one's. */
static void let_go(struct contest *contest, uint64_t now)
{
	struct share last = contest_last(contest)->share;

	if (contest_spins(contest))
		*contest_pass(contest, now, contest->holder, GRIP_GUESS) = last;
	else
		contest_pass(contest, now, NULL, GRIP_RELEASED);
}

void saw_wait(struct contest *contest, struct actor *actor, uint64_t now)
{
	if (contest->holder == actor)
		let_go(contest, now);
}

void saw_owner(struct contest *contest, struct actor *actor, uint64_t now, uint8_t state)
{
	if (contest->holder == actor) {
		struct share *share = contest_cut(contest, now);

		if (contest->grip == GRIP_GUESS || !share->state)
			share->state = state;
		if (contest->grip == GRIP_GUESS)
			contest->grip = GRIP_FIRM;
	} else if (!contest->holder && !is_waiting(actor, contest)) {
		contest_claim(contest, actor, GRIP_FIRM, STATE_UNKNOWN);
		contest_cut(contest, now)->state = state;
	} else {
		/*
		 * One who waited has only just got it. Another took it unseen, nobody knows when.
		 */
		if (contest->grip == GRIP_FIRM && !is_waiting(actor, contest))
			contest_disown(contest);
		mark_handover(contest);
		contest_pass(contest, now, actor, GRIP_FIRM)->state = state;
	}
	mark_observed(contest);
	contest->unconfirmed = contest->log.nr - 1;
}

void saw_mmap_taken(struct contest *contest, struct actor *actor, uint64_t now)
{
	if (contest->holder != actor) {
		mark_handover(contest);
		contest_pass(contest, now, actor, GRIP_SHARED)->state = STATE_RUNNING;
	}
	mark_observed(contest);
}

void saw_mmap_held(struct contest *contest, struct actor *actor)
{
	if (!contest->holder)
		contest_claim(contest, actor, GRIP_SHARED, STATE_UNKNOWN);
	if (contest->holder == actor)
		mark_observed(contest);
}

static bool is_fresh(const struct contest *contest, uint64_t now)
{
	return now - contest->log.items[contest->tenure].start < ECHO_LIMIT;
}

/* The events of a release can come after the next holder's. */
static bool is_late(const struct contest *contest, const struct actor *actor, uint64_t now)
{
	return actor == contest->previous && actor != contest->holder &&
	       (contest->grip == GRIP_FIRM || is_fresh(contest, now));
}

static void note_release_site(struct segment *segment, uint32_t stack)
{
	if (stack && segment->share.site_kind != SITE_TAKEN) {
		segment->share.site = stack;
		segment->share.site_kind = SITE_RELEASED;
	}
}

/* Those who still wait are yet to be charged for the hold before the present one. */
static void note_late_release(struct contest *contest, const struct actor *actor, uint32_t stack)
{
	struct segment *first = contest->log.items, *after = first + contest->tenure;

	while (after > first && after[-1].share.holder != actor)
		after--;
	for (; after > first && after[-1].share.holder == actor && !after[-1].share.site; after--)
		note_release_site(after - 1, stack);
}

void saw_release(struct contest *contest, struct actor *actor, uint64_t now,
		 const struct journal_entry *entry)
{
	bool is_certain = entry->kind == ENTRY_RELEASE;

	if (is_late(contest, actor, now)) {
		/* Any later, it may be the release of another hold. */
		if (is_fresh(contest, now))
			note_late_release(contest, actor, entry->stack);
		return;
	}
	if (contest->grip == GRIP_FIRM && contest->holder != actor) {
		if (!is_certain)
			return;
		contest_disown(contest);
		contest_pass(contest, now, NULL, GRIP_NONE);
	}
	contest_claim(contest, actor, GRIP_FIRM,
		      contest_spins(contest) ? STATE_RUNNING : entry->was);
	if (is_certain)
		mark_observed(contest);
	for_each_in_tenure(segment, contest)
		note_release_site(segment, entry->stack);
	let_go(contest, now);
}

void saw_state(struct contest *contest, uint64_t now, const struct journal_entry *entry)
{
	struct segment *first = contest->log.items + contest->tenure;
	struct share *share;

	/* Woken while still on its CPU, it may never have slept. */
	if (!entry->was && contest_last(contest)->share.state != STATE_ASLEEP)
		return;
	contest_claim(contest, contest->holder, contest->grip, entry->was);
	/* The stack is that of the last sleep. */
	for (struct segment *segment = contest_last(contest);
	     entry->stack && segment >= first && segment->share.state != STATE_RUNNING; segment--)
		if (segment->share.state == STATE_ASLEEP && !segment->share.stack)
			segment->share.stack = entry->stack;

	share = contest_cut(contest, now);
	share->state = entry->state;
	share->stack = entry->state == STATE_ASLEEP ? entry->stack : NO_STACK;
}
