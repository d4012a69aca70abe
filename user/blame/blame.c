// SPDX-License-Identifier: BSD-2-Clause
#include "blame/blame.h"

#include <sys/param.h>

#include "base/map.h"
#include "base/units.h"
#include "blame/evidence.h"
#include "blame/handoff.h"
#include "blame/last_waiters.h"
#include "blame/split.h"

#define BUCKET_BITS 12

/* Beyond so many different steps, waits get no chain. */
#define MAX_STEPS (1 << 18)

/* Not all waiters of a sampled lock have a begin event, so its state outlives those that do. */
#define SAMPLED_LOCK_LIFETIME NS_PER_SEC

struct blame {
	blame_receiver *receive;
	void *context;
	uint64_t now, next_expiry;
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

static struct lock_state *open_lock(struct blame *blame, uint64_t address, uint8_t type,
				    uint64_t since)
{
	uint64_t key = lock_state_key(address, wait_kind_spins(type));
	struct lock_state **link = lock_state_link(blame, key), *lock = *link;

	if (lock)
		return lock;
	lock = blame->free_list ?: xcalloc(1, sizeof(*lock));
	blame->free_list = lock->next;
	lock->next = NULL;
	lock->lock = address;
	lock->key = key;
	TAILQ_INIT(&lock->waits);
	TAILQ_INIT(&lock->writers);
	lock_state_restart(lock, since);
	return *link = lock;
}

static void close_lock(struct blame *blame, struct lock_state *lock)
{
	lock_state_restart(lock, blame->now);
	*lock_state_link(blame, lock->key) = lock->next;
	lock->next = blame->free_list;
	blame->free_list = lock;
}

/* Closes the locks that have no known waiter, and no sample since @time. */
static void expire_locks(struct blame *blame, uint64_t time)
{
	for (size_t i = 0; i < ARRAY_SIZE(blame->lock_states); i++) {
		for (struct lock_state *lock = blame->lock_states[i], *next; lock; lock = next) {
			next = lock->next;
			if (!lock->nr_waits && lock->sampled_at < time)
				close_lock(blame, lock);
		}
	}
}

static bool is_queued_writer(uint8_t type)
{
	return type == WAIT_RWSEM_WRITE;
}

static void add_wait(struct blame *blame, const struct waiting *wait)
{
	struct waiting *waiting = xcalloc(1, sizeof(*waiting));
	struct lock_state *lock = wait->lock;

	*waiting = *wait;
	waiting->locker->waits[waiting->locker->nr_waits++] = waiting;
	TAILQ_INSERT_TAIL(&lock->waits, waiting, of_lock);
	if (is_queued_writer(waiting->type))
		TAILQ_INSERT_TAIL(&lock->writers, waiting, of_writers);
	lock->nr_waits++;
	lock->most_waits = MAX(lock->most_waits, lock->nr_waits);
	lock_state_note_queue(lock, blame->now);
}

/* Drops the locker's innermost waits, down to @nr, and the locks that nobody else waits for. */
static void drop_waits(struct blame *blame, struct locker *locker, unsigned int nr)
{
	while (locker->nr_waits > nr) {
		struct waiting *waiting = locker->waits[--locker->nr_waits];
		struct lock_state *lock = waiting->lock;

		TAILQ_REMOVE(&lock->waits, waiting, of_lock);
		if (is_queued_writer(waiting->type))
			TAILQ_REMOVE(&lock->writers, waiting, of_writers);
		vec_free(&waiting->shares);
		free(waiting);
		if (--lock->nr_waits || lock->sampled_at)
			lock_state_note_queue(lock, blame->now);
		else
			close_lock(blame, lock);
	}
}

static void note_owner(struct blame *blame, struct lock_state *lock,
		       const struct holder_event *event)
{
	if (lock && event->other && event->other != event->locker)
		saw_owner(lock, find_locker(blame, event->other), blame->now, event->state);
}

/* A wait that began while its lock was sampled is charged by the ticks that it spans. */
static struct waiting new_wait(struct lock_state *lock, struct locker *locker,
			       const struct holder_event *event, uint64_t began)
{
	return (struct waiting){
		.lock = lock,
		.locker = locker,
		.began = began,
		.settled = event->period_shift ? next_tick(began, event->period_shift) : began,
		.type = event->type,
		.is_sampled = event->period_shift,
	};
}

static void follow_begin(struct blame *blame, struct locker *locker,
			 const struct holder_event *event)
{
	uint64_t key = lock_state_key(event->lock, wait_kind_spins(event->type));
	bool is_evidence = !(event->flags & EVENT_WHILE_SAMPLED), is_first;
	struct lock_state *lock;
	struct waiting waiting;

	/* Any wait that this one is not within has lost its end. */
	drop_waits(blame, locker, event->flags & END_NESTED ? MAX_NESTING - 1 : 0);
	lock = open_lock(blame, event->lock, event->type, blame->now);
	is_first = !lock->nr_waits && (!lock->sampled_at || (event->flags & BEGIN_FIRST_WAITER));
	if (!is_evidence) {
		lock->sampled_at = blame->now;
	} else if (is_first) {
		lock_state_restart(lock, blame->now);
		if (!event->other)
			last_waiters_guess_holder(&blame->last_waiters[bucket_of_key(key)], lock,
						  locker, blame->now);
	}
	lock->is_read_held = event->flags & BEGIN_READ_HELD;
	lock->is_shared |= event->type != WAIT_MUTEX && event->type != WAIT_RT_MUTEX &&
			   !wait_kind_is_sleep(event->type) &&
			   wait_kind_family(event->type) != WAIT_RWSEM_WRITE;
	if (is_evidence) {
		saw_wait(lock, locker, blame->now);
		note_owner(blame, lock, event);
	}
	waiting = new_wait(lock, locker, event, event->start ?: blame->now);
	waiting.is_on_own_word = event->flags & BEGIN_OWN_WORD;
	waiting.kind_of_lock = event->stack;
	add_wait(blame, &waiting);
	trim_log(lock);
}

/* Makes the shares add up to @length. */
static void fit_shares(struct shares *shares, uint64_t length, uint64_t period)
{
	uint64_t time = shares_time(shares);

	if (period && time) {
		/* The ticks cover all but its ends, unless the log does not reach back that far. */
		vec_for_each(share, shares)
			share->estimated |= time + 2 * period + length / 20 < length;
		shares_scale(shares, length);
		return;
	}
	/* The begin event lies a little before the wait's own start, and may be out of order. */
	vec_for_each(share, shares) {
		share->time = MIN(share->time, length);
		length -= share->time;
	}
	if (length || !shares->nr)
		vec_push(shares, (struct share){ .time = length });
}

/* Fills blame->shares with the wait's time from @start on. @waiting is NULL if it is not known. */
static void settle(struct blame *blame, const struct waiting *waiting, uint64_t start, uint64_t end,
		   const struct holder_event *event)
{
	uint64_t period = event->period_shift ? 1ULL << event->period_shift : 0;
	struct shares *shares = &blame->shares;
	uint64_t from, until = end;

	shares->nr = 0;
	if (waiting) {
		vec_for_each(share, &waiting->shares)
			vec_push(shares, *share);
		from = MAX(start, waiting->settled);
		if (period && (event->flags & EVENT_WHILE_SAMPLED))
			until = MAX(end, lock_state_last(waiting->lock)->start);
		/* Readers are woken together. The one that runs first does not hold up the rest. */
		if (!(event->flags & END_FAILED) && wait_kind_has(waiting->type, WAIT_IS_READ) &&
		    waiting->woken > from && waiting->woken < end) {
			vec_push(shares, (struct share){ .state = STATE_HANDOVER,
							 .time = end - waiting->woken });
			until = waiting->woken;
		}
		lock_state_doubt_guess(waiting->lock, until);
		split_wait(waiting->lock, waiting, from, until, shares);
	}
	fit_shares(shares, end - start, period);
	shares_merge(shares);
}

/* A copy of @step and what follows it, up to where it comes back to @origin in a deadlock. */
static const struct step *keep_chain(struct blame *blame, struct step step,
				     const struct locker *origin, unsigned int length)
{
	if (step.next && step.holder != origin && length > 1)
		step.next = keep_chain(blame, *step.next, origin, length - 1);
	else
		step.next = NULL;
	if (blame->steps.nr >= MAX_STEPS)
		return NULL;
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
		for (size_t i = lock_state_split(held, waiting->began); i < held->log.nr; i++)
			held->log.items[i].share.chain = chain;
	}
}

