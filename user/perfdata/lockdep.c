// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/lockdep.h"

/* The flags of lock_acquire. */
#define ACQUIRE_TRY  1
#define ACQUIRE_READ 2

/* lockdep itself tracks at most 48 held locks per task. */
#define MAX_KNOWN 64

static struct held_lock *make_room(struct held_locks *held)
{
	size_t slot = 0;

	if (held->nr < MAX_KNOWN || !held->items) {
		vec_push(held, (struct held_lock){});
		return &held->items[held->nr - 1];
	}
	while (slot < held->nr && held->items[slot].depth)
		slot++;
	return &held->items[slot % MAX_KNOWN];
}

/* For a trylock, lock_acquire fires only on success, and only a release follows. */
static enum failure check_acquire(struct held_locks *held, struct held_lock *lock,
				  const struct event *event)
{
	bool is_trylock = event->value & ACQUIRE_TRY;
	const struct held_lock fresh = { .address = event->lock,
					 .depth = 1,
					 .is_reader = event->value & ACQUIRE_READ,
					 .last = is_trylock ? EVENT_ACQUIRED : EVENT_ACQUIRE };

	if (!lock || !lock->depth) {
		if (!lock)
			lock = make_room(held);
		*lock = fresh;
		return NR_FAILURES;
	}
	if (lock->is_reader && fresh.is_reader && lock->last != EVENT_CONTENDED) {
		lock->depth++;
		lock->last = fresh.last;
		return NR_FAILURES;
	}
	*lock = fresh;
	return FAILURE_ACQUIRE;
}

enum failure lockdep_check(struct held_locks *held, const struct event *event,
			   const struct event **begin)
{
	struct held_lock *lock = NULL;
	uint8_t last;

	*begin = NULL;
	vec_for_each(each, held)
		if (each->address == event->lock)
			lock = each;
	if (event->kind == EVENT_ACQUIRE)
		return check_acquire(held, lock, event);
	/* The lock may have been acquired before the recording started. */
	if (!lock && event->kind != EVENT_CONTENDED)
		return NR_FAILURES;
	if (!lock) {
		lock = make_room(held);
		*lock = (struct held_lock){ .address = event->lock,
					    .depth = 1,
					    .last = EVENT_ACQUIRE };
	}

	last = lock->last;
	lock->last = event->kind == EVENT_RELEASE ? EVENT_ACQUIRED : event->kind;
	if (last == EVENT_CONTENDED && event->kind != EVENT_CONTENDED)
		*begin = &lock->contended;
	switch (event->kind) {
	case EVENT_CONTENDED:
		lock->contended = *event;
		return last == EVENT_ACQUIRE ? NR_FAILURES : FAILURE_CONTENDED;
	case EVENT_ACQUIRED:
		return last != EVENT_ACQUIRED ? NR_FAILURES : FAILURE_ACQUIRED;
	default:
		/*
		 * A failed wait goes straight to its release, and so does a lockdep annotation that
		 * is not a real lock.
		 */
		if (!lock->depth)
			return FAILURE_RELEASE;
		lock->depth--;
		return NR_FAILURES;
	}
}
