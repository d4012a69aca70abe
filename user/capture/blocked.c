// SPDX-License-Identifier: BSD-2-Clause
#include "capture/blocked.h"

#include "base/units.h"
#include "capture/sleepers.h"

/* On a busy machine some task is always in a lock. One that is out again this soon is no news. */
#define NOTEWORTHY (100 * NS_PER_MS)

struct blocked_task {
	struct task_record task;
	const char *function;
};

struct blocked_tasks {
	vec(struct blocked_task) all;
	uint64_t start;
};

static bool may_be_wanted(const struct settings *settings, const struct task_record *task)
{
	uint64_t sleeping = 0;

	for (unsigned int flags = 0; flags <= LOCK_FLAGS; flags++)
		sleeping |= (uint64_t)!lock_spins(flags) << flags;
	return task->selected && (settings->wanted_flags & sleeping) &&
	       (!settings->filter_cpus ||
		settings->cpus[task->cpu % MAX_CPUS / 64] >> task->cpu % 64 & 1);
}

struct blocked_tasks *blocked_tasks_new(struct kernel *kernel, struct naming *naming,
					const struct snapshot *snapshot, uint64_t start)
{
	struct blocked_tasks *tasks = xcalloc(1, sizeof(*tasks));

	tasks->start = start;
	vec_for_each(task, snapshot) {
		const struct symbol *function;

		if (!may_be_wanted(&naming->hooks->settings, task))
			continue;
		function = sleeper_lock_function(kernel, symbols_table(naming->symbols), task);
		/* A task that the hooks know began its wait under their eyes. */
		if (!function || hooks_task(naming->hooks, task->thread.id))
			continue;
		vec_push(&tasks->all, (struct blocked_task){ *task, function->name });
	}
	return tasks;
}

void blocked_tasks_free(struct blocked_tasks *tasks)
{
	if (tasks)
		vec_free(&tasks->all);
	free(tasks);
}

static bool is_still_blocked(const struct blocked_task *candidate, const struct task_record *task,
			     struct kernel *kernel, const struct naming *naming)
{
	if (!task || !sleeper_lock_function(kernel, symbols_table(naming->symbols), task))
		return false;
	/* It may have woken and gone back to sleep. With -L its end would have gone unnoticed. */
	return task->switches == candidate->task.switches || !naming->hooks->settings.nr_locks;
}

bool blocked_tasks_remain(const struct blocked_tasks *tasks)
{
	return tasks->all.nr;
}

void blocked_tasks_report(struct blocked_tasks *tasks, struct kernel *kernel, struct naming *naming,
			  const struct snapshot *snapshot, uint64_t now)
{
	size_t kept = 0;

	vec_for_each(candidate, &tasks->all) {
		uint32_t tid = candidate->task.thread.id;
		const struct task_state *state = hooks_task(naming->hooks, tid);
		struct blocked blocked;

		/* Nothing is known of it this time, but the next survey may work. */
		if (!state && !snapshot->is_valid) {
			tasks->all.items[kept++] = *candidate;
			continue;
		}
		if (state ? state->first_seen - tasks->start < NOTEWORTHY :
			    !is_still_blocked(candidate, snapshot_find(snapshot, tid), kernel,
					      naming))
			continue;
		blocked = name_blocked(naming, &candidate->task, candidate->function);
		blocked.ended = state;
		blocked.at_least = (state ? state->first_seen : now) - tasks->start;
		vec_push(&naming->profile->blocked, blocked);
		if (!state)
			tasks->all.items[kept++] = *candidate;
	}
	tasks->all.nr = kept;
}