static void report(struct blame *blame, const struct waiting *waiting,
		   const struct holder_event *end)
{
	struct lock_state *lock = waiting ? waiting->lock : NULL;
	bool outlasts_waits = (end->flags & END_FAILED) && !(end->flags & END_STILL_OPEN) && lock &&
			      (lock->nr_waits <= 1 || (end->flags & END_UNFINISHED));

	settle(blame, waiting, end->start, end->time, end);
	if (!lock) {
		blame->receive(blame->context, end, &blame->shares, &(struct holds_list){});
		return;
	}
	lock_state_collect_holds(lock, outlasts_waits ? end->time : 0);
	blame->receive(blame->context, end, &blame->shares, &lock->holds);
	lock->holds.nr = 0;
}

static void note_acquisition(struct blame *blame, struct lock_state *lock, struct locker *locker,
			     const struct holder_event *end)
{
	bool spins = wait_kind_spins(end->type);
	uint64_t key = lock_state_key(end->lock, spins);

	if (lock)
		lock->is_read_held = wait_kind_has(end->type, WAIT_IS_READ);
	if (end->flags & EVENT_WHILE_SAMPLED)
		return;
	if (lock)
		saw_acquire(lock, locker, blame->now, end->type, end->stack);
	if (spins || end->type == WAIT_MUTEX)
		last_waiters_note(&blame->last_waiters[bucket_of_key(key)], key,
				  (struct last_waiter){ locker, blame->now, end->stack });
}

