/* SPDX-License-Identifier: BSD-2-Clause */
/* What removing a lock's waiting could gain. docs/explain.md has the model. */
#pragma once

#include "profile/subject.h"

/* What would then limit the throughput. */
enum gain_limit {
	LIMIT_UNKNOWN, /* there is no estimate */
	LIMIT_CPU,
	LIMIT_LOCK,
	LIMIT_DEMAND,
	LIMIT_OTHER_WORK,
	LIMIT_HOLDER_SLEEP,
};

struct gain {
	enum gain_limit limit;
	double at_most; /* a factor on the waiters' throughput; 0 if only latency would improve */
	const struct lock *next;	  /* with LIMIT_LOCK */
	bool is_confined;		  /* with LIMIT_CPU: by affinity or a quota */
	uint64_t mean_wait, longest_wait; /* 0 if unknown */
};

struct all_lock_totals;
struct lock_totals;

/* @is_inferred: the lock is known only by its behaviour, so its first waits went unseen. */
struct gain gain_estimate(const struct lock_totals *totals, const struct all_lock_totals *all,
			  bool is_inferred);

const char *gain_limit_name(enum gain_limit limit);
