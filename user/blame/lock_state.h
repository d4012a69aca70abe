/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One lock, for as long as someone waits for it, and a log of who held it meanwhile. The segments
 * of the present hold can still be rewritten, since a holder often shows itself only by its
 * release.
 */
#pragma once

#include <sys/queue.h>

#include "blame/locker.h"
#include "blame/shares.h"
#include "bpf/abi/holder_events.h"
#include "profile/stats.h"

struct waiting {
	TAILQ_ENTRY(waiting) of_lock, of_writers;
	struct lock_state *lock;
	struct locker *locker;
	uint64_t began, woken;
	uint64_t settled; /* the time up to which @shares reach */
	struct shares shares;
	uint32_t kind_of_lock; /* see handoff.h */
	uint8_t type;
	bool is_on_own_word;
	bool is_sampled; /* began while the lock was sampled; the log may start later */
};

/* How certain it is that the recorded holder has the lock, and is its only holder. */
enum confidence {
	CONFIDENCE_NONE,     /* nobody is known */
	CONFIDENCE_RELEASED, /* nobody is known since a release */
	CONFIDENCE_GUESS,    /* it had the lock a moment ago */
	CONFIDENCE_SUSPECT,  /* only it has had preemption off throughout the hold */
	CONFIDENCE_SHARED,   /* it is one of perhaps several */
	CONFIDENCE_SURE,
};

struct segment {
	uint64_t start;
	struct share share;
	struct holds holds; /* the holds that end with this segment */
};

/* Holds that have not been added to a row yet. */
struct holds_of {
	const struct locker *holder;
	uint32_t site;
	uint8_t site_kind;
	struct holds holds;
};

struct holds_list {
	struct holds_of *items;
	size_t nr, room;
};

struct lock_state {
	uint64_t lock, key;
	struct lock_state *next, *next_held;
	TAILQ_HEAD(, waiting) waits, writers; /* in the order of their arrival */
	size_t nr_waits, most_waits;
	uint64_t sampled_at; /* the time of the last sample, or 0 */
	uint64_t tick_seed;
	bool is_read_held, is_shared;
	bool is_of_user;
	bool has_unannounced; /* waiters with no begin event may be left after the last sample */

	vec(struct segment) log;
	size_t hold;	    /* the first segment of the present hold */
	uint64_t taken;	    /* when the present hold began */
	uint64_t confirmed; /* when the holder was last seen to hold the lock */
	/*
	 * A user lock changes hands without any event, unless a thread is asleep on it and has
	 * marked it as contended. So a hold's length is known only from then on, and only if it
	 * ends with a wake-up.
	 */
	uint64_t marked; /* UINT64_MAX after a wake-up, until the next wait begins or ends */
	bool ends_with_wakeup;
	bool is_ambiguous; /* the present hold has had several suspects */
	bool is_gap;	   /* the present segments are charged to the holder, but are not a hold */
	bool is_release_traced; /* the last hold ended with a HOLDER_RELEASE */
	struct locker *holder, *previous;
	enum confidence confidence;

	size_t collected; /* how many segments have had their holds moved to @holds */
	struct holds_list holds;
};

#define for_each_held(each, locker) \
	for (struct lock_state *each = (locker)->held; each; each = each->next_held)

/* The segments of the present hold, last first. */
#define for_each_in_hold(each, of)                                  \
	for (struct segment *each = (of)->log.items + (of)->log.nr; \
	     each > (of)->log.items + (of)->hold && each--;)

static inline uint64_t lock_state_key(uint64_t lock, bool spins)
{
	return lock << 1 | spins; /* a semaphore and its own spinlock have one address */
}

static inline struct segment *lock_state_last(const struct lock_state *lock)
{
	return &lock->log.items[lock->log.nr - 1];
}

static inline uint64_t lock_state_next_tick(const struct lock_state *lock, uint64_t time,
					    uint32_t shift)
{
	return next_tick(time, shift, lock->tick_seed);
}

/* How deeply the locker's wait for @lock is nested, or -1 if it has none. */
static inline int locker_find_wait(const struct locker *locker, const struct lock_state *lock)
{
	int depth = (int)locker->nr_waits - 1;

	while (depth >= 0 && locker->waits[depth]->lock != lock)
		depth--;
	return depth;
}

/* The index of the last segment that starts at or before @time, or else 0. */
size_t lock_state_find(const struct lock_state *lock, uint64_t time);

/* Empties the log. It then starts at @now, with no holder. */
void lock_state_restart(struct lock_state *lock, uint64_t now);

/* Starts a segment like the last one, and returns its share for the caller to change. */
struct share *lock_state_cut(struct lock_state *lock, uint64_t now);

/* Makes a segment of the present hold start at @time, or as near as possible. Returns its index. */
size_t lock_state_split(struct lock_state *lock, uint64_t time);

/* Ends the present hold. The new one's share is empty but for @holder, which may be NULL. */
struct share *lock_state_pass(struct lock_state *lock, uint64_t now, struct locker *holder,
			      enum confidence confidence);

/* Attributes the whole present hold to @holder, in @state wherever the state was unknown. */
void lock_state_claim(struct lock_state *lock, struct locker *holder, enum confidence confidence,
		      uint8_t state);

/* Ends the hold at the time that its holder was last seen. The holder since then is unknown. */
void lock_state_disown(struct lock_state *lock);

/* Gives up a guess at the holder that has lasted too long by @now. */
void lock_state_doubt_guess(struct lock_state *lock, uint64_t now);

/* Call it whenever @writers or @is_read_held has changed. */
void lock_state_note_queue(struct lock_state *lock, uint64_t now);

/* Moves the finished holds to lock->holds, and the present one too if @until is not 0. */
void lock_state_collect_holds(struct lock_state *lock, uint64_t until);

/* Drops the @nr oldest segments, but keeps their holds. */
void lock_state_drop(struct lock_state *lock, size_t nr);
