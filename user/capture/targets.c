// SPDX-License-Identifier: BSD-2-Clause
#include "capture/targets.h"

#include <inttypes.h>
#include <signal.h>

#include "capture/survey.h"

/* The hooks know tasks by their ids in the initial pid namespace, and the user may not. */
static int select_task(struct targets *targets, const struct survey *survey, uint64_t pid,
		       bool whole_process)
{
	for (size_t i = 0; i < survey->nr; i++) {
		const struct task_survey *task = &survey->items[i];
		uint32_t id = whole_process ? task->process.id : task->thread.id;
		__u64 *bits = whole_process ? targets->processes : targets->threads;

		if (task->thread.pid == (int64_t)pid) {
			__atomic_fetch_or(&bits[id / 64], 1ULL << id % 64, __ATOMIC_RELAXED);
			return 0;
		}
	}
	if (!kill((pid_t)pid, 0) || errno == EPERM)
		return fail(-EPERM,
			    "this kernel hides task %" PRIu64
			    " from BPF programs. Choose another target",
			    pid);
	return fail(-ESRCH, "there is no %s %" PRIu64 ". Look its id up with ps -eL",
		    whole_process ? "process" : "thread", pid);
}

int select_tasks(struct hooks *hooks, const struct capture_config *config)
{
	struct survey survey;
	int err;

	if (!hooks->targets)
		return 0;
	err = survey_take(&survey, hooks, SURVEY_NAMES);
	vec_for_each(pid, &config->pids)
		err = err ?: select_task(hooks->targets, &survey, *pid, true);
	vec_for_each(tid, &config->tids)
		err = err ?: select_task(hooks->targets, &survey, *tid, false);
	free(survey.items);
	return err;
}
