// SPDX-License-Identifier: BSD-2-Clause
/*
 * Keeps the hooks supplied with classes, and reports what they cannot see: threads that were asleep
 * before tracing, and deadlocks. The waits themselves belong to the waits' source.
 */
#include <sys/param.h>
#include <unistd.h>

#include "base/units.h"
#include "capture/sleepers.h"
#include "capture/sleeps/stuck.h"
#include "capture/source.h"
#include "locks/other_waits.h"

/* A wait has to be this old to be looked at for a deadlock. */
#define NOTEWORTHY (100 * NS_PER_MS)

/* A thread that a signal or a timeout has woken is back asleep after so long. */
#define RETRY_PAUSE_US	      2000
#define MAX_DEADLOCK_SEARCHES 3

struct early_sleeper {
	struct stuck_thread stuck;
	enum stuck_state state; /* HAS_RUN until it has been examined */
	bool is_unreadable;	/* it sleeps on, but has no stack to be classified by */
	bool has_ended;
	uint64_t last_seen, reported_until;
};

struct early_sleepers {
	struct early_sleeper *items;
	size_t nr, room;
};

struct sleeps {
	struct capture_context *context;
	struct early_sleepers early;	    /* asleep since before tracing, and not known to idle */
	struct deadlocks earlier_deadlocks; /* as of the last poll */
	uint64_t polled_after;		    /* from the start */
};

/*
 * A stack can be read only while its thread sleeps, and the first of each program waits for its symbols.
 * So this is done before tracing starts, and then again only for the threads that have run since.
 */
static void examine_futex_sleepers(struct sleeps *sleeps)
{
	struct snapshot snapshot;

	snapshot_take(&snapshot, sleeps->context->hooks, SNAPSHOT_NAMES);
	vec_for_each(task, &snapshot) {
		struct early_sleeper sleeper = { { *task } };

		if (!task->selected || !task->in_futex)
			continue;
		sleeper.state = stuck_examine(&sleeps->context->naming, &sleeper.stuck, NULL);
		vec_push(&sleeps->early, sleeper);
	}
	free(snapshot.items);
}

static void *sleeps_open(struct capture_context *context)
{
	struct sleeps *sleeps;

	if (!traces_sleeps(&context->hooks->settings))
		return NULL;
	if (context->hooks->settings.other_waits)
		other_waits_list(context->hooks->control->sleeping,
				 symbols_table(context->naming.symbols), context->config->types,
				 context->hooks->settings.other.targets);
	sleeps = xcalloc(1, sizeof(*sleeps));
	sleeps->context = context;
	if (context->hooks->settings.user_locks)
		examine_futex_sleepers(sleeps);
	return sleeps;
}

static void sleeps_close(void *source)
{
	struct sleeps *sleeps = source;

	vec_free(&sleeps->early);
	vec_free(&sleeps->earlier_deadlocks);
	free(sleeps);
}

static bool is_in_other_wait(const struct capture_context *context, const struct task_record *task)
{
	return (task->other.info.class == SLEEP_LOCK ||
		task->other.info.class == SLEEP_UNCLASSIFIED) &&
	       !sleeper_lock_function(context->kernel, symbols_table(context->naming.symbols),
				      task);
}

static int compare_ids(const void *a, const void *b)
{
	return order_of(((const struct early_sleeper *)a)->stuck.task.thread.id,
			((const struct early_sleeper *)b)->stuck.task.thread.id);
}

/* @before has the threads that were examined before tracing started. */
static struct early_sleeper examine_at_start(struct capture_context *context,
					     const struct early_sleepers *before,
					     const struct task_record *task,
					     const struct snapshot *snapshot)
{
	struct early_sleeper sleeper = { { *task } };
	const struct early_sleeper *known =
		before->nr ?
			bsearch(&sleeper, before->items, before->nr, sizeof(sleeper), compare_ids) :
			NULL;

	if (known && known->state != HAS_RUN && known->state != SLEEPS_UNREAD &&
	    known->stuck.task.switches == task->switches)
		sleeper = *known;
	else
		sleeper.state = stuck_examine(&context->naming, &sleeper.stuck, snapshot);
	sleeper.is_unreadable =
		sleeper.state == HAS_RUN && !hooks_first_run(context->hooks, task->thread.id);
	if (sleeper.is_unreadable || sleeper.state == SLEEPS_UNREAD)
		sleeper.state = SLEEPS_UNCLASSIFIED;
	sleeper.last_seen = sleeper.reported_until = context->start;
	return sleeper;
}

static void describe_holders(struct sleeps *sleeps, const struct snapshot *snapshot)
{
	struct map reasons = {};

	vec_for_each(sleeper, &sleeps->early) {
		struct stuck_thread *stuck = &sleeper->stuck;
		const struct reason **known =
			(const struct reason **)map_at_number(&reasons, stuck->owner);

		if (sleeper->has_ended)
			continue;
		stuck->blocked.reason =
			*known ? **known :
				 stuck_owner_reason(&sleeps->context->naming, stuck, snapshot);
		*known = &stuck->blocked.reason;
	}
	map_free(&reasons);
}

