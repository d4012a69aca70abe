// SPDX-License-Identifier: BSD-2-Clause
#include "blame/blame.h"

#include <sys/param.h>

#include "base/map.h"
#include "blame/evidence.h"
#include "blame/last_waiters.h"
#include "profile/reason.h"

#define BUCKET_BITS 12

struct blame {
	blame_receiver *receive;
	void *context;
	uint64_t now;
	struct lock_state *lock_states[1 << BUCKET_BITS], *free_list;
	struct last_waiters last_waiters[1 << BUCKET_BITS];
	struct map lockers, steps;
	struct arena arena;
	struct shares shares;
	vec(struct locker *) all_lockers;
};

static size_t bucket_of_key(uint64_t key)
{
	return key * 0x9e3779b97f4a7c15ULL >> (64 - BUCKET_BITS);
}

static struct lock_state **lock_state_link(struct blame *blame, uint64_t key)
{
	struct lock_state **link = &blame->lock_states[bucket_of_key(key)];

	while (*link && (*link)->key != key)
		link = &(*link)->next;
	return link;
}

static struct lock_state *find_lock(struct blame *blame, uint64_t lock, bool spins)
{
	return *lock_state_link(blame, lock_state_key(lock, spins));
}

static struct locker *find_locker(struct blame *blame, uint32_t id)
{
	struct locker **locker = (struct locker **)map_at_number(&blame->lockers, id);

	if (!*locker) {
		*locker = arena_alloc(&blame->arena, sizeof(**locker));
		(*locker)->id = id;
		vec_push(&blame->all_lockers, *locker);
	}
	return *locker;
}

static struct lock_state *open_lock(struct blame *blame, const struct holder_event *begin,
				    const struct locker *waiter)
{
	uint64_t key = lock_state_key(begin->lock, wait_kind_spins(begin->type));
	struct lock_state **link = lock_state_link(blame, key), *lock = *link;

	if (lock)
		return lock;
	lock = blame->free_list ?: xcalloc(1, sizeof(*lock));
	blame->free_list = lock->next;
	lock->next = NULL;
	lock->lock = begin->lock;
	lock->key = key;
	lock_state_restart(lock, blame->now);
	if (!begin->other)
		last_waiters_guess_holder(&blame->last_waiters[bucket_of_key(key)], lock, waiter,
					  blame->now);
	return *link = lock;
}

/* Drops the actor's innermost waits, down to @nr, and the contests that are over with them. */
static void drop_waits(struct blame *blame, struct locker *locker, unsigned int nr)
{
	while (locker->nr_waits > nr) {
		struct waiting *waiting = &locker->waits[--locker->nr_waits];
		struct lock_state *lock = waiting->lock;

		vec_free(&waiting->shares);
		vec_for_each(each, &lock->waits)
			if (*each == waiting)
				*each = lock->waits.items[--lock->waits.nr];
		if (lock->waits.nr)
			continue;
		lock_state_restart(lock, blame->now);
		*lock_state_link(blame, lock->key) = lock->next;
		lock->next = blame->free_list;
		blame->free_list = lock;
	}
}

static struct waiting *find_wait(struct locker *locker, const struct lock_state *lock)
{
	for (unsigned int i = locker->nr_waits; i-- > 0;)
		if (locker->waits[i].lock == lock)
			return &locker->waits[i];
	return NULL;
}

static void note_owner(struct blame *blame, struct lock_state *lock,
		       const struct holder_event *entry)
{
	if (lock && entry->other && entry->other != entry->locker)
		saw_owner(lock, find_locker(blame, entry->other), blame->now, entry->state);
}

static void follow_begin(struct blame *blame, struct locker *locker,
			 const struct holder_event *entry)
{
	struct lock_state *lock;
	struct waiting *waiting;

	/* Any wait that this one is not within has lost its end. */
	drop_waits(blame, locker, entry->flags & END_NESTED ? MAX_NESTING - 1 : 0);
	lock = open_lock(blame, entry, locker);
	saw_wait(lock, locker, blame->now);
	note_owner(blame, lock, entry);
	for_each_held(held, locker)
		lock_state_cut(held, blame->now);

	waiting = &locker->waits[locker->nr_waits++];
	*waiting = (struct waiting){ lock, locker, blame->now, .settled = blame->now,
				     .type = entry->type };
	vec_push(&lock->waits, waiting);
}

