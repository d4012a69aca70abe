/* SPDX-License-Identifier: BSD-2-Clause */
/* Which waits are hangs: those that last for most of the trace. */
#pragma once

#include "profile/profile.h"

/* A hang of one thread, or the sum of several. */
struct hang {
	uint64_t threads, time;
	uint64_t longest;
	bool goes_on; /* some thread has never got the lock */
	uint8_t ends; /* a bit for each quarter of the trace in which a wait from before it has ended */
};

/* All zeroes if there is no hang. A loop of failed waits shows only in a row of one thread. */
struct hang hang_of_row(const struct profile *profile, const struct row *row);
struct hang hang_of_blocked(const struct profile *profile, const struct row *blocked);

void hang_add(struct hang *sum, struct hang hang);

/* Whether the waits are long because the queue is: it has moved all through the trace. */
bool hang_is_queue(const struct hang *hang);
