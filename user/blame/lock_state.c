// SPDX-License-Identifier: BSD-2-Clause
#include "blame/lock_state.h"

#include <string.h>
#include <sys/param.h>

#include "base/units.h"

/*
 * Under heavy contention, holds last microseconds. A guess that the previous holder has the lock
 * again is dropped after this long.
 */
#define GUESS_LIMIT (100 * NS_PER_US)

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

size_t lock_state_find(const struct lock_state *lock, uint64_t time)
{
	size_t low = lock->log.nr - 1, high = lock->log.nr;

	/* Most searches are for a recent time, and the old part of the log is not in the cache. */
	for (size_t step = 1; low && lock->log.items[low].start > time; step *= 2) {
		high = low;
		low -= MIN(low, step);
	}
	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (lock->log.items[middle].start <= time)
			low = middle;
		else
			high = middle;
	}
	return low;
}

void lock_state_restart(struct lock_state *lock, uint64_t now)
{
	set_holder(lock, NULL, CONFIDENCE_NONE);
	lock->previous = NULL;
	lock->has_unannounced = false;
	lock->is_release_traced = false;
	lock->log.nr = lock->hold = lock->collected = lock->holds.nr = 0;
	lock->most_waits = lock->sampled_at = lock->marked = 0;
	lock->is_ambiguous = lock->is_gap = lock->is_read_held = lock->is_shared = false;
	lock->taken = lock->confirmed = now;
	vec_push(&lock->log, (struct segment){ .start = now });
}

void lock_state_doubt_guess(struct lock_state *lock, uint64_t now)
{
	if (lock->confidence == CONFIDENCE_GUESS && now > lock->taken + GUESS_LIMIT)
		lock_state_claim(lock, NULL, CONFIDENCE_NONE, STATE_UNKNOWN);
}

struct share *lock_state_cut(struct lock_state *lock, uint64_t now)
{
	const struct segment segment = { .start = MAX(now, lock_state_last(lock)->start),
					 .share = lock_state_last(lock)->share };

	vec_push(&lock->log, segment);
	return &lock_state_last(lock)->share;
}

size_t lock_state_split(struct lock_state *lock, uint64_t time)
{
	size_t index = MAX(lock_state_find(lock, time), lock->hold);
	struct segment *segment;

	if (lock->log.items[index].start >= time)
		return index;
	vec_push(&lock->log, (struct segment){});
	segment = &lock->log.items[index];
	memmove(segment + 1, segment, (lock->log.nr - 1 - index) * sizeof(*segment));
	segment[1].start = time;
	return index + 1;
}

static struct holds present_hold(const struct lock_state *lock, uint64_t until)
{
	uint64_t length = until - MIN(until, MAX(lock->taken, lock->marked));

	if (!lock->holder || lock->is_gap || !length)
		return (struct holds){};
	return (struct holds){ .count = 1, .total = length, .max = length };
}

/* The segments from @index on become the present hold. */
static void end_hold(struct lock_state *lock, size_t index)
{
	uint64_t end = lock->log.items[index].start;

	if (index > lock->hold && (!lock->is_of_user || lock->ends_with_wakeup))
		lock->log.items[index - 1].holds = present_hold(lock, end);
	lock->hold = index;
	lock->taken = lock->confirmed = end;
	lock->marked = 0;
	lock->is_ambiguous = lock->is_gap = false;
	lock->is_release_traced = lock->ends_with_wakeup = false;
}

struct share *lock_state_pass(struct lock_state *lock, uint64_t now, struct locker *holder,
			      enum confidence confidence)
{
	struct share *share;

	lock_state_doubt_guess(lock, now);
	if (lock->holder && lock->holder != holder)
		lock->previous = lock->holder;
	share = lock_state_cut(lock, now);
	*share = (struct share){ .holder = holder, .queued_writer = share->queued_writer };
	end_hold(lock, lock->log.nr - 1);
	set_holder(lock, holder, confidence);
	return share;
}

void lock_state_claim(struct lock_state *lock, struct locker *holder, enum confidence confidence,
		      uint8_t state)
{
	for_each_in_hold(segment, lock) {
		struct share *share = &segment->share;

		if (share->holder != holder)
			*share = (struct share){ .holder = holder,
						 .queued_writer = share->queued_writer };
		else if (holder && (share->state || !state))
			break;
		if (!share->state)
			share->state = state;
	}
	lock->is_gap = false;
	set_holder(lock, holder, confidence);
}

void lock_state_disown(struct lock_state *lock)
{
	end_hold(lock, lock_state_split(lock, lock->confirmed));
	lock_state_claim(lock, NULL, CONFIDENCE_NONE, STATE_UNKNOWN);
}

void lock_state_note_queue(struct lock_state *lock, uint64_t now)
{
	const struct waiting *first = lock->is_read_held ? TAILQ_FIRST(&lock->writers) : NULL;
	const struct locker *writer = first ? first->locker : NULL;

	if (lock_state_last(lock)->share.queued_writer != writer)
		lock_state_cut(lock, now)->queued_writer = writer;
}

static int compare_holds(const void *left, const void *right)
{
	const struct holds_of *a = left, *b = right;

	if (a->holder != b->holder)
		return compare_lockers(a->holder, b->holder);
	if (a->site != b->site)
		return order_of(a->site, b->site);
	return order_of(a->site_kind, b->site_kind);
}

static void merge_holds(struct holds_list *list)
{
	size_t nr = MIN(list->nr, 1);

	vec_sort(list, compare_holds);
	for (size_t i = 1; i < list->nr; i++) {
		if (compare_holds(&list->items[nr - 1], &list->items[i]))
			list->items[nr++] = list->items[i];
		else
			holds_merge(&list->items[nr - 1].holds, &list->items[i].holds);
	}
	list->nr = nr;
}

static void add_holds(struct lock_state *lock, const struct share *share, struct holds holds)
{
	if (holds.count && share->holder)
		vec_push(&lock->holds, (struct holds_of){ .holder = share->holder,
							  .site = share->site,
							  .site_kind = share->site_kind,
							  .holds = holds });
}

void lock_state_collect_holds(struct lock_state *lock, uint64_t until)
{
	for (; lock->collected < lock->hold; lock->collected++)
		add_holds(lock, &lock->log.items[lock->collected].share,
			  lock->log.items[lock->collected].holds);
	if (!until)
		return;
	add_holds(lock, &lock_state_last(lock)->share, present_hold(lock, until));
	lock->taken = MAX(lock->taken, until);
}

void lock_state_drop(struct lock_state *lock, size_t nr)
{
	lock_state_collect_holds(lock, 0);
	merge_holds(&lock->holds);
	lock->log.nr -= nr;
	memmove(lock->log.items, lock->log.items + nr, lock->log.nr * sizeof(struct segment));
	lock->hold -= MIN(lock->hold, nr);
	lock->collected = lock->hold;
}
