/* SPDX-License-Identifier: BSD-2-Clause */
/* The locks that are waited for, their waits, and the tasks. Private to this folder. */
#pragma once

#include "base/map.h"
#include "blame/last_waiters.h"
#include "blame/receiver.h"

#define BUCKET_BITS 12

struct blame {
	blame_receiver *receive;
	void *context;
	uint64_t now, next_expiry;
	uint64_t tick_seed;
	struct lock_state *lock_states[1 << BUCKET_BITS], *free_list;
	struct last_waiters last_waiters[1 << BUCKET_BITS];
	struct map lockers, steps;
	uint32_t last_version;
	size_t size_after_sweep;
	struct shares shares;
	bool is_coarse; /* while blame_follow_coarsely() runs */
	vec(struct locker *) all_lockers;
};

/* Adds the locker if it is new. */
struct locker *blame_find_locker(struct blame *blame, uint32_t id);

/* For a new task that reuses a dead task's id. The old locker is kept, since logs refer to it. */
struct locker *blame_replace_locker(struct blame *blame, struct locker *old);

/* Call it before renaming @locker. Moves its finished holds to a copy that keeps the old name. */
void blame_detach_past_holds(struct blame *blame, const struct locker *locker);

/* NULL if the lock is not open. */
struct lock_state *blame_find_lock(struct blame *blame, uint64_t lock, bool spins);

/* Finds the lock, or begins its log at @since. */
struct lock_state *blame_open_lock(struct blame *blame, uint64_t address, uint8_t type,
				   uint64_t since);

/* Closes the locks that have no known waiter, and no sample since @time. */
void blame_expire_locks(struct blame *blame, uint64_t time);

#define for_each_lock(each, blame)                                                   \
	for (size_t bucket = 0; bucket < ARRAY_SIZE((blame)->lock_states); bucket++) \
		for (struct lock_state *each = (blame)->lock_states[bucket]; each;   \
		     each = each->next)

/* Calls @visit with each share that a wait may yet be charged with. */
void blame_visit_shares(const struct blame *blame,
			void (*visit)(void *context, struct share *share), void *context);

struct last_waiters *blame_last_waiters(struct blame *blame, uint64_t key);

/* Copies @wait. */
void blame_add_wait(struct blame *blame, const struct waiting *wait);

/* Drops the locker's innermost waits, down to @nr, and the locks that nobody else waits for. */
void blame_drop_waits(struct blame *blame, struct locker *locker, unsigned int nr);
