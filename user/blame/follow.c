// SPDX-License-Identifier: BSD-2-Clause
#include "blame/follow.h"

#include <sys/param.h>

#include "blame/evidence.h"
#include "blame/handoff.h"
#include "blame/settle.h"
#include "blame/split.h"

static void note_owner(struct blame *blame, struct lock_state *lock,
		       const struct holder_event *event)
{
	if (lock && event->other && event->other != event->locker)
		saw_owner(lock, blame_find_locker(blame, event->other), blame->now, event->state);
}

/* A wait that began while its lock was sampled is charged by the ticks that it spans. */
static struct waiting new_wait(struct lock_state *lock, struct locker *locker,
			       const struct holder_event *event, uint64_t began)
{
	return (struct waiting){
		.lock = lock,
		.locker = locker,
		.began = began,
		.settled = event->period_shift ?
				   lock_state_next_tick(lock, began, event->period_shift) :
				   began,
		.type = event->type,
		.is_sampled = event->period_shift,
	};
}

/*
 * How many of the locker's open waits can enclose the new one. A sleep stays open while its task
 * handles a signal, during which the task can wait for kernel locks.
 */
static unsigned int nr_outer_waits(const struct locker *locker, const struct holder_event *begin)
{
	if (begin->flags & END_NESTED)
		return MAX_NESTING - 1;
	return locker->nr_waits && wait_kind_is_sleep(locker->waits[0]->type) &&
	       !wait_kind_is_sleep(begin->type);
}

static void follow_begin(struct blame *blame, struct locker *locker,
			 const struct holder_event *event)
{
	uint64_t key = lock_state_key(event->lock, wait_kind_spins(event->type));
	bool shows_holder = !(event->flags & EVENT_WHILE_SAMPLED), is_first;
	struct lock_state *lock;
	struct waiting waiting;

	/* Any other open wait of this locker has lost its end event. */
	blame_drop_waits(blame, locker, nr_outer_waits(locker, event));
	lock = blame_open_lock(blame, event->lock, event->type, blame->now);
	is_first = !lock->nr_waits && (!lock->sampled_at || (event->flags & BEGIN_FIRST_WAITER));
	if (!shows_holder) {
		lock->sampled_at = blame->now;
	} else if (is_first) {
		lock_state_restart(lock, event->flags & BEGIN_OWN_WORD ?
						 event->start ?: blame->now :
						 blame->now);
		if (!event->other)
			last_waiters_guess_holder(blame_last_waiters(blame, key), lock, locker,
						  blame->now);
	}
	lock->is_read_held = event->flags & BEGIN_READ_HELD;
	lock->is_shared |= event->type != WAIT_MUTEX && event->type != WAIT_RT_MUTEX &&
			   !wait_kind_is_sleep(event->type) &&
			   wait_kind_family(event->type) != WAIT_RWSEM_WRITE;
	if (shows_holder) {
		saw_wait(lock, locker, blame->now);
		note_owner(blame, lock, event);
	}
	waiting = new_wait(lock, locker, event, event->start ?: blame->now);
	waiting.is_on_own_word = event->flags & BEGIN_OWN_WORD;
	waiting.kind_of_lock = event->stack;
	blame_add_wait(blame, &waiting);
	trim_log(lock);
}

static void note_acquisition(struct blame *blame, struct lock_state *lock, struct locker *locker,
			     const struct holder_event *end)
{
	bool spins = wait_kind_spins(end->type);
	uint64_t key = lock_state_key(end->lock, spins);
	struct last_waiter acquirer = { .locker = locker, .time = blame->now, .site = end->stack };

	if (lock)
		lock->is_read_held = wait_kind_has(end->type, WAIT_IS_READ);
	if (end->flags & EVENT_WHILE_SAMPLED)
		return;
	if (lock)
		saw_acquire(lock, locker, blame->now, end->type, end->stack);
	if (spins || end->type == WAIT_MUTEX)
		last_waiters_note(blame_last_waiters(blame, key), key, acquirer);
}

static void follow_end(struct blame *blame, struct locker *locker, const struct holder_event *event)
{
	struct lock_state *lock = blame_find_lock(blame, event->lock, wait_kind_spins(event->type));
	int depth = locker_find_wait(locker, lock);
	struct waiting *waiting = depth < 0 ? NULL : locker->waits[depth], unannounced;
	bool is_link;

	if (!waiting && lock && event->period_shift) {
		unannounced = new_wait(lock, locker, event, event->start);
		waiting = &unannounced;
	}
	/* A waiter that holds other locks is a link in the chains of their waiters. */
	is_link = waiting && depth <= 0 && !(event->flags & END_NESTED) && locker->held &&
		  (locker->held != lock || lock->next_held);
	if (event->flags & END_STILL_OPEN) {
		blame_report(blame, waiting, event);
		return;
	}
	if (!(event->flags & END_FAILED))
		note_acquisition(blame, lock, locker, event);
	if (waiting && depth >= 0 && waiting->is_on_own_word)
		handoff_remember(waiting, event->time);
	if (event->row != NO_ROW_YET)
		blame_report(blame, waiting, event);
	else if (is_link)
		blame_settle(blame, waiting, waiting->began, blame->now, event);
	if (is_link) {
		blame_pass_on_chain(blame, waiting);
		for_each_held(held, locker) {
			lock_state_cut(held, blame->now)->chain = NULL;
			trim_log(held);
		}
	}
	if (lock)
		trim_log(lock);
	if (depth >= 0)
		blame_drop_waits(blame, locker, depth);
}