/* Fills blame->shares with the wait's time from @start on. @waiting is NULL if it is not known. */
static void settle(struct blame *blame, struct waiting *waiting, uint64_t start, uint64_t end,
		   bool got_it)
{
	struct shares *shares = &blame->shares;
	uint64_t left = end - start, blocked_until = end;

	shares->nr = 0;
	if (waiting) {
		vec_for_each(share, &waiting->shares)
			vec_push(shares, *share);
		/*
		 * Readers are let in together. The one that runs first does not hold up the rest.
		 */
		if (got_it && wait_kind_has(waiting->type, WAIT_IS_READ) &&
		    waiting->woken > MAX(start, waiting->settled))
			blocked_until = MIN(end, waiting->woken);
		lock_state_settle(waiting->lock, waiting, MAX(start, waiting->settled),
				  blocked_until, shares);
	}
	if (blocked_until < end)
		vec_push(shares,
			 (struct share){ .state = STATE_HANDOVER, .time = end - blocked_until });

	/*
	 * The journal's begin lies a little before the wait's own start, and may be out of order.
	 */
	vec_for_each(share, shares) {
		share->time = MIN(share->time, left);
		left -= share->time;
	}
	if (left || !shares->nr)
		vec_push(shares, (struct share){ .time = left });
	shares_tidy(shares);
}

/* A copy of @step and what follows it, up to where it comes back to @origin in a deadlock. */
static const struct step *keep_chain(struct blame *blame, struct step step,
				     const struct locker *origin, unsigned int length)
{
	if (step.next && step.holder != origin && length > 1)
		step.next = keep_chain(blame, *step.next, origin, length - 1);
	else
		step.next = NULL;
	return map_intern(&blame->steps, &step, sizeof(step));
}

/* Tells the locks that the waiter holds what has held it up, which blame->shares say. */
static void pass_on_chain(struct blame *blame, const struct waiting *waiting)
{
	const struct share *main = shares_main(&blame->shares);
	const struct step step = { main->holder,  main->chain, waiting->lock->lock, main->stack,
				   waiting->type, main->state, main->observed };
	const struct step *chain = keep_chain(blame, step, waiting->locker, MAX_CHAIN);

	for_each_held(held, waiting->locker) {
		if (held == waiting->lock)
			continue;
		for_each_in_hold(segment, held)
			if (segment == lock_state_last(held) || segment[1].start > waiting->began)
				segment->share.chain = chain;
	}
}

static void follow_end(struct blame *blame, struct locker *locker, const struct holder_event *entry)
{
	bool spins = wait_kind_spins(entry->type), got_it = !(entry->flags & END_FAILED);
	uint64_t key = lock_state_key(entry->lock, spins);
	struct lock_state *lock = *lock_state_link(blame, key);
	struct waiting *waiting = find_wait(locker, lock);
	bool is_link = waiting == locker->waits && locker->held &&
		       (locker->held != lock || lock->next_held);

	if (entry->flags & END_STILL_OPEN) {
		settle(blame, waiting, entry->start, entry->time, false);
		blame->receive(blame->context, entry, &blame->shares);
		return;
	}
	if (got_it && lock)
		saw_acquire(lock, locker, blame->now, entry->type, entry->stack);
	if (got_it && (spins || entry->type == WAIT_MUTEX))
		last_waiters_note(&blame->last_waiters[bucket_of_key(key)], key,
				  (struct last_waiter){ locker, blame->now, entry->stack });

	if (entry->row != NO_ROW_YET) {
		settle(blame, waiting, entry->start, entry->time, got_it);
		blame->receive(blame->context, entry, &blame->shares);
	} else if (is_link) {
		settle(blame, waiting, waiting->began, blame->now, got_it);
	}
	if (is_link) {
		pass_on_chain(blame, waiting);
		for_each_held(held, locker)
			lock_state_cut(held, blame->now)->chain = NULL;
	}
	if (waiting)
		drop_waits(blame, locker, waiting - locker->waits);
}

static void follow_release(struct blame *blame, struct locker *locker,
			   const struct holder_event *entry)
{
	struct lock_state *lock = find_lock(blame, entry->lock, false);
	struct waiting *waiting;

	if (entry->kind == HOLDER_RELEASE) {
		lock = find_lock(blame, entry->lock, true) ?: lock;
	} else {
		waiting = find_wait(find_locker(blame, entry->other), lock);
		if (waiting)
			waiting->woken = blame->now;
		/* An interrupt that wakes a waiter is mostly its timeout. */
		if (locker->id & LOCKER_IS_CPU)
			return;
	}
	/* A waiter that gives up, or finds the lock free, wakes those behind it. */
	if (lock && !find_wait(locker, lock))
		saw_release(lock, locker, blame->now, entry);
}

