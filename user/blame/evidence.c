// SPDX-License-Identifier: BSD-2-Clause
#include "blame/evidence.h"

#include <sys/param.h>

#include "base/units.h"

/*
 * One release can cause three events within this time: from the mmap_lock tracepoint, from the
 * release hook, and a wake-up.
 */
#define ECHO_LIMIT (100 * NS_PER_US)

static void mark_observed(struct lock_state *lock)
{
	for_each_in_hold(segment, lock) {
		if (segment->share.observed)
			break;
		segment->share.observed = true;
	}
}

/* The lock has been free since its release, and only waited for its next holder to run. */
static void mark_handover(struct lock_state *lock)
{
	if (lock->confidence == CONFIDENCE_RELEASED)
		for_each_in_hold(segment, lock)
			segment->share.state = STATE_HANDOVER;
}

void saw_acquire(struct lock_state *lock, struct locker *locker, uint64_t now, uint8_t type,
		 uint32_t site)
{
	bool is_shared = wait_kind_has(type, WAIT_IS_SHARED);
	bool observed = lock->holder == locker && lock_state_last(lock)->share.observed;
	struct share *share;

	/* If @locker was handed the lock while it still waited, that is not a separate hold. */
	lock->is_gap |= lock->holder == locker;
	mark_handover(lock);
	share = lock_state_pass(lock, now, locker, is_shared ? CONFIDENCE_SHARED : CONFIDENCE_SURE);
	share->state = STATE_RUNNING;
	share->observed = observed;
	share->site = site;
	share->site_kind = site ? SITE_TAKEN : SITE_UNKNOWN;
}

/* A spinlock's next holder is running already, so the short gap is charged to the last holder. */
static void release_lock(struct lock_state *lock, uint64_t now)
{
	struct share last = lock_state_last(lock)->share;

	if (lock_state_spins(lock)) {
		*lock_state_pass(lock, now, lock->holder, CONFIDENCE_GUESS) = last;
		lock->is_gap = true;
	} else {
		lock_state_pass(lock, now, NULL, CONFIDENCE_RELEASED);
	}
}

void saw_wait(struct lock_state *lock, struct locker *locker, uint64_t now)
{
	if (lock->holder == locker)
		release_lock(lock, now);
	lock->marked = MIN(lock->marked, now);
}

/*
 * A kernel lock's owner field is checked whenever its holder leaves a CPU, and a task cannot
 * release a lock while it is off the CPU. So the holder still had the lock when it was last
 * scheduled in.
 */
static void confirm_last_arrival(struct lock_state *lock)
{
	if (lock->is_of_user || lock->is_shared)
		return;
	for_each_in_hold(segment, lock) {
		const struct share *share = &segment->share;

		if (segment != lock_state_last(lock) && share->observed &&
		    (share->state == STATE_ASLEEP || share->state == STATE_RUNNABLE)) {
			lock->confirmed = MAX(lock->confirmed, segment[1].start);
			return;
		}
	}
}

void saw_owner(struct lock_state *lock, struct locker *locker, uint64_t now, uint8_t state)
{
	if (lock->holder == locker) {
		uint8_t known = lock_state_last(lock)->share.state;

		if (known != state && (lock->confidence == CONFIDENCE_GUESS || !known))
			lock_state_cut(lock, now)->state = state;
		if (lock->confidence == CONFIDENCE_GUESS)
			lock->confidence = CONFIDENCE_SURE;
	} else if (!lock->holder && locker_find_wait(locker, lock) < 0) {
		lock_state_claim(lock, locker, CONFIDENCE_SURE, STATE_UNKNOWN);
		lock_state_cut(lock, now)->state = state;
	} else {
		/*
		 * A waiter has only just got the lock. Any other task took it at some unknown time
		 * since the previous holder was last seen.
		 */
		if (lock->confidence == CONFIDENCE_SURE && locker_find_wait(locker, lock) < 0) {
			confirm_last_arrival(lock);
			lock_state_disown(lock);
		}
		mark_handover(lock);
		lock_state_pass(lock, now, locker, CONFIDENCE_SURE)->state = state;
	}
	mark_observed(lock);
	lock->confirmed = now;
}

