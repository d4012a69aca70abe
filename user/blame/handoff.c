// SPDX-License-Identifier: BSD-2-Clause
#include "blame/handoff.h"

/* Each waiter in a queue adds segments. Beyond this many, only the long ones are inherited. */
#define MAX_SEGMENTS 256

void handoff_remember(const struct waiting *waiting, uint64_t now)
{
	const struct lock_state *lock = waiting->lock;
	uint64_t shortest =
		lock->log.nr > MAX_SEGMENTS ? 2 * (now - waiting->began) / MAX_SEGMENTS : 0;
	struct handoff *handoff = waiting->locker->handoff ?: xcalloc(1, sizeof(*handoff));

	waiting->locker->handoff = handoff;
	handoff->log.nr = 0;
	handoff->end = now;
	handoff->kind_of_lock = waiting->kind_of_lock;
	vec_for_each(segment, &lock->log) {
		uint64_t end = segment == lock_state_last(lock) ? now : segment[1].start;
		struct segment copy = { .start = segment->start, .share = segment->share };

		copy.share.observed = false;
		if (end > segment->start + shortest) {
			vec_push(&handoff->log, copy);
		} else if (end > segment->start && handoff->log.nr) {
			handoff->log.items[handoff->log.nr - 1].share.estimated = true;
		}
	}
}

void handoff_inherit(struct waiting *waiting, const struct locker *waker)
{
	const struct handoff *handoff = waker->handoff;
	struct lock_state *lock = waiting->lock;

	if (!handoff || !handoff->log.nr || handoff->end <= waiting->began ||
	    handoff->end > waiting->woken || lock->holder || lock->sampled_at ||
	    handoff->kind_of_lock != waiting->kind_of_lock)
		return;
	/* If the waker began to wait later, guess that its first holder had the lock before. */
	lock_state_restart(lock, waiting->began);
	vec_for_each(segment, &handoff->log) {
		if (segment == handoff->log.items || segment->start <= waiting->began)
			lock_state_last(lock)->share = segment->share;
		else
			*lock_state_cut(lock, segment->start) = segment->share;
	}
	lock_state_pass(lock, handoff->end, NULL, CONFIDENCE_NONE);
}

void handoff_free(struct handoff *handoff)
{
	if (handoff)
		vec_free(&handoff->log);
	free(handoff);
}
