/* SPDX-License-Identifier: BSD-2-Clause */
/* What threads do in the parts of their time that no hook accounts for: idling, or something unseen. */
#pragma once

#include "profile/row.h"

enum activity {
	ACTIVITY_IDLE, /* waiting for work, a timer or a peer */
	ACTIVITY_STOPPED,
	/* The rest are unseen: each may be waiting for a lock. */
	ACTIVITY_FUTEX,
	ACTIVITY_CONDITION,
	ACTIVITY_TURNS,
	ACTIVITY_JAVA,
	ACTIVITY_PYTHON,
	ACTIVITY_RUBY,
	ACTIVITY_GO,
	ACTIVITY_32_BIT,
	ACTIVITY_MYSQL,
	ACTIVITY_SQLITE,
	ACTIVITY_KERNEL, /* the budget's unclassified part, which needs no row */
	ACTIVITY_SPINNING,
	ACTIVITY_RESTARTING,
	ACTIVITY_OVERFLOW,
	ACTIVITY_UNLISTED,
	NR_ACTIVITIES,
};

struct activity_info {
	const char *name;
	const char *what;   /* a noun phrase; only for the unseen ones, as are the rest */
	const char *remedy; /* a sentence on how to find out */

	bool is_unbounded; /* the threads' time sets no limit to the waiting that it may hide */
};

const struct activity_info *activity_info(enum activity activity);
/* ACTIVITY_FUTEX for a name that is not known, as from a newer release. */
enum activity activity_named(const char *name);

static inline bool activity_is_unseen(enum activity activity)
{
	return activity >= ACTIVITY_FUTEX;
}

/* One thread's @time in @activity. @subject has the thread and the site, as far as they are known. */
struct row activity_row(const struct subject *subject, enum activity activity, uint64_t time);