static void follow_release(struct blame *blame, struct locker *locker,
			   const struct holder_event *event)
{
	struct lock_state *lock = blame_find_lock(blame, event->lock, false);

	if (event->kind == HOLDER_RELEASE) {
		struct lock_state *spinning = blame_find_lock(blame, event->lock, true);

		if (spinning)
			lock = spinning;
	} else {
		const struct locker *woken = blame_find_locker(blame, event->other);
		int depth = locker_find_wait(woken, lock);

		if (depth >= 0) {
			struct waiting *waiting = woken->waits[depth];

			waiting->woken = blame->now;
			if (lock->is_of_user)
				lock->marked = MAX(lock->marked, waiting->began);
			if (waiting->is_on_own_word)
				handoff_inherit(waiting, locker);
		}
	}
	/* A waiter that gives up, or finds the lock free, wakes those behind it. */
	if (!lock || (event->flags & EVENT_WHILE_SAMPLED) || locker_find_wait(locker, lock) >= 0)
		return;
	saw_release(lock, locker, blame->now, event);
	trim_log(lock);
}

static void follow_state(struct blame *blame, struct locker *locker,
			 const struct holder_event *event)
{
	struct lock_state *lock = event->lock ? blame_find_lock(blame, event->lock, false) : NULL;

	/* A long hold has had no sample yet, so its lock may be unknown or have expired. */
	if (!lock && (event->flags & STATE_OPENS_LOCK)) {
		lock = blame_open_lock(blame, event->lock, event->type, event->start);
		lock->sampled_at = blame->now;
	}
	if (lock && (event->flags & EVENT_WHILE_SAMPLED))
		lock_state_claim(lock, locker, CONFIDENCE_SURE, STATE_UNKNOWN);
	else if (lock)
		saw_mmap_held(lock, locker);
	for_each_held(held, locker) {
		if (!lock_state_spins(held))
			saw_state(held, blame->now, event);
		trim_log(held);
	}
}

static void follow_sample(struct blame *blame, struct locker *locker,
			  const struct holder_event *event)
{
	struct lock_state *lock =
		blame_open_lock(blame, event->lock, event->type, event->start ?: blame->now);

	lock->sampled_at = blame->now;
	lock->has_unannounced = event->flags & SAMPLE_MORE_WAITERS;
	saw_sample(lock, event->evidence ? locker : NULL, event);
	trim_log(lock);
}

static void follow_pinned(struct blame *blame, struct locker *locker,
			  const struct holder_event *event)
{
	for_each_lock(lock, blame)
		if (lock_state_spins(lock) && lock->nr_waits)
			saw_pinned(lock, locker, event);
}

void follow_event(struct blame *blame, const struct holder_event *event)
{
	struct locker *locker = blame_find_locker(blame, event->locker);
	struct lock_state *lock;

	switch (event->kind) {
	case HOLDER_WAIT_BEGIN:
		follow_begin(blame, locker, event);
		break;
	case HOLDER_WAIT_PHASE:
		note_owner(blame, blame_find_lock(blame, event->lock, false), event);
		break;
	case HOLDER_WAIT_END:
		follow_end(blame, locker, event);
		break;
	case HOLDER_ACQUIRE:
		lock = blame_find_lock(blame, event->lock, false);
		if (lock)
			saw_mmap_taken(lock, locker, blame->now);
		break;
	case HOLDER_RELEASE:
	case HOLDER_WAKEUP:
		follow_release(blame, locker, event);
		break;
	case HOLDER_STATE:
		follow_state(blame, locker, event);
		break;
	case HOLDER_NOT_OWNER:
		lock = blame_find_lock(blame, event->lock, false);
		if (lock)
			saw_not_owner(lock, locker, blame->now);
		note_owner(blame, lock, event);
		break;
	case HOLDER_SAMPLE:
		follow_sample(blame, locker, event);
		break;
	case HOLDER_PINNED:
	case HOLDER_UNPINNED:
		follow_pinned(blame, locker, event);
		break;
	case HOLDER_THREAD_NAME:
		if (locker->is_named && locker->thread.birth != event->name.birth)
			locker = blame_replace_locker(blame, locker);
		else if (locker->is_named &&
			 strncmp(locker->thread.comm, event->name.comm, COMM_LEN) != 0)
			blame_detach_past_holds(blame, locker);
		locker->thread = event->name;
		locker->cgroup = event->cgroup;
		break;
	case HOLDER_PROCESS_NAME:
		locker->process = event->name;
		locker->is_named = true;
		locker->version = ++blame->last_version;
		break;
	}
}
