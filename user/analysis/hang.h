/* SPDX-License-Identifier: BSD-2-Clause */
/* Which waits are hangs: those that take up the trace. */
#pragma once

#include "profile/profile.h"

/* A hang of one thread, or the sum of several. */
struct hang {
	uint64_t threads, time;
	uint64_t longest;
	bool goes_on; /* some thread has never got the lock */
};

/* Each is all zeroes if that is no hang. @row must be of one thread to show a loop of failed waits. */
struct hang hang_of_row(const struct profile *profile, const struct row *row);
struct hang hang_of_blocked(const struct profile *profile, const struct row *blocked);

void hang_add(struct hang *sum, struct hang hang);
