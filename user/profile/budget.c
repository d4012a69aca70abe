// SPDX-License-Identifier: BSD-2-Clause
#include "profile/budget.h"

#define MAX_THREADS 65536

static const struct {
	const char *name, *member, *title;
} values[NR_BUDGET_VALUES] = {
	[BUDGET_KERNEL_LOCKS] = { "kernel_locks", "kernel_locks_ns", "kernel locks" },
	[BUDGET_USER_LOCKS] = { "user_locks", "user_locks_ns", "user locks" },
	[BUDGET_OTHER_WAITS] = { "other_waits", "other_waits_ns", "other waits" },
	[BUDGET_IO] = { "io", "io_ns", "I/O" },
	[BUDGET_UNCLASSIFIED] = { "unclassified", "unclassified_ns", "unclassified" },
	[BUDGET_RUNNING] = { "running", "running_ns", "running" },
	[BUDGET_RUNNABLE] = { "runnable", "runnable_ns", "runnable" },
	[BUDGET_IDLE] = { "idle", "idle_ns", "idle" },
	[BUDGET_SAMPLED] = { "sampled", "sampled_ns", "sampled" },
	[BUDGET_THROTTLED] = { "throttled", "throttled_ns", "throttled" },
	[BUDGET_UNSEEN] = { "unseen", "unseen_ns", "unseen" },
	[BUDGET_THREADS] = { "threads", "threads", "threads" },
	[BUDGET_CPU_LIMIT] = { .name = "cpu_limit" },
};

void budget_add(struct budget *budget, const struct budget_row *row)
{
	bool has_room = budget->rows.nr < MAX_THREADS ||
			map_get_number(&budget->indexes, (uintptr_t)row->thread);
	void **index = map_at_number(&budget->indexes, has_room ? (uintptr_t)row->thread : 0);
	struct budget_row *sum;

	if (!*index) {
		struct budget_row empty = {};

		if (has_room) {
			empty.thread = row->thread;
			empty.process = row->process;
			empty.cgroup = row->cgroup;
		}
		vec_push(&budget->rows, empty);
		*index = (void *)budget->rows.nr;
	}
	sum = &budget->rows.items[(size_t)*index - 1];
	for (int i = 0; i < NR_BUDGET_VALUES; i++)
		sum->values[i] += row->values[i];
	if (sum->thread)
		sum->values[BUDGET_THREADS] = !task_is_fibers(sum->thread);
}

void budget_clear(struct budget *budget)
{
	vec_free(&budget->rows);
	map_free(&budget->indexes);
	budget->steal = budget->cpu_time = budget->free_cpu_time = 0;
}

uint64_t budget_total(const struct budget_row *row)
{
	uint64_t sum = 0;

	for (int i = 0; i < NR_BUDGET_PARTS; i++)
		sum += row->values[i];
	return sum;
}

uint64_t budget_busy(const struct budget_row *row)
{
	return budget_total(row) - row->values[BUDGET_IDLE];
}

uint64_t budget_locks(const struct budget_row *row)
{
	return row->values[BUDGET_KERNEL_LOCKS] + row->values[BUDGET_USER_LOCKS] +
	       row->values[BUDGET_OTHER_WAITS];
}

const char *budget_name(enum budget_value value)
{
	return values[value].name;
}

const char *budget_member(enum budget_value value)
{
	return values[value].member;
}

const char *budget_title(enum budget_value value)
{
	return values[value].title;
}