static void follow_end(struct blame *blame, struct locker *locker, const struct holder_event *event)
{
	struct lock_state *lock = find_lock(blame, event->lock, wait_kind_spins(event->type));
	int depth = locker_find_wait(locker, lock);
	struct waiting *waiting = depth < 0 ? NULL : locker->waits[depth], unannounced;
	bool is_link;

	if (!waiting && lock && event->period_shift) {
		unannounced = new_wait(lock, locker, event, event->start);
		waiting = &unannounced;
	}
	is_link = waiting && depth <= 0 && !(event->flags & END_NESTED) && locker->held &&
		  (locker->held != lock || lock->next_held);
	if (event->flags & END_STILL_OPEN) {
		report(blame, waiting, event);
		return;
	}
	if (!(event->flags & END_FAILED))
		note_acquisition(blame, lock, locker, event);
	if (waiting && depth >= 0 && waiting->is_on_own_word)
		handoff_remember(waiting, event->time);
	if (event->row != NO_ROW_YET)
		report(blame, waiting, event);
	else if (is_link)
		settle(blame, waiting, waiting->began, blame->now, event);
	if (is_link) {
		pass_on_chain(blame, waiting);
		for_each_held(held, locker) {
			lock_state_cut(held, blame->now)->chain = NULL;
			trim_log(held);
		}
	}
	if (lock)
		trim_log(lock);
	if (depth >= 0)
		drop_waits(blame, locker, depth);
}

