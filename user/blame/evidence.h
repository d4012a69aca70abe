/* SPDX-License-Identifier: BSD-2-Clause */
/* What each event proves about a holder, and what it only suggests. See docs/holders.md. */
#pragma once

#include "blame/lock_state.h"

static inline bool lock_state_spins(const struct lock_state *lock)
{
	return lock->key & 1;
}

/* @locker's wait for a lock of @type has ended with the lock. */
void saw_acquire(struct lock_state *lock, struct locker *locker, uint64_t now, uint8_t type,
		 uint32_t site);

/* @locker begins to wait, so it does not hold the lock. */
void saw_wait(struct lock_state *lock, struct locker *locker, uint64_t now);

/* The lock's owner field names @locker, which is in @state. */
void saw_owner(struct lock_state *lock, struct locker *locker, uint64_t now, uint8_t state);

/* The lock's owner field does not name @locker. */
void saw_not_owner(struct lock_state *lock, const struct locker *locker, uint64_t now);

/* The mmap_lock tracepoints say that @locker has just taken the lock, or has held it a while. */
void saw_mmap_taken(struct lock_state *lock, struct locker *locker, uint64_t now);
void saw_mmap_held(struct lock_state *lock, struct locker *locker);

/* @event is a HOLDER_RELEASE or HOLDER_WAKEUP of @locker. */
void saw_release(struct lock_state *lock, struct locker *locker, uint64_t now,
		 const struct holder_event *event);

/* @event is a HOLDER_STATE of the holder. */
void saw_state(struct lock_state *lock, uint64_t now, const struct holder_event *event);

/* @event is a HOLDER_SAMPLE. @locker is NULL if it names none. */
void saw_sample(struct lock_state *lock, struct locker *locker, const struct holder_event *event);

/* @event is a HOLDER_PINNED or HOLDER_UNPINNED, and @lock is any spinning lock. */
void saw_pinned(struct lock_state *lock, struct locker *locker, const struct holder_event *event);
