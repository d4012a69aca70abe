// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/services.h"

/* In percent of one thread's time. Most kernel threads and daemons stay below it. */
#define LEAST_BUSY 1

void services_find(struct services *services, const struct result *result)
{
	const struct profile *profile = result->profile;
	uint64_t least = profile->duration / 100 * LEAST_BUSY;
	struct map times = {};

	vec_for_each(row, &profile->budget.rows) {
		const char *name = service_name(row->cgroup, row->process);
		uint64_t before, after;
		void **time;

		if (!name || !thread_is_wanted(&result->query.filter, row->thread, row->process,
					       row->cgroup))
			continue;
		time = map_at_number(&times, (uintptr_t)name);
		before = (uintptr_t)*time;
		after = before + budget_busy(row) + row->values[BUDGET_UNSEEN];
		if (before <= least && after > least)
			vec_push(services, (struct service){ .name = name });
		*time = (void *)after;
	}
	map_free(&times);
}

static int compare_services(const void *left, const void *right)
{
	static const int ranks[] = {
		[LEVEL_MAJOR] = 0, [LEVEL_UNKNOWN] = 1, [LEVEL_MINOR] = 2, [LEVEL_NONE] = 3
	};
	const struct service *a = left, *b = right;

	if (a->level != b->level)
		return ranks[a->level] - ranks[b->level];
	if (a->lock_time != b->lock_time)
		return order_of(b->lock_time, a->lock_time);
	return strcmp(a->name, b->name);
}

void services_sort(struct services *services)
{
	vec_sort(services, compare_services);
}

size_t services_count(const struct services *services, enum level level)
{
	size_t nr = 0;

	vec_for_each(service, services)
		nr += service->level == level;
	return nr;
}
