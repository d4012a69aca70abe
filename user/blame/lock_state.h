/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A contest: one lock, for as long as someone waits for it, and the story of who held it meanwhile.
 * The story is a log of segments. Those of the present tenure can still be rewritten, since a
 * holder often shows itself only as it lets go.
 */
#pragma once

#include "base/memory.h"
#include "bpf/abi/holder_events.h"
#include "profile/subject.h"

/* A holder's own wait: for which lock, and who held that for most of it. */
struct step {
	const struct locker *holder; /* NULL if unknown */
	const struct step *next;
	uint64_t lock;
	uint32_t stack;
	uint8_t type, state;
	uint16_t observed;
};

/* Some time, and the account of it. Stacks are the source's ids. */
struct share {
	const struct locker *holder; /* NULL if unknown */
	const struct step *chain;
	uint32_t site;
	uint32_t stack; /* on which it slept */
	uint8_t site_kind, state;
	bool observed;
	uint64_t time;
};

struct shares {
	struct share *items;
	size_t nr, room;
};

struct waiting {
	struct lock_state *lock;
	struct locker *locker;
	uint64_t began, woken;
	uint64_t settled; /* the time up to which @shares reach */
	struct shares shares;
	uint8_t type;
};

/* As pairing.h has room for: two sleeping waits, and two spinning ones within them. */
#define MAX_NESTING 4

struct locker {
	uint32_t id;
	uint32_t version; /* rises whenever it is named anew */
	bool is_named;
	struct task_name thread, process;
	uint64_t cgroup;

	struct lock_state *held; /* the first of those whose lock it is thought to hold */
	struct waiting waits[MAX_NESTING];
	unsigned int nr_waits;
};

/* How sure it is that the holder still holds the lock, and alone. */
enum confidence {
	CONFIDENCE_NONE,     /* nobody is known */
	CONFIDENCE_RELEASED, /* nobody is known since a release */
	CONFIDENCE_GUESS,    /* it had the lock a moment ago */
	CONFIDENCE_SHARED,   /* it is one of perhaps several */
	CONFIDENCE_SURE,
};

struct segment {
	uint64_t start;
	struct share share;
};

struct lock_state {
	uint64_t lock, key;
	struct lock_state *next, *next_held;
	vec(struct waiting *) waits;

	vec(struct segment) log;
	size_t hold;	    /* the first segment of the present holder */
	size_t unconfirmed; /* the first since it was last seen to hold the lock */
	struct locker *holder, *previous;
	enum confidence confidence;
};

#define for_each_held(each, locker) \
	for (struct lock_state *each = (locker)->held; each; each = each->next_held)

#define for_each_in_hold(each, of)                                \
	for (struct segment *each = (of)->log.items + (of)->hold; \
	     each < (of)->log.items + (of)->log.nr; each++)

static inline struct segment *lock_state_last(const struct lock_state *lock)
{
	return &lock->log.items[lock->log.nr - 1];
}

/* Empties the log. It then starts at @now, with no holder. */
void lock_state_restart(struct lock_state *lock, uint64_t now);

/* Starts a segment like the last one, and returns its account for the caller to change. */
struct share *lock_state_cut(struct lock_state *lock, uint64_t now);

/* Ends the present tenure. The new one's account is empty but for @holder, which may be NULL. */
struct share *lock_state_pass(struct lock_state *lock, uint64_t now, struct locker *holder,
			      enum confidence confidence);

/* Says that the present tenure has been @holder's all along, in @state if it was not known so. */
void lock_state_claim(struct lock_state *lock, struct locker *holder, enum confidence confidence,
		      uint8_t state);

/* Says that the holder has lost the lock, nobody knows when. */
void lock_state_disown(struct lock_state *lock);

/* Adds to @shares how @waiting's time from @from to @to is to be charged. */
void lock_state_settle(struct lock_state *lock, const struct waiting *waiting, uint64_t from,
		       uint64_t to, struct shares *shares);

/* Merges equal accounts, and puts those of one holder and site together. */
void shares_tidy(struct shares *shares);

/* The largest share of the holder that has the most. @shares must be tidy, and not empty. */
const struct share *shares_main(const struct shares *shares);
