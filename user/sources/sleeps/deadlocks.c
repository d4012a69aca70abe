// SPDX-License-Identifier: BSD-2-Clause
/* The source that looks for cycles among the threads that wait for user locks and file locks. */
#include <unistd.h>

#include "base/units.h"
#include "locks/sleep_rules.h"
#include "naming/open_sleeps.h"
#include "sources/sleeps/early.h"
#include "sources/source.h"
#include "sources/waits/polled.h"

/* Younger waits are not examined. */
#define NOTEWORTHY (100 * NS_PER_MS)

#define MAX_SEARCHES 3

struct deadlock_finder {
	struct capture_context *context;
	struct rows earlier;   /* the deadlocks as of the last poll */
	uint64_t polled_after; /* ns from the start to the last poll */
};

static void *deadlocks_open(struct capture_context *context)
{
	struct deadlock_finder *finder;

	if (!traces_sleeps(&context->hooks->settings))
		return NULL;
	finder = xcalloc(1, sizeof(*finder));
	finder->context = context;
	return finder;
}

static void deadlocks_close(void *source)
{
	struct deadlock_finder *finder = source;

	rows_free(&finder->earlier);
	free(finder);
}

/*
 * A wait can be older than it seems: one from before the trace begins when a timeout or a signal
 * first interrupts it, and a timed one for a monitor is split if a try takes long.
 */
static bool may_be_old(struct capture_context *context, const struct task_state *state,
		       uint64_t now)
{
	const struct wait *wait = &state->waiter.outer;

	if (wait->start + NOTEWORTHY <= now ||
	    early_sleep_of(context->early_sleeps, wait->tid, false).part != BUDGET_IDLE)
		return true;
	if (!wait_kind_is_user(wait->kind) || !state->sleep->may_fail)
		return false;
	return sleep_rule_at(open_wait_info(&context->naming, wait, state->sleep).rule)->flags &
	       ON_MONITOR;
}

/* A deferred sleep has the class of the last one at its call, and Python locks and idles in one call. */
static bool deferred_may_have_owner(struct naming *naming, const struct task_state *state)
{
	const struct sleep *sleep = state->sleep;
	const struct sleep_info info = open_wait_info(naming, &state->waiter.outer, sleep);
	const struct sleep_rule *rule = sleep_rule_at(info.rule);

	return sleep->owner_id || (info.class == SLEEP_LOCK && info.kind == WAIT_USER_LOCK) ||
	       rule->may_be_partial || (rule->objects && !sleep->word.object);
}

/* The task's open wait, if that may be old enough and is for a lock that names its owner. */
static const struct wait *long_wait_of(struct capture_context *context,
				       const struct task_record *task, uint64_t now)
{
	struct naming *naming = &context->naming;
	const struct task_state *state = hooks_sleeper(naming->hooks, task->thread.id);
	const struct wait *wait = state ? &state->waiter.outer : NULL;

	if (!wait || !wait->lock || !may_be_old(context, state, now))
		return NULL;
	if (wait->kind == WAIT_FILE_LOCK || open_wait_hides_owner(naming, wait, state->sleep) ||
	    (wait_is_deferred(wait) ? deferred_may_have_owner(naming, state) :
				      open_wait_lacks_stack(naming, wait)) ||
	    (open_wait_info(naming, wait, state->sleep).traits & SLEEP_STORES_OWNER))
		return wait;
	return NULL;
}

struct search {
	struct capture_context *context;
	uint64_t now;
	struct stuck_threads early; /* asleep from before the trace until now */
	struct stuck_threads waiting;
	struct stuck_threads awake; /* when they were last examined */
	struct rows found;
};

static struct search begin_search(struct capture_context *context, uint64_t now)
{
	struct search search = { .context = context, .now = now };

	early_sleeps_list_stuck(context->early_sleeps, now, &search.early);
	return search;
}

static void search_free(struct search *search)
{
	vec_free(&search->early);
	vec_free(&search->waiting);
	vec_free(&search->awake);
	rows_free(&search->found);
}

static void examine(struct search *search, const struct task_record *task, enum wait_group group,
		    uint64_t object, const struct snapshot *snapshot)
{
	struct stuck_thread stuck = { .task = *task, .group = group };
	enum stuck_state state = stuck_examine(&search->context->naming, &stuck, snapshot);

	if (state == WAITS_FOR_LOCK ||
	    (state == HAS_RUN && stuck_catch_up(&search->context->naming, &stuck, object)))
		vec_push(&search->waiting, stuck);
	else if (state == HAS_RUN || state == SLEEPS_UNREAD)
		vec_push(&search->awake, stuck);
}

