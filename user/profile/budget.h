/* SPDX-License-Identifier: BSD-2-Clause */
/* Where each thread's time went. */
#pragma once

#include "base/map.h"
#include "bpf/abi/budget.h"
#include "runtimes/activity.h"
#include "profile/subject.h"

struct budget_row {
	const struct task *thread, *process; /* NULL for the threads that found no room */
	const char *cgroup;		     /* may be NULL */
	uint64_t values[NR_BUDGET_VALUES];
};

struct budget {
	bool is_kept;
	vec(struct budget_row) rows;
	struct map indexes; /* by thread, plus 1 */
	uint64_t steal;	    /* of all the machine's CPUs, and so no part of any thread's time */
};

/* A thread that is added again still counts as one. */
void budget_add(struct budget *budget, const struct budget_row *row);
void budget_clear(struct budget *budget);

/* The sum of the parts; without the idle one; and of those that are waits for locks. */
uint64_t budget_total(const struct budget_row *row);
uint64_t budget_busy(const struct budget_row *row);
uint64_t budget_locks(const struct budget_row *row);

const char *budget_name(enum budget_value value);   /* for programs */
const char *budget_member(enum budget_value value); /* in JSON */
const char *budget_title(enum budget_value value);  /* for people */
