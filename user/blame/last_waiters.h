/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Guessing a holder from who took the lock last. There is nothing else to go by for a spinlock, nor
 * for a mutex that has been let go of again before its owner could be read.
 */
#pragma once

#include "blame/lock_state.h"

struct rival {
	struct actor *actor;
	uint64_t time;
	uint32_t site;
};

/* The last two who took the lock of @key. Locks can share one, and the latest has it. */
struct rivals {
	uint64_t key;
	struct rival last[2];
};

void rivals_note(struct rivals *rivals, uint64_t key, struct rival rival);

/* For a contest that @waiter has just opened. */
void rivals_guess_holder(const struct rivals *rivals, struct contest *contest,
			 const struct actor *waiter, uint64_t now);
