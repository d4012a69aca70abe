/* SPDX-License-Identifier: BSD-2-Clause */
/* Adding up time by some object, to find the one with the most. */
#pragma once

#include "base/map.h"

struct tally_entry {
	const void *key;
	const void *example; /* as passed to the first tally_add() for this key */
	uint64_t time;
};

/* All zeroes is an empty tally. */
struct tally {
	vec(struct tally_entry) entries;
	struct map indexes;
	uint64_t time; /* of all entries */
};

/* Does nothing for a NULL @key, or for no time. */
void tally_add(struct tally *tally, const void *key, const void *example, uint64_t time);
uint64_t tally_time(const struct tally *tally, const void *key);

/* The entry with the most time, or all zeroes if the tally is empty. */
struct tally_entry tally_top(const struct tally *tally);

/* Fills @top with the largest entries, at most @room of them, and returns their number. */
size_t tally_largest(const struct tally *tally, struct tally_entry *top, size_t room);
void tally_free(struct tally *tally);
