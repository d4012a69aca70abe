/* SPDX-License-Identifier: BSD-2-Clause */
/* What threads do in the parts of their time that no hook accounts for: idling, or something unseen. */
#pragma once

#include <stdbool.h>

/* Activities compare by pointer. A runtime defines those of its own. */
struct activity {
	const char *name;

	/* Only if the time is unseen, which means that it may be waiting for a lock: */
	const char *what;   /* a noun phrase */
	const char *remedy; /* a sentence on how to find out */
	const char *note;  /* for a trace without a budget, which has no unseen time; may be NULL */
	bool is_unbounded; /* the threads' time sets no limit to the waiting that it may hide */
};

extern const struct activity activity_idle, /* waiting for work, a timer or a peer */
	activity_stopped, activity_futex, activity_condition, activity_turns, activity_32_bit,
	activity_kernel, /* the budget's unclassified part, which needs no row */
	activity_spinning, activity_restarting, activity_overflow, activity_unlisted;

/* One of those above, or NULL. */
const struct activity *common_activity_named(const char *name);

static inline bool activity_is_unseen(const struct activity *activity)
{
	return activity->what;
}
