/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Which locks are waited for, and sampling the busy ones. See bpf/abi/holder_events.h. */
#pragma once

#include "bpf/holders/lockers.h"

ARRAY_MAP(lock_watches, struct lock_watch);

static __always_inline struct lock_watch *watch_of(__u64 lock)
{
	return array_at(&lock_watches, lock_watch_index(lock));
}

static __always_inline int nr_waiters(const struct lock_watch *watch)
{
	return watch ? (__s32)READ_ONCE(watch->waiters) : 0;
}

static __always_inline bool is_sampled(const struct lock_watch *watch, __u64 lock)
{
	return READ_ONCE(watch->sampled_lock) == lock;
}

static __always_inline __u32 event_quota(void)
{
	__u32 quota = settings.holders.event_quota;

	if (!throttle())
		return quota;
	return (quota < THROTTLED_QUOTA ? quota : THROTTLED_QUOTA) >> throttle();
}

/* From now on, the task's changes of state emit events while @lock is waited for. */
__noinline int note_held(__u32 tid, __u64 lock, __u32 kind)
{
	enum owner_field field = OWNER_FIELD_NONE;
	struct held_locks_hint *held = held_by(tid);

	if (!held)
		return 0;
	for (int i = 0; i < MAX_HELD_LOCKS; i++)
		if (hinted_lock(held->locks[i]) == lock)
			return 0;
	if (kind == WAIT_MUTEX)
		field = OWNER_FIELD_MUTEX;
	else if (kind == WAIT_RWSEM_READ || kind == WAIT_RWSEM_WRITE)
		field = OWNER_FIELD_RWSEM;
	else if (kind == WAIT_RT_MUTEX)
		field = OWNER_FIELD_RT_MUTEX;
	for (int i = 0; i < MAX_HELD_LOCKS; i++) {
		if (i == MAX_HELD_LOCKS - 1 || !held->locks[i] ||
		    nr_waiters(watch_of(hinted_lock(held->locks[i]))) <= 0) {
			held->locks[i] = lock | field;
			break;
		}
	}
	return 0;
}

static __always_inline void count_hold(__u32 locker, __u64 lock)
{
	struct held_locks_hint *held = locker ? held_by(locker) : NULL;

	if (held)
		++*holds_of(held, lock);
}

static __always_inline __u64 with_evidence(__u64 seen, enum evidence evidence)
{
	return sighting(sighting_locker(seen), sighting_stack(seen), evidence);
}

static __always_inline bool is_certain(__u64 seen)
{
	return sighting_evidence(seen) >= EVIDENCE_ACQUIRED;
}

static __always_inline void watch_set_holder(struct lock_watch *watch, __u64 seen)
{
	__u64 before = READ_ONCE(watch->holder);

	if (sighting_locker(before) != sighting_locker(seen))
		WRITE_ONCE(watch->previous, before);
	WRITE_ONCE(watch->holder, seen);
}

/* The best guess at the holder that @waiter waits for. */
static __always_inline __u64 watch_guess(const struct lock_watch *watch, __u32 waiter)
{
	__u64 seen = READ_ONCE(watch->holder);

	if (sighting_locker(seen) == waiter)
		seen = READ_ONCE(watch->previous);
	return sighting_locker(seen) ? with_evidence(seen, EVIDENCE_GUESS) : 0;
}

/*
 * Claims the ticks up to @now, and returns the time of the first, or 0 if there is none. Sampling
 * ends with the first sample of a new window.
 */
__noinline __u64 watch_take_ticks(struct lock_watch *watch, __u64 now)
{
	__u64 due = watch ? READ_ONCE(watch->due) : now + 1;

	if (!watch || now < due ||
	    __sync_val_compare_and_swap(&watch->due, due, tick_after(now, period_shift())) != due)
		return 0;
	if (watch->window != (__u32)(now >> QUOTA_WINDOW_SHIFT) && !is_overloaded())
		WRITE_ONCE(watch->sampled_lock, 0);
	return due;
}

/* An event of a sampled lock. */
struct sample {
	__u64 lock, now;
	__u64 since; /* from watch_take_ticks() */
	__u64 seen;  /* who held the lock at those ticks */
	__u8 flags;
};

__noinline int emit_sample(const struct sample *sample)
{
	struct held_locks_hint *held;
	struct holder_event *event;
	struct lock_watch *watch;

	if (!sample)
		return 0;
	watch = watch_of(sample->lock);
	event = watch ? ring_reserve(sighting_locker(sample->seen), sample->now) : NULL;
	if (!event)
		return 0;
	event->lock = sample->lock;
	event->start = sample->since;
	event->stack = sighting_stack(sample->seen);
	event->evidence = sighting_evidence(sample->seen);
	event->type = watch->type;
	event->period_shift = period_shift();
	event->flags = sample->flags | (is_sampled(watch, sample->lock) ? 0 : SAMPLE_LAST);
	if (nr_waiters(watch) > 1)
		event->flags |= SAMPLE_MORE_WAITERS;
	event->nr_holds = 0;
	describe_off_cpu(&event->off_cpu, event->locker, sample->now);
	held = event->evidence > EVIDENCE_FREE ? held_by(event->locker) : NULL;
	if (held) {
		event->nr_holds = *holds_of(held, sample->lock);
		*holds_of(held, sample->lock) = 0;
	}
	ring_commit(event, HOLDER_SAMPLE);
	return 0;
}

static __always_inline bool watch_is_taken(const struct lock_watch *watch, __u64 now)
{
	return READ_ONCE(watch->sampled_lock) &&
	       now < READ_ONCE(watch->due) + (1ULL << QUOTA_WINDOW_SHIFT);
}

/* @seen is the holder from now on. Does nothing while another lock is sampled here. */
__noinline int watch_start_sampling(struct lock_watch *watch, __u64 lock, __u64 now, __u64 seen)
{
	if (!watch || watch_is_taken(watch, now))
		return 0;
	watch->holder = seen;
	watch->previous = 0;
	watch->window = now >> QUOTA_WINDOW_SHIFT;
	watch->due = tick_after(now, period_shift());
	/* Pairs with the acquire in watches_pending_sample(), in user/sources/holders/watches.c. */
	store_release(&watch->sampled_lock, lock);
	if (nr_waiters(watch) > 0)
		emit_sample(&(struct sample){ .lock = lock, .now = now, .flags = SAMPLE_FIRST });
	return 0;
}

/* Call it after the event of an acquisition or a release. Races only make the quota inexact. */
static __always_inline void watch_use_quota(struct lock_watch *watch, __u64 lock, __u64 now,
					    __u64 seen)
{
	__u32 window = now >> QUOTA_WINDOW_SHIFT;

	if (watch->window != window) {
		watch->window = window;
		watch->nr_events = 0;
	}
	if (++watch->nr_events >= event_quota() || is_overloaded())
		watch_start_sampling(watch, lock, now, seen);
}
