// SPDX-License-Identifier: BSD-2-Clause
/* The hooks use ids from the initial pid namespace, but the user's may be from another one. */
#include "hooks/targets.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "base/error.h"
#include "base/suggestions.h"
#include "hooks/snapshot.h"

struct selection {
	struct targets *targets;
	struct snapshot snapshot;
	struct number_list *selected;
};

static bool has_id(const __u64 *bits, uint32_t id)
{
	return __atomic_load_n(&bits[id / 64], __ATOMIC_RELAXED) >> id % 64 & 1;
}

static void add(struct selection *selection, __u64 *bits, const struct task_name *name)
{
	__atomic_fetch_or(&bits[name->id / 64], 1ULL << name->id % 64, __ATOMIC_RELAXED);
	vec_push(selection->selected, name->pid);
}

static int select_by_id(struct selection *selection, uint64_t pid, bool whole_process)
{
	vec_for_each(task, &selection->snapshot) {
		if (task->thread.pid != (int64_t)pid)
			continue;
		if (whole_process)
			add(selection, selection->targets->processes, &task->process);
		else
			add(selection, selection->targets->threads, &task->thread);
		return 0;
	}
	if (!kill((pid_t)pid, 0) || errno == EPERM)
		return fail(-EPERM,
			    "this kernel hides task %" PRIu64
			    " from BPF programs. Choose another target",
			    pid);
	return fail(-ESRCH, "there is no %s %" PRIu64 ". Look its id up with ps -eL",
		    whole_process ? "process" : "thread", pid);
}

/* Excludes lockstat itself, and the command that it has forked but not yet executed. */
static bool is_other_process(const struct selection *selection, const struct task_record *task)
{
	const struct task_record *parent = snapshot_find(&selection->snapshot, task->parent);

	return task->thread.id == task->process.id && task->process.pid != getpid() &&
	       !(parent && parent->process.pid == getpid());
}

static int select_by_name(struct selection *selection, const char *name)
{
	struct suggestions best = { .wanted = name };
	size_t before = selection->selected->nr;

	vec_for_each(task, &selection->snapshot) {
		if (!is_other_process(selection, task))
			continue;
		if (comm_is(task->process.comm, name))
			add(selection, selection->targets->processes, &task->process);
		else
			suggest(&best, task->process.comm);
	}
	if (selection->selected->nr == before)
		return suggestions_fail(&best, "process", "");
	return 0;
}

static bool is_untraced_child(const struct selection *selection, const struct task_record *task)
{
	const __u64 *processes = selection->targets->processes;

	return has_id(processes, task->parent) && !has_id(processes, task->process.id) &&
	       is_other_process(selection, task);
}

/*
 * A child that is forked before its parent is selected shows only in a later snapshot. And ids wrap
 * around, so a child can come before its parent.
 */
static int select_descendants(struct selection *selection, struct hooks *hooks)
{
	size_t before;

	do {
		int err;

		free(selection->snapshot.items);
		err = snapshot_take(&selection->snapshot, hooks, SNAPSHOT_NAMES);
		if (err)
			return kernel_refused(err, "list the tasks");
		before = selection->selected->nr;
		vec_for_each(task, &selection->snapshot)
			if (is_untraced_child(selection, task))
				add(selection, selection->targets->processes, &task->process);
	} while (selection->selected->nr > before);
	return 0;
}

static void warn_of_children(const struct selection *selection)
{
	const struct task_record *first = NULL;
	size_t nr = 0;

	vec_for_each(task, &selection->snapshot) {
		if (!is_untraced_child(selection, task))
			continue;
		if (!first)
			first = task;
		nr++;
	}
	if (first)
		log_warning(
			"the target has %zu child process%s that -p leaves out, such as %d (%s). Add --children to trace all its descendants",
			nr, nr == 1 ? "" : "es", first->process.pid, first->process.comm);
}

void targets_declare(struct hooks *hooks)
{
	bool is_filtered = hooks->settings.filter_tasks;

	/* The map's single entry is large, so shrink it if tasks are not filtered. */
	hooks_add_table(hooks, "targets", 1, is_filtered ? sizeof(struct targets) : sizeof(__u64));
	if (is_filtered)
		hooks_add_program(hooks, "lockstat_fork", 0);
}

static int select_listed(struct selection *selection, const struct capture_config *config)
{
	int err = 0;

	for (size_t i = 0; !err && i < config->pids.nr; i++)
		err = select_by_id(selection, config->pids.items[i], true);
	for (size_t i = 0; !err && i < config->names.nr; i++)
		err = select_by_name(selection, config->names.items[i]);
	for (size_t i = 0; !err && i < config->tids.nr; i++)
		err = select_by_id(selection, config->tids.items[i], false);
	return err;
}

int select_tasks(struct hooks *hooks, const struct capture_config *config,
		 struct number_list *selected)
{
	struct selection selection = { .targets = hooks_table(hooks, "targets"),
				       .selected = selected };
	int err;

	if (!hooks->settings.filter_tasks)
		return 0;
	err = snapshot_take(&selection.snapshot, hooks, SNAPSHOT_NAMES);
	if (err)
		return kernel_refused(err, "list the tasks");

	err = select_listed(&selection, config);
	if (!err && config->with_children)
		err = select_descendants(&selection, hooks);
	else if (!err)
		warn_of_children(&selection);
	free(selection.snapshot.items);
	return err;
}
