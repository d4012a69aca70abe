/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts into which a wait is split: one for each holder and for what that holder was doing. */
#pragma once

#include "base/memory.h"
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

/* A part of a wait's time, and whom it is charged to. Stacks are the source's ids. */
struct share {
	const struct locker *holder; /* NULL if unknown */
	const struct step *chain;
	const struct locker *queued_writer; /* who blocks a reader while readers hold the lock */
	uint32_t site;
	uint32_t stack; /* on which the holder slept */
	uint8_t site_kind, state;
	bool observed, estimated;
	uint64_t time;
};

struct shares {
	struct share *items;
	size_t nr, room;
};

/* Merges shares that differ only in their time, and sorts them by holder and site. */
void shares_merge(struct shares *shares);

uint64_t shares_time(const struct shares *shares);

/* Scales the shares to add up to @time. Their present total must not be 0. */
void shares_scale(struct shares *shares, uint64_t time);

/* The largest share of the holder with the most time. @shares must be merged, and not empty. */
const struct share *shares_main(const struct shares *shares);