static void sleeps_start(void *source, const struct snapshot *snapshot)
{
	struct sleeps *sleeps = source;
	struct capture_context *context = sleeps->context;
	struct early_sleepers before = sleeps->early;

	sleeps->early = (struct early_sleepers){};
	vec_for_each(task, snapshot) {
		struct early_sleeper sleeper;

		if (!task->selected || !(task->in_futex || is_in_other_wait(context, task)) ||
		    hooks_sleeper(context->hooks, task->thread.id))
			continue;
		sleeper = examine_at_start(context, &before, task, snapshot);
		if (sleeper.state != WAITS_FOR_LOCK && sleeper.state != SLEEPS_UNCLASSIFIED)
			continue;
		vec_push(&sleeps->early, sleeper);
		if (task->in_futex)
			*map_at_number(&context->early_futex_sleeps, task->thread.id) =
				(void *)(uintptr_t)(sleeper.state == WAITS_FOR_LOCK ?
							    SLEEP_LOCK :
							    SLEEP_UNCLASSIFIED);
	}
	vec_free(&before);
	describe_holders(sleeps, snapshot);
}

static uint64_t sleeps_drain(void *source, uint64_t now)
{
	struct naming *naming = &((struct sleeps *)source)->context->naming;

	user_locks_drain(&naming->user_locks, naming->profile);
	return UINT64_MAX;
}

/* A futex sleep is examined without a snapshot, but its lock's holder is not. */
static uint32_t sleeps_prepare(void *source, const struct interval_end *interval)
{
	const struct sleeps *sleeps = source;

	vec_for_each(sleeper, &sleeps->early)
		if (!sleeper->stuck.task.in_futex || sleeper->state != SLEEPS_UNCLASSIFIED ||
		    sleeper->is_unreadable)
			return NEEDS_ALL_TASKS;
	return sleeps->earlier_deadlocks.nr ? NEEDS_ALL_TASKS : NEEDS_WAITERS;
}

static enum stuck_state state_by_switches(const struct task_record *before,
					  const struct snapshot *now)
{
	const struct task_record *task = snapshot_find(now, before->thread.id);

	return now->is_valid && (!task || task->switches != before->switches) ? HAS_RUN :
										SLEEPS_UNCLASSIFIED;
}

/* One that has run keeps what the last look showed. The lock of one that has not may have another holder. */
static void update_early_sleeper(struct capture_context *context, struct early_sleeper *sleeper,
				 const struct interval_end *interval)
{
	enum stuck_state state =
		sleeper->is_unreadable ?
			state_by_switches(&sleeper->stuck.task, &interval->snapshot) :
			stuck_examine(&context->naming, &sleeper->stuck, &interval->snapshot);
	uint64_t first_run = hooks_first_run(context->hooks, sleeper->stuck.task.thread.id);

	sleeper->has_ended = first_run || state == HAS_RUN;
	if (state != HAS_RUN && state != SLEEPS_UNREAD)
		sleeper->state = state;
	if (first_run)
		sleeper->last_seen = MAX(sleeper->last_seen, MIN(first_run, interval->end));
	else if (!sleeper->has_ended)
		sleeper->last_seen = interval->end;
}

static void report_early_sleepers(struct sleeps *sleeps)
{
	struct profile *profile = sleeps->context->naming.profile;
	size_t kept = 0;

	vec_for_each(sleeper, &sleeps->early) {
		struct blocked blocked = sleeper->stuck.blocked;

		blocked.at_least = sleeper->last_seen - sleeps->context->start;
		blocked.ended = sleeper->has_ended;
		blocked.reason.time = blocked.at_least;
		if (sleeper->state == SLEEPS_UNCLASSIFIED)
			unclassified_add(
				&profile->unclassified[sleeper->stuck.task.in_futex ? ON_FUTEX :
										      IN_KERNEL],
				&(struct unclassified){
					blocked.subject.stack,
					sleeper->reported_until == sleeps->context->start,
					sleeper->last_seen - sleeper->reported_until });
		else if (sleeper->state == WAITS_FOR_LOCK)
			vec_push(&profile->blocked, blocked);
		sleeper->reported_until = sleeper->last_seen;
		if (!blocked.ended)
			sleeps->early.items[kept++] = *sleeper;
	}
	sleeps->early.nr = kept;
}

static bool has_long_wait(struct naming *naming, const struct task_record *task, uint64_t now)
{
	const struct task_state *state = hooks_sleeper(naming->hooks, task->thread.id);
	const struct wait *wait = state ? &state->waiter.outer : NULL;

	return wait && wait->lock && wait->start + NOTEWORTHY <= now &&
	       ((row_sleep_info(naming, wait->row).traits & SLEEP_STORES_OWNER) ||
		wait->kind == WAIT_FILE_LOCK);
}

