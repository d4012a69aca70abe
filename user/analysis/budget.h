/* SPDX-License-Identifier: BSD-2-Clause */
/* The budget of the threads that pass a filter: in all, and by process or thread. */
#pragma once

#include "profile/filter.h"

struct budget_summary {
	struct budget_row all;
	vec(struct budget_row) groups; /* busiest first; .thread is NULL unless @by_thread */
	bool by_thread;
};

/* Applies only the filters on tasks and cgroups. A NULL @thread matches any task. */
bool thread_is_wanted(const struct filter *filter, const struct task *thread,
		      const struct task *process, const struct cgroup *cgroup);

void budget_summarize(struct budget_summary *summary, const struct profile *profile,
		      const struct filter *filter, bool by_thread);
