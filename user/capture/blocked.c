// SPDX-License-Identifier: BSD-2-Clause
/*
 * The source that reports tasks already asleep on a lock when tracing began. lockstat saw no begin
 * event for them, and on a hung machine they are the only evidence.
 */
#include <sys/param.h>

#include "capture/sleepers.h"
#include "capture/source.h"

struct sleeper {
	struct task_record task;
	const char *function;
};

struct sleepers {
	struct capture_context *context;
	vec(struct sleeper) all;
};

static bool may_be_wanted(const struct settings *settings, const struct task_record *task)
{
	uint64_t sleeping = lock_types_in(GROUP_KERNEL) & ~wait_kinds_with(WAIT_SPINS);

	return task->selected && (settings->kinds.wanted & sleeping) &&
	       (!settings->filter_cpus ||
		settings->cpus[task->cpu % MAX_CPUS / 64] >> task->cpu % 64 & 1);
}

static void *blocked_open(struct capture_context *context)
{
	struct sleepers *sleepers = xcalloc(1, sizeof(*sleepers));

	sleepers->context = context;
	return sleepers;
}

static void blocked_close(void *source)
{
	struct sleepers *sleepers = source;

	vec_free(&sleepers->all);
	free(sleepers);
}

static const struct symbol *lock_function(struct capture_context *context,
					  const struct task_record *task)
{
	return sleeper_lock_function(context->kernel, symbols_table(context->naming.symbols), task);
}

static void blocked_start(void *source, const struct snapshot *snapshot)
{
	struct sleepers *sleepers = source;
	const struct hooks *hooks = sleepers->context->hooks;

	vec_for_each(task, snapshot) {
		const struct symbol *function = may_be_wanted(&hooks->settings, task) ?
							lock_function(sleepers->context, task) :
							NULL;

		/* If the hooks have seen the task, its wait began after tracing started. */
		if (function && !hooks_task(hooks, task->thread.id))
			vec_push(&sleepers->all, (struct sleeper){ *task, function->name });
	}
}

static uint32_t blocked_prepare(void *source, const struct interval_end *interval)
{
	return ((struct sleepers *)source)->all.nr ? NEEDS_ALL_TASKS : 0;
}

static bool is_still_blocked(struct capture_context *context, const struct sleeper *sleeper,
			     const struct snapshot *snapshot)
{
	const struct task_record *task = snapshot_find(snapshot, sleeper->task.thread.id);

	if (!task || !lock_function(context, task))
		return false;
	/* It may have woken and slept again. With -L the hooks could have missed that end event. */
	return task->switches == sleeper->task.switches || !context->hooks->settings.nr_locks;
}

/* Reports the tasks, and forgets those that are no longer blocked. */
static void blocked_report(void *source, const struct interval_end *interval)
{
	struct sleepers *sleepers = source;
	struct capture_context *context = sleepers->context;
	size_t kept = 0;

	vec_for_each(sleeper, &sleepers->all) {
		const struct task_state *state =
			hooks_task(context->hooks, sleeper->task.thread.id);
		struct blocked blocked;

		/* The snapshot failed. Keep the task, since the next one may succeed. */
		if (!state && !interval->snapshot.is_valid) {
			sleepers->all.items[kept++] = *sleeper;
			continue;
		}
		if (!state && !is_still_blocked(context, sleeper, &interval->snapshot))
			continue;
		blocked = name_blocked(&context->naming, &sleeper->task, sleeper->function);
		blocked.ended = state;
		blocked.at_least =
			(state ? MAX(state->first_seen, context->start) : interval->end) -
			context->start;
		vec_push(&context->naming.profile->blocked, blocked);
		if (!state)
			sleepers->all.items[kept++] = *sleeper;
	}
	sleepers->all.nr = kept;
}

const struct source_ops blocked_source = {
	.open = blocked_open,
	.start = blocked_start,
	.prepare = blocked_prepare,
	.report = blocked_report,
	.close = blocked_close,
};
