// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/lockdep.h"

/* The flags of lock_acquire. */
#define ACQUIRE_TRY  1
#define ACQUIRE_READ 2

/* lockdep itself gives up at 48 that are held. */
#define MAX_KNOWN 64

static struct held_lock *make_room(struct held_locks *held)
{
	size_t place = 0;

	if (held->nr < MAX_KNOWN || !held->items) {
		vec_push(held, (struct held_lock){});
		return &held->items[held->nr - 1];
	}
	while (place < held->nr && held->items[place].depth)
		place++;
	return &held->items[place % MAX_KNOWN];
}

/*
 * lock_acquire fires for a try only if that has succeeded, and then nothing follows but a release.
 */
static enum failure check_acquire(struct held_locks *held, struct held_lock *lock,
				  const struct event *event)
{
	const struct held_lock fresh = { event->lock, 1, event->value & ACQUIRE_READ,
					 event->value & ACQUIRE_TRY ? EVENT_ACQUIRED :
								      EVENT_ACQUIRE };

	if (!lock || !lock->depth) {
		*(lock ?: make_room(held)) = fresh;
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
	/* Its acquire may have come before the recording. */
	if (!lock && event->kind != EVENT_CONTENDED)
		return NR_FAILURES;
	if (!lock) {
		lock = make_room(held);
		*lock = (struct held_lock){ event->lock, 1, false, EVENT_ACQUIRE };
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
		 * A wait that fails goes straight to its release, and so does what only stands for
		 * a lock.
		 */
		if (!lock->depth)
			return FAILURE_RELEASE;
		lock->depth--;
		return NR_FAILURES;
	}
}
