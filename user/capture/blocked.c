// SPDX-License-Identifier: BSD-2-Clause
#include "capture/blocked.h"

#include "base/units.h"
#include "capture/sleepers.h"

/* On a busy machine some task is always in a lock. One that is out again this soon is no news. */
#define NOTEWORTHY (100 * NS_PER_MS)

struct suspect {
	struct task_survey task;
	const char *function;
};

struct suspects {
	vec(struct suspect) all;
	uint64_t start;
};

static bool may_be_wanted(const struct settings *settings, const struct task_survey *task)
{
	uint64_t sleeping_types = 0;

	for (unsigned int type = 0; type <= LOCK_FLAGS; type++)
		sleeping_types |= (uint64_t)!lock_type_spins(type) << type;
	return task->selected && (settings->types & sleeping_types) &&
	       (!settings->filter_cpus ||
		settings->cpus[task->cpu % MAX_CPUS / 64] >> task->cpu % 64 & 1);
}

struct suspects *suspects_new(struct kernel *kernel, struct naming *naming,
			      const struct survey *survey, uint64_t start)
{
	struct suspects *suspects = xcalloc(1, sizeof(*suspects));

	suspects->start = start;
	vec_for_each(task, survey) {
		const struct symbol *function;

		if (!may_be_wanted(&naming->hooks->settings, task))
			continue;
		function = sleeper_lock_function(kernel, symbols_table(naming->symbols), task);
		/* A task that the hooks know began its wait under their eyes. */
		if (!function || hooks_task(naming->hooks, task->thread.id))
			continue;
		vec_push(&suspects->all, (struct suspect){ *task, function->name });
	}
	return suspects;
}

void suspects_free(struct suspects *suspects)
{
	if (suspects)
		vec_free(&suspects->all);
	free(suspects);
}

static bool is_still_blocked(const struct suspect *suspect, const struct task_survey *task,
			     struct kernel *kernel, const struct naming *naming)
{
	if (!task || !sleeper_lock_function(kernel, symbols_table(naming->symbols), task))
		return false;
	/* It may have woken and gone back to sleep. With -L its end would have gone unnoticed. */
	return task->switches == suspect->task.switches || !naming->hooks->settings.nr_locks;
}

bool suspects_remain(const struct suspects *suspects)
{
	return suspects->all.nr;
}

void suspects_report(struct suspects *suspects, struct kernel *kernel, struct naming *naming,
		     const struct survey *survey, uint64_t now)
{
	size_t kept = 0;

	vec_for_each(suspect, &suspects->all) {
		uint32_t tid = suspect->task.thread.id;
		const struct task_state *state = hooks_task(naming->hooks, tid);
		struct blocked blocked;

		/* Nothing is known of it this time, but the next survey may work. */
		if (!state && !survey->is_valid) {
			suspects->all.items[kept++] = *suspect;
			continue;
		}
		if (state ? state->first_seen - suspects->start < NOTEWORTHY :
			    !is_still_blocked(suspect, survey_find(survey, tid), kernel, naming))
			continue;
		blocked = name_blocked(naming, &suspect->task, suspect->function);
		blocked.ended = state;
		blocked.at_least = (state ? state->first_seen : now) - suspects->start;
		vec_push(&naming->profile->blocked, blocked);
		if (!state)
			suspects->all.items[kept++] = *suspect;
	}
	suspects->all.nr = kept;
}
