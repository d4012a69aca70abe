// SPDX-License-Identifier: BSD-2-Clause
/*
 * Keeps the hooks supplied with verdicts, and reports what they cannot see: threads that were asleep
 * before tracing, and deadlocks. The waits themselves belong to the waits' source.
 */
#include "base/units.h"
#include "capture/sleepers.h"
#include "capture/sleeps/stuck.h"
#include "capture/source.h"
#include "locks/other_waits.h"

/* A wait has to be this old to be looked at, or listed as blocked. */
#define NOTEWORTHY (100 * NS_PER_MS)

struct early_sleeper {
	struct stuck_thread stuck;
	enum stuck_state state;
	bool has_ended;
	uint64_t last_seen, reported_until;
};

struct sleeps {
	struct capture_context *context;
	vec(struct early_sleeper) early; /* asleep since before tracing, and not known to idle */
	uint64_t examined_after;	 /* from the start */
};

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
	return sleeps;
}

static void sleeps_close(void *source)
{
	struct sleeps *sleeps = source;

	vec_free(&sleeps->early);
	free(sleeps);
}

static bool is_in_other_wait(const struct capture_context *context, const struct task_record *task)
{
	return (task->other.verdict.class == SLEEP_LOCK ||
		task->other.verdict.class == SLEEP_UNCLASSIFIED) &&
	       !sleeper_lock_function(context->kernel, symbols_table(context->naming.symbols),
				      task);
}

static void sleeps_start(void *source, const struct snapshot *snapshot)
{
	struct sleeps *sleeps = source;
	const struct capture_context *context = sleeps->context;

	vec_for_each(task, snapshot)
		if (task->selected && (task->in_futex || is_in_other_wait(context, task)) &&
		    !hooks_sleeper(context->hooks, task->thread.id))
			vec_push(&sleeps->early,
				 (struct early_sleeper){ { *task },
							 .reported_until = context->start });
}

static uint64_t sleeps_drain(void *source)
{
	struct naming *naming = &((struct sleeps *)source)->context->naming;

	user_locks_drain(&naming->user_locks, naming->profile);
	return UINT64_MAX;
}

/*
 * Looks at those in the kernel if there is a @snapshot, and else at those on a futex. Forgets those that
 * idle. One that has run keeps what the last look showed.
 */
static void examine_early_sleepers(struct sleeps *sleeps, uint64_t now,
				   const struct snapshot *snapshot)
{
	struct capture_context *context = sleeps->context;
	size_t kept = 0;

	vec_for_each(sleeper, &sleeps->early) {
		bool is_due = sleeper->stuck.task.in_futex == !snapshot;
		enum stuck_state state =
			is_due && !sleeper->has_ended ?
				stuck_examine(&context->naming, &sleeper->stuck, snapshot) :
				HAS_RUN;

		sleeper->has_ended |= is_due && state == HAS_RUN;
		if (state != HAS_RUN) {
			sleeper->state = state;
			sleeper->last_seen = now;
		}
		if (state == WAITS_FOR_LOCK && !snapshot)
			*map_at_number(&context->early_user_waits, sleeper->stuck.task.thread.id) =
				sleeps;
		if (!is_due || sleeper->state == WAITS_FOR_LOCK ||
		    sleeper->state == SLEEPS_UNCLASSIFIED)
			sleeps->early.items[kept++] = *sleeper;
	}
	sleeps->early.nr = kept;
}

static bool has_any_in_kernel(const struct sleeps *sleeps)
{
	vec_for_each(sleeper, &sleeps->early)
		if (!sleeper->stuck.task.in_futex && !sleeper->has_ended)
			return true;
	return false;
}

/* Their stacks can be read only while they sleep. Each look is costly, so they get rarer. */
static void sleeps_poll(void *source)
{
	struct sleeps *sleeps = source;
	uint64_t now = kernel_now(sleeps->context->kernel), start = sleeps->context->start;
	struct snapshot snapshot;

	if (now - start < 2 * sleeps->examined_after)
		return;
	sleeps->examined_after = now - start;
	examine_early_sleepers(sleeps, now, NULL);
	if (has_any_in_kernel(sleeps) &&
	    !snapshot_take(&snapshot, sleeps->context->hooks, SNAPSHOT_STACKS)) {
		examine_early_sleepers(sleeps, now, &snapshot);
		free(snapshot.items);
	}
}

static uint32_t sleeps_prepare(void *source, const struct interval_end *interval)
{
	examine_early_sleepers(source, interval->end, NULL);
	return has_any_in_kernel(source) ? NEEDS_ALL_TASKS : NEEDS_WAITERS;
}

static void report_early_sleepers(struct sleeps *sleeps, struct stuck_threads *waiting)
{
	struct profile *profile = sleeps->context->naming.profile;
	size_t kept = 0;

	vec_for_each(sleeper, &sleeps->early) {
		struct blocked blocked = sleeper->stuck.blocked;

		blocked.at_least = sleeper->last_seen - sleeps->context->start;
		blocked.ended = sleeper->has_ended;
		if (sleeper->state == SLEEPS_UNCLASSIFIED)
			unclassified_add(
				&profile->unclassified[sleeper->stuck.task.in_futex ? ON_FUTEX :
										      IN_KERNEL],
				&(struct unclassified){
					blocked.subject.stack,
					sleeper->reported_until == sleeps->context->start,
					sleeper->last_seen - sleeper->reported_until });
		else if (!blocked.ended || blocked.at_least >= NOTEWORTHY)
			vec_push(&profile->blocked, blocked);
		sleeper->reported_until = sleeper->last_seen;
		if (!blocked.ended && sleeper->state == WAITS_FOR_LOCK)
			vec_push(waiting, sleeper->stuck);
		if (!blocked.ended)
			sleeps->early.items[kept++] = *sleeper;
	}
	sleeps->early.nr = kept;
}

static bool has_long_wait(struct naming *naming, const struct task_record *task, uint64_t now)
{
	const struct task_state *state = task->in_futex || task->other.verdict.class ?
						 hooks_sleeper(naming->hooks, task->thread.id) :
						 NULL;
	const struct wait *wait = state ? &state->waiter.outer : NULL;

	return wait && wait->lock && wait->start + NOTEWORTHY <= now &&
	       ((row_verdict(naming, wait->row).traits & SLEEP_STORES_OWNER) ||
		task->other.owner.id);
}

static void sleeps_report(void *source, const struct interval_end *interval)
{
	struct sleeps *sleeps = source;
	struct naming *naming = &sleeps->context->naming;
	struct stuck_threads waiting = {};

	examine_early_sleepers(sleeps, interval->end, &interval->snapshot);
	report_early_sleepers(sleeps, &waiting);
	vec_for_each(task, &interval->snapshot) {
		struct stuck_thread stuck = { *task };

		if (has_long_wait(naming, task, interval->end) &&
		    stuck_examine(naming, &stuck, &interval->snapshot) == WAITS_FOR_LOCK)
			vec_push(&waiting, stuck);
	}
	stuck_find_deadlocks(naming, &waiting);
	vec_free(&waiting);
}

/* What they were last seen to do points into the old profile. */
static void sleeps_resume(void *source, bool is_new)
{
	struct sleeps *sleeps = source;

	vec_for_each(sleeper, &sleeps->early)
		sleeper->state = is_new ? HAS_RUN : sleeper->state;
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