static void follow_release(struct blame *blame, struct locker *locker,
			   const struct holder_event *event)
{
	struct lock_state *lock = find_lock(blame, event->lock, false);

	if (event->kind == HOLDER_RELEASE) {
		lock = find_lock(blame, event->lock, true) ?: lock;
	} else {
		const struct locker *woken = find_locker(blame, event->other);
		int depth = locker_find_wait(woken, lock);

		if (depth >= 0)
			woken->waits[depth]->woken = blame->now;
		if (depth >= 0 && woken->waits[depth]->is_on_own_word)
			handoff_inherit(woken->waits[depth], locker);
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
	struct lock_state *lock = event->lock ? find_lock(blame, event->lock, false) : NULL;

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
		open_lock(blame, event->lock, event->type, event->start ?: blame->now);

	lock->sampled_at = blame->now;
	saw_sample(lock, event->evidence ? locker : NULL, event);
	trim_log(lock);
}

static void follow_pinned(struct blame *blame, struct locker *locker,
			  const struct holder_event *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(blame->lock_states); i++)
		for (struct lock_state *lock = blame->lock_states[i]; lock; lock = lock->next)
			if (lock_state_spins(lock) && lock->nr_waits)
				saw_pinned(lock, locker, event);
}

void blame_follow(struct blame *blame, const struct holder_event *event)
{
	struct locker *locker = find_locker(blame, event->locker);
	struct lock_state *lock;

	blame->now = MAX(blame->now, event->time);
	if (blame->now > blame->next_expiry) {
		expire_locks(blame, blame->now - MIN(blame->now, SAMPLED_LOCK_LIFETIME));
		blame->next_expiry = blame->now + SAMPLED_LOCK_LIFETIME;
	}
	switch (event->kind) {
	case HOLDER_WAIT_BEGIN:
		follow_begin(blame, locker, event);
		break;
	case HOLDER_WAIT_PHASE:
		note_owner(blame, find_lock(blame, event->lock, false), event);
		break;
	case HOLDER_WAIT_END:
		follow_end(blame, locker, event);
		break;
	case HOLDER_ACQUIRE:
		lock = find_lock(blame, event->lock, false);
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
		lock = find_lock(blame, event->lock, false);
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
		locker->thread = event->name;
		locker->cgroup = event->cgroup;
		break;
	case HOLDER_PROCESS_NAME:
		locker->process = event->name;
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
			const struct waiting *waiting = (*locker)->waits[0];

			if (!(*locker)->nr_waits || !(*locker)->held)
				continue;
			settle(blame, waiting, waiting->began, blame->now,
			       &(struct holder_event){ .flags = END_FAILED });
			pass_on_chain(blame, waiting);
		}
	}
}

void blame_drop_wait(struct blame *blame, uint32_t locker, uint64_t lock)
{
	struct locker *waiter = find_locker(blame, locker);

	for (unsigned int depth = 0; depth < waiter->nr_waits; depth++)
		if (waiter->waits[depth]->lock->lock == lock)
			drop_waits(blame, waiter, depth);
}

void blame_forget(struct blame *blame)
{
	vec_for_each(locker, &blame->all_lockers)
		drop_waits(blame, *locker, 0);
	expire_locks(blame, UINT64_MAX);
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
	const struct waiting *waiting;

	vec_for_each(locker, &blame->all_lockers)
		if ((*locker)->handoff)
			vec_for_each(segment, &(*locker)->handoff->log)
				list_stacks(&segment->share, keep, context);
	for (size_t i = 0; i < ARRAY_SIZE(blame->lock_states); i++) {
		for (const struct lock_state *lock = blame->lock_states[i]; lock;
		     lock = lock->next) {
			vec_for_each(segment, &lock->log)
				list_stacks(&segment->share, keep, context);
			vec_for_each(holds, &lock->holds)
				keep(context, holds->site);
			TAILQ_FOREACH(waiting, &lock->waits, of_lock)
			vec_for_each(share, &waiting->shares)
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
		vec_free(&lock->holds);
		vec_free(&lock->log);
		free(lock);
	}
	vec_for_each(locker, &blame->all_lockers)
		handoff_free((*locker)->handoff);
	vec_free(&blame->all_lockers);
	vec_free(&blame->shares);
	map_free(&blame->lockers);
	map_free(&blame->steps);
	arena_free(&blame->arena);
	free(blame);
}
