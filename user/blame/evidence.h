/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What each sign of a holder proves, and what it only suggests. docs/holders.md has the reasoning.
 */
#pragma once

#include "blame/lock_state.h"

static inline uint64_t contest_key(uint64_t lock, bool spins)
{
	return lock << 1 | spins; /* a semaphore and its own spinlock have one address */
}

static inline bool contest_spins(const struct contest *contest)
{
	return contest->key & 1;
}

/* @actor's wait for a lock of @type has ended with the lock. */
void saw_acquire(struct contest *contest, struct actor *actor, uint64_t now, uint8_t type,
		 uint32_t site);

/* @actor begins to wait, so it does not hold the lock. */
void saw_wait(struct contest *contest, struct actor *actor, uint64_t now);

/* The lock's owner field names @actor, which is in @state. */
void saw_owner(struct contest *contest, struct actor *actor, uint64_t now, uint8_t state);

/*
 * The mmap_lock tracepoints say that @actor has just taken the lock, or has had it for some time.
 */
void saw_mmap_taken(struct contest *contest, struct actor *actor, uint64_t now);
void saw_mmap_held(struct contest *contest, struct actor *actor);

/* @entry is an ENTRY_RELEASE or ENTRY_WAKE of @actor. */
void saw_release(struct contest *contest, struct actor *actor, uint64_t now,
		 const struct journal_entry *entry);

/* @entry is an ENTRY_STATE of the holder. */
void saw_state(struct contest *contest, uint64_t now, const struct journal_entry *entry);