void saw_not_owner(struct lock_state *lock, const struct locker *locker, uint64_t now)
{
	if (lock->holder != locker)
		return;
	confirm_last_arrival(lock);
	/* If the task was seen with the lock a moment ago, assume that it held it until now. */
	if (now > lock->confirmed + ECHO_LIMIT)
		lock_state_disown(lock);
	lock_state_pass(lock, now, NULL, CONFIDENCE_RELEASED);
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
	return now < lock->taken + ECHO_LIMIT;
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

/* Gives the previous hold its release site. The remaining waiters have yet to be charged for it. */
static void note_late_release(struct lock_state *lock, const struct locker *locker, uint32_t stack)
{
	struct segment *first = lock->log.items, *after = first + lock->hold;

	while (after > first && after[-1].share.holder != locker)
		after--;
	for (; after > first && after[-1].share.holder == locker && !after[-1].share.site; after--)
		note_release_site(after - 1, stack);
}

static uint64_t time_before(const struct holder_event *event, uint32_t age)
{
	return event->time - MIN(event->time, (uint64_t)age << OFF_CPU_SHIFT);
}

static bool knows_off_cpu(const struct holder_event *event)
{
	return event->off_cpu.left || event->off_cpu.arrived;
}

/*
 * The lock was free at @released. If its next holder was off the CPU then, the time until that task
 * was scheduled in is handover.
 */
static void note_wait_for_cpu(struct lock_state *lock, const struct holder_event *event,
			      uint64_t released)
{
	uint64_t arrived = time_before(event, event->off_cpu.arrived);
	size_t index;

	if (lock->holder || lock->is_shared || lock->is_read_held || !event->off_cpu.arrived ||
	    event->off_cpu.left == event->off_cpu.arrived ||
	    time_before(event, event->off_cpu.left) > released || arrived <= lock->taken)
		return;
	index = lock_state_split(lock, arrived);
	for (; lock->hold < index; lock->hold++)
		lock->log.items[lock->hold].share.state = STATE_HANDOVER;
	lock->taken = arrived;
}

/* Fills in the hold's unknown states from the times of the holder's last sleep or preemption. */
static void fill_states(struct lock_state *lock, const struct holder_event *event)
{
	const struct {
		uint32_t age;
		uint8_t state;
	} phases[] = { { event->off_cpu.arrived, STATE_RUNNING },
		       { event->off_cpu.woken, STATE_RUNNABLE },
		       { event->off_cpu.left, STATE_ASLEEP } };

	for (size_t i = 0; i < ARRAY_SIZE(phases) && knows_off_cpu(event); i++) {
		uint64_t since = time_before(event, phases[i].age);
		size_t first = MAX(lock_state_find(lock, since), lock->hold);

		if (!phases[i].age)
			continue;
		if (!lock->log.items[first].share.state)
			first = lock_state_split(lock, since);
		for (; first < lock->log.nr; first++)
			if (!lock->log.items[first].share.state)
				lock->log.items[first].share.state = phases[i].state;
	}
}

void saw_release(struct lock_state *lock, struct locker *locker, uint64_t now,
		 const struct holder_event *event)
{
	bool is_certain = event->kind == HOLDER_RELEASE;

	if (is_late(lock, locker, now)) {
		/* A later event could be the release of another hold. */
		if (is_fresh(lock, now))
			note_late_release(lock, locker, event->stack);
		return;
	}
	/* This wake-up belongs to the release that was just traced, however late it comes. */
	if (!is_certain && lock->is_release_traced && locker == lock->previous && !lock->holder)
		return;
	if (lock->confidence == CONFIDENCE_SURE && lock->holder != locker) {
		if (!is_certain)
			return;
		lock_state_disown(lock);
		lock_state_pass(lock, now, NULL, CONFIDENCE_NONE);
	}
	if (lock->confidence == CONFIDENCE_RELEASED)
		note_wait_for_cpu(lock, event, lock->taken);
	lock_state_claim(lock, locker, CONFIDENCE_SURE,
			 lock_state_spins(lock) ? STATE_RUNNING : STATE_UNKNOWN);
	fill_states(lock, event);
	if (is_certain)
		mark_observed(lock);
	for_each_in_hold(segment, lock)
		note_release_site(segment, event->stack);
	lock->ends_with_wakeup = true;
	release_lock(lock, now);
	lock->is_release_traced = is_certain;
	if (lock->is_of_user)
		lock->marked = UINT64_MAX;
}

void saw_state(struct lock_state *lock, uint64_t now, const struct holder_event *event)
{
	struct segment *first = lock->log.items + lock->hold;
	uint32_t stack = event->state == STATE_ASLEEP ? event->stack : NO_STACK;
	struct share *share;

	/* A task that is woken while still on its CPU may never have slept. */
	if (!event->was && lock_state_last(lock)->share.state != STATE_ASLEEP)
		return;
	lock_state_claim(lock, lock->holder, lock->confidence, event->was);
	/* The stack is that of the last sleep. */
	for (struct segment *segment = lock_state_last(lock);
	     event->stack && segment >= first && segment->share.state != STATE_RUNNING; segment--)
		if (segment->share.state == STATE_ASLEEP && !segment->share.stack)
			segment->share.stack = event->stack;

	/* Each interval's snapshot reports a long sleep again. */
	share = &lock_state_last(lock)->share;
	if (share->state == STATE_ASLEEP && event->state == STATE_ASLEEP && share->stack == stack)
		return;
	share = lock_state_cut(lock, now);
	share->state = event->state;
	share->stack = stack;
}

/* Until the first tick, the time is charged to the last holder. */
static void begin_sampling(struct lock_state *lock, uint64_t now, uint64_t tick)
{
	struct share last = lock_state_last(lock)->share;

	if (!last.holder && lock->hold)
		last = lock->log.items[lock->hold - 1].share;
	last.estimated = true;
	*lock_state_pass(lock, now, NULL, CONFIDENCE_NONE) = last;
	lock_state_pass(lock, tick, NULL, CONFIDENCE_NONE);
}

static void claim_ticks(struct lock_state *lock, struct locker *locker,
			const struct holder_event *event)
{
	lock_state_claim(lock, locker, CONFIDENCE_SURE,
			 lock_state_spins(lock) ? STATE_RUNNING : STATE_UNKNOWN);
	fill_states(lock, event);
	for_each_in_hold(segment, lock) {
		segment->share.observed = event->evidence == EVIDENCE_OBSERVED;
		if (event->stack) {
			segment->share.site = event->stack;
			segment->share.site_kind =
				event->flags & SAMPLE_RELEASE_SITE ? SITE_RELEASED : SITE_TAKEN;
		}
	}
}

/*
 * Samples the holder's state at the ticks, like the holder itself. Otherwise a hold's last state
 * would be stretched to the next tick.
 */
static void align_to_ticks(struct lock_state *lock, uint32_t period_shift)
{
	for (size_t i = lock->hold + 1; i < lock->log.nr; i++) {
		struct segment *segment = &lock->log.items[i];
		uint64_t tick = lock_state_next_tick(lock, segment->start - 1, period_shift);

		/* The ticks move in each window, so a later time can have an earlier next tick. */
		segment->start = MAX(tick, segment[-1].start);
	}
}

/* Each tick stands for the period that follows it. */
void saw_sample(struct lock_state *lock, struct locker *locker, const struct holder_event *event)
{
	uint64_t period = 1ULL << event->period_shift;
	uint64_t end = lock_state_next_tick(lock, event->time, event->period_shift), at_least;
	bool is_free = event->evidence == EVIDENCE_FREE;
	bool is_handover = is_free && !lock_state_spins(lock);
	bool is_guess = is_free || event->evidence == EVIDENCE_GUESS;
	struct holds *holds;
	size_t first;

	if (event->flags & SAMPLE_FIRST) {
		begin_sampling(lock, event->time, end);
		return;
	}
	/* Nobody waited at the ticks between the previous sample and this one. */
	first = lock_state_split(lock, event->start);
	lock->hold = first;
	lock->marked = 0;
	lock->taken = lock->log.items[first].start;
	if (is_handover || (is_guess && event->time > event->start + 2 * period))
		locker = NULL;

	if (locker && (event->flags & SAMPLE_AFTER_RELEASE))
		note_wait_for_cpu(lock, event, event->start - period);
	if (locker)
		claim_ticks(lock, locker, event);
	else
		lock_state_claim(lock, NULL, CONFIDENCE_NONE,
				 is_handover ? STATE_HANDOVER : STATE_UNKNOWN);
	if (event->flags & SAMPLE_LAST)
		return;

	align_to_ticks(lock, event->period_shift);
	/* There was no event up to the last tick, so only the final period is an estimate. */
	for (size_t i = lock_state_split(lock, end - period); i < lock->log.nr; i++)
		lock->log.items[i].share.estimated = true;
	at_least = event->time - MIN(event->time, lock->taken);
	lock->ends_with_wakeup = true;
	lock_state_pass(lock, end, NULL, CONFIDENCE_NONE);
	holds = &lock->log.items[lock->hold - 1].holds;
	holds->max = at_least;
	if (locker)
		holds->count = MAX(event->nr_holds, 1);
	/* A user lock's hold has a known length only if a waiter slept through it; see @marked. */
	if (lock->is_of_user &&
	    (event->flags & (SAMPLE_SLEPT_THROUGH | SAMPLE_AFTER_RELEASE)) != SAMPLE_SLEPT_THROUGH)
		*holds = (struct holds){};
}

/*
 * A suspect that kept preemption off for this long did hold the lock, even if the wait continues
 * after it has turned preemption on.
 */
#define NO_COINCIDENCE (40 * NS_PER_MS)

void saw_pinned(struct lock_state *lock, struct locker *locker, const struct holder_event *event)
{
	bool is_suspect = lock->confidence == CONFIDENCE_SUSPECT && lock->holder == locker;

	if (event->kind == HOLDER_UNPINNED) {
		if (is_suspect && lock->confirmed >= lock->taken + NO_COINCIDENCE)
			lock_state_disown(lock);
		else if (is_suspect)
			lock_state_claim(lock, NULL, CONFIDENCE_NONE, STATE_UNKNOWN);
		lock->is_ambiguous |= is_suspect;
		return;
	}
	if (is_suspect)
		lock->confirmed = event->time;
	/* A suspect must have had preemption off at all of the hold's samples, at least two. */
	if (is_suspect || lock->confidence > CONFIDENCE_SUSPECT || lock->is_ambiguous ||
	    event->start > lock->taken || event->last_sample < lock->taken)
		return;
	lock->is_ambiguous = lock->confidence == CONFIDENCE_SUSPECT;
	if (lock->is_ambiguous)
		lock_state_claim(lock, NULL, CONFIDENCE_NONE, STATE_UNKNOWN);
	else
		lock_state_claim(lock, locker, CONFIDENCE_SUSPECT, STATE_RUNNING);
}
