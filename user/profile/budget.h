/* SPDX-License-Identifier: BSD-2-Clause */
/* Where each thread's time went. */
#pragma once

#include "base/map.h"
#include "bpf/abi/budget.h"
#include "runtimes/activity.h"
#include "profile/subject.h"

struct budget_row {
	const struct task *thread, *process; /* NULL for the threads that found no room */
	const struct cgroup *cgroup;	     /* may be NULL */
	uint64_t values[NR_BUDGET_VALUES];
};

struct budget {
	bool is_kept;
	vec(struct budget_row) rows;
	struct map indexes;	/* by thread: the index in @rows, plus 1 */
	uint64_t steal;		/* summed over all CPUs; not part of any thread's time */
	uint64_t cpu_time;	/* likewise: their number times the duration, or 0 if unknown */
	uint64_t free_cpu_time; /* the part of that in which they were idle */
};

/* Such a row has only the throttled time of a thread that was not traced, which may hold a lock. */
static inline bool budget_is_of_outsider(const struct budget_row *row)
{
	for (int i = 0; i < NR_BUDGET_PARTS; i++)
		if (row->values[i])
			return false;
	return row->values[BUDGET_THROTTLED];
}

/* A thread that is added again still counts as one. */
void budget_add(struct budget *budget, const struct budget_row *row);
void budget_clear(struct budget *budget);

uint64_t budget_total(const struct budget_row *row); /* the sum of all parts */
uint64_t budget_busy(const struct budget_row *row);  /* the total without idle time */
uint64_t budget_locks(const struct budget_row *row); /* the parts that are waits for locks */

const char *budget_name(enum budget_value value);   /* in machine-readable output */
const char *budget_member(enum budget_value value); /* in JSON */
const char *budget_title(enum budget_value value);  /* in text output */
