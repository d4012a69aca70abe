/* SPDX-License-Identifier: BSD-2-Clause */
/* The longest single waits. */
#pragma once

#include "profile/reason.h"

struct slow {
	struct subject subject; /* its holder is the one who held the lock for most of the wait */
	uint64_t start; /* nanoseconds since 1970 if @is_dated, else by the source's clock */
	uint64_t length;
	struct reason reason; /* that holder's main reason, with the holder's total time */
	uint64_t observed;    /* the part of that time that was observed, not inferred */
	bool is_dated, failed, unfinished;
};

#define MAX_SLOWEST 1000

/* With this limit all waits are kept, in the order they were added. */
#define EVERY_WAIT SIZE_MAX

/* Longest first. */
struct slowest {
	struct slow *items;
	size_t nr, room, limit;
	uint64_t least; /* shorter waits are left out even if there is room */
};

/* A wait must be longer than this to enter the list. */
uint64_t slowest_floor(const struct slowest *slowest);

void slowest_add(struct slowest *slowest, const struct slow *slow);
