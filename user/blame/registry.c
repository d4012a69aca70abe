// SPDX-License-Identifier: BSD-2-Clause
#include "blame/registry.h"

#include <sys/param.h>

#include "base/units.h"
#include "blame/handoff.h"
#include "bpf/abi/hash.h"

/* How much longer the log of a sampled lock is kept if it may have waiters that are not known. */
#define LONGEST_SILENT_HOLD (60 * NS_PER_SEC)

static size_t bucket_of_key(uint64_t key)
{
	return key * HASH_MULTIPLIER >> (64 - BUCKET_BITS);
}

struct last_waiters *blame_last_waiters(struct blame *blame, uint64_t key)
{
	return &blame->last_waiters[bucket_of_key(key)];
}

static struct lock_state **lock_state_link(struct blame *blame, uint64_t key)
{
	struct lock_state **link = &blame->lock_states[bucket_of_key(key)];

	while (*link && (*link)->key != key)
		link = &(*link)->next;
	return link;
}

struct lock_state *blame_find_lock(struct blame *blame, uint64_t lock, bool spins)
{
	return *lock_state_link(blame, lock_state_key(lock, spins));
}

struct locker *blame_find_locker(struct blame *blame, uint32_t id)
{
	struct locker **locker = (struct locker **)map_at_number(&blame->lockers, id);

	if (!*locker) {
		*locker = xcalloc(1, sizeof(**locker));
		(*locker)->id = id;
		vec_push(&blame->all_lockers, *locker);
	}
	(*locker)->last_seen = blame->now;
	return *locker;
}

struct locker *blame_replace_locker(struct blame *blame, struct locker *old)
{
	blame_drop_waits(blame, old, 0);
	*map_at_number(&blame->lockers, old->id) = NULL;
	return blame_find_locker(blame, old->id);
}

static void replace_holder(struct share *share, const struct locker *from, const struct locker *to)
{
	if (share->holder == from)
		share->holder = to;
}

void blame_detach_past_holds(struct blame *blame, const struct locker *locker)
{
	struct locker *past = xcalloc(1, sizeof(*past));
	const struct waiting *waiting;

	*past = (struct locker){ .id = locker->id,
				 .version = locker->version,
				 .last_seen = locker->last_seen,
				 .is_named = locker->is_named,
				 .thread = locker->thread,
				 .process = locker->process,
				 .cgroup = locker->cgroup };
	vec_push(&blame->all_lockers, past);
	for_each_lock(lock, blame) {
		for (size_t i = 0; i < lock->hold; i++)
			replace_holder(&lock->log.items[i].share, locker, past);
		vec_for_each(holds, &lock->holds)
			if (holds->holder == locker)
				holds->holder = past;
		TAILQ_FOREACH(waiting, &lock->waits, of_lock)
			vec_for_each(share, &waiting->shares)
				replace_holder(share, locker, past);
	}
}

void blame_visit_shares(const struct blame *blame,
			void (*visit)(void *context, struct share *share), void *context)
{
	const struct waiting *waiting;

	vec_for_each(locker, &blame->all_lockers)
		if ((*locker)->handoff)
			vec_for_each(segment, &(*locker)->handoff->log)
				visit(context, &segment->share);
	for_each_lock(lock, blame) {
		vec_for_each(segment, &lock->log)
			visit(context, &segment->share);
		TAILQ_FOREACH(waiting, &lock->waits, of_lock)
			vec_for_each(share, &waiting->shares)
				visit(context, share);
	}
}

struct lock_state *blame_open_lock(struct blame *blame, uint64_t address, uint8_t type,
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
	lock->tick_seed = blame->tick_seed;
	lock->is_of_user = wait_kind_is_user(type);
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

void blame_expire_locks(struct blame *blame, uint64_t time)
{
	for (size_t i = 0; i < ARRAY_SIZE(blame->lock_states); i++) {
		for (struct lock_state *lock = blame->lock_states[i], *next; lock; lock = next) {
			next = lock->next;
			if (!lock->nr_waits &&
			    lock->sampled_at + lock->has_unannounced * LONGEST_SILENT_HOLD < time)
				close_lock(blame, lock);
		}
	}
}

static bool is_queued_writer(uint8_t type)
{
	return type == WAIT_RWSEM_WRITE;
}

void blame_add_wait(struct blame *blame, const struct waiting *wait)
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

void blame_drop_waits(struct blame *blame, struct locker *locker, unsigned int nr)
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
