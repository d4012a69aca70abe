/* SPDX-License-Identifier: BSD-2-Clause */
/* What a thread does in time that no wait accounts for: idling, or one of the kinds of unseen time. */
#pragma once

#include <stdbool.h>

/* Activities compare by pointer. A runtime may define its own. */
struct activity {
	const char *name;

	/* Set only for unseen time, in which the thread may be waiting for a lock: */
	const char *what;   /* a noun phrase */
	const char *remedy; /* a sentence on how to find out */
	const char *note;   /* printed instead of unseen time if there is no budget; may be NULL */
	bool is_unbounded;  /* it may hide more waiting than the time measured for it */
};

extern const struct activity activity_idle, /* waiting for work, a timer or a peer */
	activity_stopped, activity_paused,  /* by its runtime, as for a collection */
	activity_futex, activity_condition, activity_turns, activity_32_bit,
	activity_kernel, /* the budget's unclassified part, which needs no row */
	activity_spinning, activity_restarting, activity_overflow, activity_unlisted;

#define PAUSED_BY "by their runtime: at safepoints, for its collector, or for other work of its own"

/* Looks @name up among the activities declared above. Returns NULL if it is not one of them. */
const struct activity *common_activity_named(const char *name);

static inline bool activity_is_unseen(const struct activity *activity)
{
	return activity->what;
}
