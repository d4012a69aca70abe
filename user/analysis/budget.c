// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/budget.h"

static int compare_busy(const void *a, const void *b)
{
	return order_of(budget_busy(b), budget_busy(a));
}

static void add_values(struct budget_row *sum, const struct budget_row *row)
{
	for (int i = 0; i < NR_BUDGET_VALUES; i++)
		sum->values[i] += row->values[i];
}

bool thread_is_wanted(const struct filter *filter, const struct task *thread,
		      const struct task *process, const struct cgroup *cgroup)
{
	const struct subject subject = { .thread = thread,
					 .process = process,
					 .cgroup = cgroup,
					 .lost = WAITER_KEYS & ~(thread ? TASK_KEYS : 0) };

	return filter_match(filter, NULL, &subject) != MATCH_NO;
}

void budget_summarize(struct budget_summary *summary, const struct profile *profile,
		      const struct filter *filter, bool by_thread)
{
	struct map indexes = {};

	*summary = (struct budget_summary){ .by_thread = by_thread };
	vec_for_each(row, &profile->budget.rows) {
		void **index;

		if (budget_is_of_outsider(row) ||
		    !thread_is_wanted(filter, row->thread, row->process, row->cgroup))
			continue;
		index = map_at_number(&indexes,
				      (uintptr_t)(by_thread ? row->thread : row->process));
		if (!*index) {
			vec_push(&summary->groups,
				 (struct budget_row){ .thread = by_thread ? row->thread : NULL,
						      .process = row->process });
			*index = (void *)summary->groups.nr;
		}
		add_values(&summary->groups.items[(size_t)*index - 1], row);
		add_values(&summary->all, row);
	}
	vec_sort(&summary->groups, compare_busy);
	map_free(&indexes);
}