/* Returns false if a long wait was interrupted just then, so that a cycle may have been missed. */
static bool find_cycles(struct search *search, const struct snapshot *snapshot)
{
	struct capture_context *context = search->context;
	bool are_confirmed;

	search->waiting.nr = search->awake.nr = 0;
	vec_for_each(early, &search->early) {
		const struct task_record *task = snapshot_find(snapshot, early->task.thread.id);

		if (task && (!task->asleep || task->switches != early->task.switches))
			examine(search, task, early->group, early->object, snapshot);
		else
			vec_push(&search->waiting, *early);
	}
	if (context->polled_waits)
		polled_waits_list_stuck(context->polled_waits, NOTEWORTHY, &search->waiting);
	vec_for_each(task, snapshot) {
		const struct wait *wait = long_wait_of(context, task, search->now);

		if (wait)
			examine(search, task, wait_kind_group(wait->kind),
				wait_kind_is_user(wait->kind) ? hooks_sleep_of(wait)->word.object :
								0,
				snapshot);
	}
	are_confirmed = stuck_find_deadlocks(&context->naming, &search->waiting, &search->found);
	return search->found.nr || (are_confirmed && !search->awake.nr);
}

static bool has_exited(const struct task *thread, const struct snapshot *snapshot)
{
	const struct task_record *task = snapshot_find(snapshot, thread->id);

	return snapshot->is_valid && (!task || task->has_exited);
}

/* Keeps each @earlier cycle in which a thread has since exited: it was deadlocked until then. */
static void add_those_of_exited(const struct rows *earlier, const struct snapshot *snapshot,
				struct rows *found)
{
	for_each_cycle(first, earlier) {
		const struct row *end = cycle_end(earlier, first);
		bool has_ended = false;

		for (const struct row *step = first; step < end; step++)
			has_ended |= has_exited(step->subject.thread, snapshot);
		for (const struct row *step = first; has_ended && step < end; step++)
			rows_add_copy(found, step);
	}
}

/*
 * A deadlock disappears when its process exits, and a traced command has exited by the end of the
 * trace. So without intervals, search while tracing too. Searches are costly, so back off.
 */
static void deadlocks_poll(void *source)
{
	struct deadlock_finder *finder = source;
	struct capture_context *context = finder->context;
	uint64_t now = kernel_now(context->kernel);
	struct snapshot snapshot;
	struct search search;

	if (context->config->has_intervals || now - context->start < finder->polled_after * 3 / 2)
		return;
	finder->polled_after = now - context->start;
	search = begin_search(context, now);
	snapshot_take(&snapshot, context->hooks,
		      search.early.nr || finder->earlier.nr ? SNAPSHOT_STACKS : SNAPSHOT_WAITERS);
	if (find_cycles(&search, &snapshot) && snapshot.is_valid) {
		add_those_of_exited(&finder->earlier, &snapshot, &search.found);
		rows_free(&finder->earlier);
		finder->earlier = search.found;
		search.found = (struct rows){};
	}
	search_free(&search);
	free(snapshot.items);
}

static uint32_t deadlocks_prepare(void *source, const struct interval_end *interval)
{
	const struct deadlock_finder *finder = source;

	return finder->earlier.nr ? NEEDS_ALL_TASKS : NEEDS_WAITERS;
}

static void deadlocks_report(void *source, const struct interval_end *interval)
{
	struct deadlock_finder *finder = source;
	struct capture_context *context = finder->context;
	struct search search = begin_search(context, interval->end);
	bool is_settled = find_cycles(&search, &interval->snapshot);
	int pauses_left = interval->is_last ? MAX_RETRY_PAUSES : 0;

	for (int i = 1; i < MAX_SEARCHES && !is_settled; i++) {
		struct snapshot again;

		usleep(RETRY_PAUSE_US);
		vec_for_each(stuck, &search.awake)
			stuck_await_sleep(context->hooks, &stuck->task, &pauses_left);
		snapshot_take(&again, context->hooks,
			      search.early.nr ? SNAPSHOT_STACKS : SNAPSHOT_WAITERS);
		is_settled = find_cycles(&search, &again);
		free(again.items);
	}
	add_those_of_exited(&finder->earlier, &interval->snapshot, &search.found);
	vec_for_each(step, &search.found)
		rows_add_copy(&context->naming.profile->rows, step);
	search_free(&search);
}

const struct source_ops deadlocks_source = {
	.open = deadlocks_open,
	.poll = deadlocks_poll,
	.prepare = deadlocks_prepare,
	.report = deadlocks_report,
	.close = deadlocks_close,
};