static void follow_state(struct blame *blame, struct locker *locker,
			 const struct holder_event *entry)
{
	struct lock_state *lock = entry->lock ? find_lock(blame, entry->lock, false) : NULL;

	if (lock)
		saw_mmap_held(lock, locker);
	for_each_held(held, locker)
		if (!lock_state_spins(held))
			saw_state(held, blame->now, entry);
}

void blame_follow(struct blame *blame, const struct holder_event *entry)
{
	struct locker *locker = find_locker(blame, entry->locker);
	struct lock_state *lock;

	blame->now = MAX(blame->now, entry->time);
	switch (entry->kind) {
	case HOLDER_WAIT_BEGIN:
		follow_begin(blame, locker, entry);
		break;
	case HOLDER_WAIT_PHASE:
		note_owner(blame, find_lock(blame, entry->lock, false), entry);
		break;
	case HOLDER_WAIT_END:
		follow_end(blame, locker, entry);
		break;
	case HOLDER_ACQUIRE:
		lock = find_lock(blame, entry->lock, false);
		if (lock)
			saw_mmap_taken(lock, locker, blame->now);
		break;
	case HOLDER_RELEASE:
	case HOLDER_WAKEUP:
		follow_release(blame, locker, entry);
		break;
	case HOLDER_STATE:
		follow_state(blame, locker, entry);
		break;
	case HOLDER_THREAD_NAME:
		locker->thread = entry->name;
		locker->cgroup = entry->cgroup;
		break;
	case HOLDER_PROCESS_NAME:
		locker->process = entry->name;
		locker->is_named = true;
		locker->version++;
		break;
	}
}

void blame_link_open_waits(struct blame *blame, uint64_t now)
{
	blame->now = MAX(blame->now, now);
	/* Each round makes the chains one step longer. */
	for (int round = 0; round < MAX_CHAIN; round++) {
		vec_for_each(locker, &blame->all_lockers) {
			struct waiting *waiting = (*locker)->waits;

			if (!(*locker)->nr_waits || !(*locker)->held)
				continue;
			settle(blame, waiting, waiting->began, blame->now, false);
			pass_on_chain(blame, waiting);
		}
	}
}

void blame_forget(struct blame *blame)
{
	vec_for_each(locker, &blame->all_lockers)
		drop_waits(blame, *locker, 0);
}

static void list_stacks(const struct share *share, void (*keep)(void *, uint32_t), void *context)
{
	keep(context, share->site);
	keep(context, share->stack);
	for (const struct step *step = share->chain; step; step = step->next)
		keep(context, step->stack);
}

void blame_list_stacks(const struct blame *blame, void (*keep)(void *context, uint32_t id),
		       void *context)
{
	for (size_t i = 0; i < ARRAY_SIZE(blame->lock_states); i++) {
		for (const struct lock_state *lock = blame->lock_states[i]; lock;
		     lock = lock->next) {
			vec_for_each(segment, &lock->log)
				list_stacks(&segment->share, keep, context);
			vec_for_each(waiting, &lock->waits)
				vec_for_each(share, &(*waiting)->shares)
					list_stacks(share, keep, context);
		}
	}
}

size_t blame_size(const struct blame *blame)
{
	return blame->lockers.nr + blame->steps.nr;
}

struct blame *blame_new(blame_receiver *receive, void *context)
{
	struct blame *blame = xcalloc(1, sizeof(*blame));

	blame->receive = receive;
	blame->context = context;
	return blame;
}

void blame_free(struct blame *blame)
{
	if (!blame)
		return;
	blame_forget(blame);
	while (blame->free_list) {
		struct lock_state *lock = blame->free_list;

		blame->free_list = lock->next;
		vec_free(&lock->waits);
		vec_free(&lock->log);
		free(lock);
	}
	vec_free(&blame->all_lockers);
	vec_free(&blame->shares);
	map_free(&blame->lockers);
	map_free(&blame->steps);
	arena_free(&blame->arena);
	free(blame);
}