/* Returns false if a long wait was interrupted just then, so that a cycle may have been missed. */
static bool find_deadlocks(struct sleeps *sleeps, const struct snapshot *snapshot, uint64_t now)
{
	struct naming *naming = &sleeps->context->naming;
	struct stuck_threads waiting = {};
	bool is_settled = true;

	vec_for_each(sleeper, &sleeps->early)
		if (sleeper->state == WAITS_FOR_LOCK &&
		    !hooks_first_run(naming->hooks, sleeper->stuck.task.thread.id))
			vec_push(&waiting, sleeper->stuck);
	vec_for_each(task, snapshot) {
		struct stuck_thread stuck = { *task };

		if (!has_long_wait(naming, task, now))
			continue;
		if (stuck_examine(naming, &stuck, snapshot) == WAITS_FOR_LOCK)
			vec_push(&waiting, stuck);
		else
			is_settled = false;
	}
	is_settled &= stuck_find_deadlocks(naming, &waiting);
	vec_free(&waiting);
	return is_settled || naming->profile->deadlocks.nr;
}

static bool has_exited_thread(const struct deadlocks *deadlocks, const struct deadlock_step *first,
			      const struct snapshot *snapshot)
{
	const struct deadlock_step *step = first;

	do {
		const struct task_record *task = snapshot_find(snapshot, step->subject.thread->id);

		if (!task || task->has_exited)
			return snapshot->is_valid;
		step = deadlock_next(deadlocks, step);
	} while (step != first);
	return false;
}

/* A cycle that one of its threads has left by exiting lasted as long as that thread did. */
static void add_deadlocks_of_exited(struct sleeps *sleeps, const struct snapshot *snapshot)
{
	bool has_exited = false;

	vec_for_each(step, &sleeps->earlier_deadlocks) {
		if (step->is_first)
			has_exited = has_exited_thread(&sleeps->earlier_deadlocks, step, snapshot);
		if (has_exited)
			vec_push(&sleeps->context->naming.profile->deadlocks, *step);
	}
}

/*
 * A deadlock is gone once its process has exited, as a traced command has by the end. So a trace without
 * intervals looks for them meanwhile. Each look is costly, so they get rarer.
 */
static void sleeps_poll(void *source)
{
	struct sleeps *sleeps = source;
	struct capture_context *context = sleeps->context;
	struct deadlocks *found = &context->naming.profile->deadlocks;
	uint64_t now = kernel_now(context->kernel);
	struct snapshot snapshot;

	if (context->config->has_intervals || now - context->start < sleeps->polled_after * 3 / 2)
		return;
	sleeps->polled_after = now - context->start;
	snapshot_take(&snapshot, context->hooks,
		      sleeps->early.nr || sleeps->earlier_deadlocks.nr ? SNAPSHOT_STACKS :
									 SNAPSHOT_WAITERS);
	if (find_deadlocks(sleeps, &snapshot, now) && snapshot.is_valid) {
		add_deadlocks_of_exited(sleeps, &snapshot);
		vec_free(&sleeps->earlier_deadlocks);
		sleeps->earlier_deadlocks = *found;
		*found = (struct deadlocks){};
	}
	free(snapshot.items);
}

static void sleeps_report(void *source, const struct interval_end *interval)
{
	struct sleeps *sleeps = source;
	struct snapshot again;
	bool is_settled;

	vec_for_each(sleeper, &sleeps->early)
		update_early_sleeper(sleeps->context, sleeper, interval);
	describe_holders(sleeps, &interval->snapshot);
	report_early_sleepers(sleeps);
	is_settled = find_deadlocks(sleeps, &interval->snapshot, interval->end);
	for (int i = 1; i < MAX_DEADLOCK_SEARCHES && !is_settled; i++) {
		usleep(RETRY_PAUSE_US);
		snapshot_take(&again, sleeps->context->hooks, SNAPSHOT_WAITERS);
		is_settled = find_deadlocks(sleeps, &again, interval->end);
		free(again.items);
	}
	add_deadlocks_of_exited(sleeps, &interval->snapshot);
}

/* What they were last seen to do points into the old profile. */
static void sleeps_resume(void *source, bool is_new)
{
	struct sleeps *sleeps = source;

	vec_for_each(sleeper, &sleeps->early) {
		if (!is_new)
			break;
		sleeper->stuck.blocked = (struct blocked){};
		sleeper->state = HAS_RUN;
	}
}

const struct source_ops sleeps_source = {
	.open = sleeps_open,
	.start = sleeps_start,
	.drain = sleeps_drain,
	.poll = sleeps_poll,
	.prepare = sleeps_prepare,
	.report = sleeps_report,
	.resume = sleeps_resume,
	.close = sleeps_close,
};
