// SPDX-License-Identifier: BSD-2-Clause
/*
 * Keeps the hooks supplied with verdicts, and reports what they cannot see: threads that were asleep
 * on a user lock before tracing, and deadlocks. The waits themselves belong to the waits' source.
 */
#include "base/units.h"
#include "capture/futexes/stuck.h"
#include "capture/source.h"

/* A wait has to be this old to be looked at, or listed as blocked. */
#define NOTEWORTHY (100 * NS_PER_MS)

struct early_sleeper {
	struct stuck_thread stuck;
	enum stuck_state state;
	bool has_ended;
	uint64_t last_seen, reported_until;
};

struct futexes {
	struct capture_context *context;
	vec(struct early_sleeper) early; /* asleep since before tracing, and not known to idle */
	uint64_t examined_after;	 /* from the start */
};

static void *futexes_open(struct capture_context *context)
{
	struct futexes *futexes;

	if (!context->hooks->settings.user_locks)
		return NULL;
	futexes = xcalloc(1, sizeof(*futexes));
	futexes->context = context;
	return futexes;
}

static void futexes_close(void *source)
{
	struct futexes *futexes = source;

	vec_free(&futexes->early);
	free(futexes);
}

static void futexes_start(void *source, const struct snapshot *snapshot)
{
	struct futexes *futexes = source;
	const struct capture_context *context = futexes->context;

	vec_for_each(task, snapshot)
		if (task->in_futex && task->selected &&
		    !hooks_sleeper(context->hooks, task->thread.id))
			vec_push(&futexes->early,
				 (struct early_sleeper){ { *task },
							 .reported_until = context->start });
}

static uint64_t futexes_drain(void *source)
{
	struct naming *naming = &((struct futexes *)source)->context->naming;

	user_locks_drain(&naming->user_locks, naming->profile);
	return UINT64_MAX;
}

/* Forgets those that idle. One that has run keeps what the last look showed. */
static void examine_early_sleepers(struct futexes *futexes, uint64_t now)
{
	size_t kept = 0;

	vec_for_each(sleeper, &futexes->early) {
		enum stuck_state state =
			sleeper->has_ended ?
				HAS_RUN :
				stuck_examine(&futexes->context->naming, &sleeper->stuck);

		sleeper->has_ended = state == HAS_RUN;
		if (!sleeper->has_ended) {
			sleeper->state = state;
			sleeper->last_seen = now;
		}
		if (sleeper->state == WAITS_FOR_LOCK || sleeper->state == SLEEPS_UNCLASSIFIED)
			futexes->early.items[kept++] = *sleeper;
	}
	futexes->early.nr = kept;
}

/* Their stacks can be read only while they sleep. Each look is costly, so they get rarer. */
static void futexes_poll(void *source)
{
	struct futexes *futexes = source;
	uint64_t now = kernel_now(futexes->context->kernel), start = futexes->context->start;

	if (now - start >= 2 * futexes->examined_after) {
		examine_early_sleepers(futexes, now);
		futexes->examined_after = now - start;
	}
}

static uint32_t futexes_prepare(void *source, const struct interval_end *interval)
{
	return NEEDS_WAITERS;
}

static void report_early_sleepers(struct futexes *futexes, struct stuck_threads *waiting)
{
	struct profile *profile = futexes->context->naming.profile;
	size_t kept = 0;

	vec_for_each(sleeper, &futexes->early) {
		struct blocked blocked = sleeper->stuck.blocked;

		blocked.at_least = sleeper->last_seen - futexes->context->start;
		blocked.ended = sleeper->has_ended;
		if (sleeper->state == SLEEPS_UNCLASSIFIED)
			unclassified_add(&profile->unclassified,
					 &(struct unclassified){
						 blocked.subject.stack,
						 sleeper->reported_until == futexes->context->start,
						 sleeper->last_seen - sleeper->reported_until });
		else if (!blocked.ended || blocked.at_least >= NOTEWORTHY)
			vec_push(&profile->blocked, blocked);
		sleeper->reported_until = sleeper->last_seen;
		if (!blocked.ended && sleeper->state == WAITS_FOR_LOCK)
			vec_push(waiting, sleeper->stuck);
		if (!blocked.ended)
			futexes->early.items[kept++] = *sleeper;
	}
	futexes->early.nr = kept;
}

static bool has_long_wait(struct naming *naming, const struct task_record *task, uint64_t now)
{
	const struct task_state *state =
		task->in_futex ? hooks_sleeper(naming->hooks, task->thread.id) : NULL;
	const struct wait *wait = state ? &state->waiter.outer : NULL;

	return wait && wait->lock && wait->start + NOTEWORTHY <= now &&
	       (row_verdict(naming, wait->row).traits & SLEEP_STORES_OWNER);
}

static void futexes_report(void *source, const struct interval_end *interval)
{
	struct futexes *futexes = source;
	struct naming *naming = &futexes->context->naming;
	struct stuck_threads waiting = {};

	examine_early_sleepers(futexes, interval->end);
	report_early_sleepers(futexes, &waiting);
	vec_for_each(task, &interval->snapshot) {
		struct stuck_thread stuck = { *task };

		if (has_long_wait(naming, task, interval->end) &&
		    stuck_examine(naming, &stuck) == WAITS_FOR_LOCK)
			vec_push(&waiting, stuck);
	}
	stuck_find_deadlocks(naming, &waiting);
	vec_free(&waiting);
}

/* What they were last seen to do points into the old profile. */
static void futexes_resume(void *source, bool is_new)
{
	struct futexes *futexes = source;

	vec_for_each(sleeper, &futexes->early)
		sleeper->state = is_new ? HAS_RUN : sleeper->state;
}

const struct source_ops futex_source = {
	.open = futexes_open,
	.start = futexes_start,
	.drain = futexes_drain,
	.poll = futexes_poll,
	.prepare = futexes_prepare,
	.report = futexes_report,
	.resume = futexes_resume,
	.close = futexes_close,
};
