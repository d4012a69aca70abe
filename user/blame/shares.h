/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts into which a wait is split, one for each holder and for what that was doing. */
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

/* Some time, and whom it is charged to. Stacks are the source's ids. */
struct share {
	const struct locker *holder; /* NULL if unknown */
	const struct step *chain;
	const struct locker
		*queued_writer; /* whom a reader is behind, while readers hold the lock */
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

/* Merges the shares that differ only in their time, and puts those of one holder and site together. */
void shares_merge(struct shares *shares);

uint64_t shares_time(const struct shares *shares);

/* Makes the shares add up to @time, in their present proportions. They must have some time. */
void shares_scale(struct shares *shares, uint64_t time);

/* The largest share of the holder that has the most. @shares must be merged, and not empty. */
const struct share *shares_main(const struct shares *shares);
