// SPDX-License-Identifier: BSD-2-Clause
#include "sources/sleeps/early.h"

#include <sys/param.h>

#include "bpf/abi/turns.h"
#include "sources/source.h"

struct sleeper {
	struct stuck_thread stuck;
	enum stuck_state state; /* as last seen; HAS_RUN if its subject is not valid */
	enum budget_value part;
	struct reason reason; /* what its lock's holder was last seen to do */
	bool is_unreadable;   /* still asleep, but has no stack to classify it by */
	bool has_ended;
	uint32_t place; /* see bpf/abi/turns.h; 0 if it is on no condition */
	uint64_t since; /* the start of the trace, or when its place was taken for a lock */
	uint64_t last_seen, reported_until;
};

/* Sorted by thread id. */
struct sleepers {
	struct sleeper *items;
	size_t nr, room;
};

struct early_sleeps {
	struct capture_context *context;
	struct first_run *first_runs; /* NULL if sleeps are not traced */
	struct sleepers all;	      /* except those known to be idle for good */
	struct map stacks;	      /* by place, since that outlasts its sleepers */
	uint32_t nr_places;
};

static int compare_with_id(const void *id, const void *sleeper)
{
	return order_of(*(const uint32_t *)id,
			((const struct sleeper *)sleeper)->stuck.task.thread.id);
}

static const struct sleeper *find_sleeper(const struct sleepers *sleepers, uint32_t tid)
{
	if (!sleepers->nr)
		return NULL;
	return bsearch(&tid, sleepers->items, sleepers->nr, sizeof(struct sleeper),
		       compare_with_id);
}

static struct first_run *find_first_run(const struct early_sleeps *sleeps, uint32_t tid)
{
	uint32_t size = sleeps->context->hooks->settings.nr_task_slots;

	for (uint32_t i = 0; sleeps->first_runs && i < FIRST_RUN_PROBES; i++) {
		struct first_run *entry = &sleeps->first_runs[first_run_index(tid, i, size)];

		if (entry->tid == tid)
			return entry;
	}
	return NULL;
}

/* When a thread first ran after the first snapshot. 0 if it has not, or if that is unknown. */
static uint64_t first_run_of(const struct early_sleeps *sleeps, uint32_t tid)
{
	const struct first_run *entry = find_first_run(sleeps, tid);

	return event_log_number(sleeps->context->hooks->log, RECORD_FIRST_RUN, tid,
				entry ? __atomic_load_n(&entry->time, __ATOMIC_RELAXED) : 0);
}

/* When the hooks saw its wait end, or 0. A wait for a kernel lock lasts until its end event. */
static uint64_t end_of(const struct early_sleeps *sleeps, const struct stuck_thread *stuck)
{
	const struct task_state *state;

	if (stuck->group != GROUP_KERNEL)
		return first_run_of(sleeps, stuck->task.thread.id);
	state = hooks_task(sleeps->context->hooks, stuck->task.thread.id);
	return state ? state->first_seen : 0;
}

static enum budget_value part_of(const struct sleeper *sleeper)
{
	switch (sleeper->state) {
	case WAITS_FOR_LOCK:
		return wait_group_part(sleeper->stuck.group);
	case SLEEPS_UNCLASSIFIED:
		return sleeper->stuck.group == GROUP_USER ? BUDGET_UNSEEN : BUDGET_UNCLASSIFIED;
	case WAITS_FOR_IO:
		return BUDGET_IO;
	default:
		return BUDGET_IDLE;
	}
}

struct early_sleep early_sleep_of(const struct early_sleeps *sleeps, uint32_t tid, bool has_exited)
{
	const struct sleeper *sleeper = find_sleeper(&sleeps->all, tid);
	struct early_sleep sleep = { .part = BUDGET_IDLE };

	if (!sleeper)
		return sleep;
	sleep.part = sleeper->part;
	sleep.start = sleeper->since;
	sleep.end = end_of(sleeps, &sleeper->stuck);
	if (!sleep.end && (sleeper->has_ended || has_exited))
		sleep.end = MAX(first_run_of(sleeps, tid), sleeper->last_seen);
	return sleep;
}

void early_sleeps_list_stuck(const struct early_sleeps *sleeps, uint64_t time,
			     struct stuck_threads *threads)
{
	vec_for_each(sleeper, &sleeps->all) {
		uint64_t end = end_of(sleeps, &sleeper->stuck);

		if (sleeper->state == WAITS_FOR_LOCK && sleeper->stuck.group != GROUP_KERNEL &&
		    !sleeper->place && !sleeper->has_ended && (!end || end > time))
			vec_push(threads, sleeper->stuck);
	}
}

/* Examines into @found a thread that is still asleep at @place. Returns false if there is none. */
static bool examine_place(struct early_sleeps *sleeps, uint32_t place, struct sleeper *found)
{
	vec_for_each(sleeper, &sleeps->all) {
		if (sleeper->place != place || end_of(sleeps, &sleeper->stuck))
			continue;
		*found = *sleeper;
		found->state = stuck_examine(&sleeps->context->naming, &found->stuck, NULL);
		if (found->state == IDLES || found->state == WAITS_FOR_LOCK)
			return true;
	}
	return false;
}

const struct stack *early_sleeps_stack_at(struct early_sleeps *sleeps, uint32_t place)
{
	void **stack = map_at_number(&sleeps->stacks, place);
	struct sleeper found;

	if (!*stack && examine_place(sleeps, place, &found))
		*stack = (void *)found.stuck.condition;
	return *stack;
}

/* An inferred lock goes by the stack alone, so one of thousands of threads is enough to examine. */
static void reclassify_place(struct early_sleeps *sleeps, uint32_t place, uint64_t now)
{
	struct sleeper found;

	if (!examine_place(sleeps, place, &found))
		return;
	vec_for_each(sleeper, &sleeps->all) {
		struct subject *subject = &sleeper->stuck.subject;

		if (sleeper->place != place || end_of(sleeps, &sleeper->stuck))
			continue;
		if (sleeper->state == IDLES)
			sleeper->since = sleeper->last_seen = now;
		sleeper->state = found.state;
		sleeper->part = part_of(sleeper);
		*subject = name_snapshot_task(&sleeps->context->naming, &sleeper->stuck.task);
		subject->stack = found.stuck.subject.stack;
		subject->type = found.stuck.subject.type;
		subject->lock = found.stuck.subject.lock;
		subject->function = found.stuck.subject.function;
	}
}

void early_sleeps_reclassify(struct early_sleeps *sleeps, const struct stack *stack, uint64_t now)
{
	for (uint32_t i = 0; i < sleeps->nr_places; i++)
		if (early_sleeps_stack_at(sleeps, EARLY_PLACE(i)) == stack)
			reclassify_place(sleeps, EARLY_PLACE(i), now);
}

/*
 * A stack can be read only while its thread sleeps, and the first stack of each program is slow,
 * since its symbols must be loaded. So read them before tracing starts, and later reread only those
 * of the threads that have run since.
 */
static void examine_futex_sleepers(struct early_sleeps *sleeps)
{
	struct naming *naming = &sleeps->context->naming;
	struct snapshot snapshot;

	snapshot_take(&snapshot, sleeps->context->hooks, SNAPSHOT_NAMES);
	vec_for_each(task, &snapshot) {
		struct sleeper sleeper = { .stuck = { .task = *task, .group = GROUP_USER } };

		if (!task->selected || !task->in_futex)
			continue;
		sleeper.state = stuck_examine(naming, &sleeper.stuck, &snapshot);
		vec_push(&sleeps->all, sleeper);
	}
	free(snapshot.items);
}

static int early_declare(struct hooks *hooks, const struct capture_config *config)
{
	if (!traces_sleeps(&hooks->settings))
		return 0;
	hooks_add_table(hooks, "first_runs", hooks->settings.nr_task_slots,
			sizeof(struct first_run));
	hooks_add_variable(hooks, "trace_start", sizeof(__u64));
	return 0;
}

static void *early_open(struct capture_context *context)
{
	struct early_sleeps *sleeps = xcalloc(1, sizeof(*sleeps));

	sleeps->context = context;
	sleeps->first_runs = hooks_table(context->hooks, "first_runs");
	context->early_sleeps = sleeps;
	if (context->hooks->settings.user_locks)
		examine_futex_sleepers(sleeps);
	return sleeps;
}

static void early_close(void *source)
{
	struct early_sleeps *sleeps = source;

	vec_free(&sleeps->all);
	map_free(&sleeps->stacks);
	free(sleeps);
}

/* Whether the hooks saw the first snapshot's sleep begin, and not just one that has followed it. */
static bool is_traced_sleep(const struct early_sleeps *sleeps, uint32_t tid)
{
	const struct task_state *state = hooks_sleeper(sleeps->context->hooks, tid);
	uint64_t first_run = first_run_of(sleeps, tid);

	return state && (!first_run || state->first_seen < first_run);
}

/* It is logged, since a log has the hooks' tables only as they were after all threads were examined. */
static bool is_seen_by_hooks(const struct early_sleeps *sleeps, const struct stuck_thread *stuck)
{
	const struct hooks *hooks = sleeps->context->hooks;
	struct logged_number seen = { .id = stuck->task.thread.id };

	if (stuck->group == GROUP_KERNEL)
		seen.value = !!hooks_task(hooks, seen.id);
	else
		seen.value = is_traced_sleep(sleeps, seen.id);
	event_log_fact(hooks->log, RECORD_SEEN_BY_HOOKS, &seen);
	return seen.value;
}

/* Whether the wait may pass the hooks' filters, and the hooks have not seen it begin. */
static bool is_wanted(const struct early_sleeps *sleeps, const struct stuck_thread *stuck)
{
	uint64_t sleeping_locks = lock_types_in(GROUP_KERNEL) & ~wait_kinds_with(WAIT_SPINS);
	const struct settings *settings = &sleeps->context->hooks->settings;

	if (is_seen_by_hooks(sleeps, stuck))
		return false;
	return stuck->group != GROUP_KERNEL || ((settings->kinds.wanted & sleeping_locks) &&
						settings_have_cpu(settings, stuck->task.cpu));
}

/* @before has the threads that were examined before tracing started. */
static void examine_at_start(struct capture_context *context, struct sleeper *sleeper,
			     const struct sleepers *before, const struct snapshot *snapshot)
{
	const struct task_record *task = &sleeper->stuck.task;
	const struct sleeper *known = find_sleeper(before, task->thread.id);

	if (known && known->state != HAS_RUN && known->state != SLEEPS_UNREAD &&
	    !known->stuck.is_partial && known->stuck.task.switches == task->switches)
		*sleeper = *known;
	else
		sleeper->state = stuck_examine(&context->naming, &sleeper->stuck, snapshot);
	sleeper->is_unreadable =
		sleeper->state == HAS_RUN && !end_of(context->early_sleeps, &sleeper->stuck);
	if (sleeper->is_unreadable || sleeper->state == SLEEPS_UNREAD)
		sleeper->state = SLEEPS_UNCLASSIFIED;
	sleeper->part = part_of(sleeper);
	sleeper->since = sleeper->last_seen = sleeper->reported_until = context->start;
}

/* @places has those that are given so far, by stack. */
static void give_place(struct early_sleeps *sleeps, struct sleeper *sleeper, struct map *places)
{
	struct first_run *entry = find_first_run(sleeps, sleeper->stuck.task.thread.id);
	void **place = map_at_number(places, (uintptr_t)sleeper->stuck.condition);

	if (!*place)
		*place = (void *)(uintptr_t)EARLY_PLACE(sleeps->nr_places++);
	sleeper->place = (uintptr_t)*place;
	*map_at_number(&sleeps->stacks, sleeper->place) = (void *)sleeper->stuck.condition;
	if (entry)
		__atomic_store_n(&entry->place, sleeper->place, __ATOMIC_RELEASE);
}

static void describe_holders(struct early_sleeps *sleeps, const struct snapshot *snapshot)
{
	struct map by_owner = {};

	vec_for_each(sleeper, &sleeps->all) {
		uint32_t owner = sleeper->stuck.owner;
		void **known = map_at_number(&by_owner, owner);

		if (sleeper->has_ended)
			continue;
		if (*known)
			sleeper->reason = *(const struct reason *)*known;
		else
			sleeper->reason =
				stuck_owner_reason(&sleeps->context->naming,
						   owner ? snapshot_find(snapshot, owner) : NULL);
		*known = &sleeper->reason;
	}
	map_free(&by_owner);
}

static void early_start(void *source, const struct snapshot *snapshot)
{
	struct early_sleeps *sleeps = source;
	struct capture_context *context = sleeps->context;
	struct sleepers before = sleeps->all;
	struct map places = {};

	if (sleeps->first_runs)
		*(__u64 *)hooks_table(context->hooks, "trace_start") = context->start;
	sleeps->all = (struct sleepers){};
	vec_for_each(task, snapshot) {
		struct sleeper sleeper = {};

		if (!task->selected || !stuck_recognise(&context->naming, &sleeper.stuck, task) ||
		    !is_wanted(sleeps, &sleeper.stuck))
			continue;
		examine_at_start(context, &sleeper, &before, snapshot);
		if (sleeper.state == IDLES && sleeper.stuck.condition && context->config->budget)
			give_place(sleeps, &sleeper, &places);
		if (sleeper.place || (sleeper.part != BUDGET_IDLE &&
				      (sleeper.part != BUDGET_IO || context->config->budget)))
			vec_push(&sleeps->all, sleeper);
	}
	map_free(&places);
	vec_free(&before);
	describe_holders(sleeps, snapshot);
}

/* Only unclassified futex sleeps need no snapshot, since they have no holder to look up. */
static uint32_t early_prepare(void *source, const struct interval_end *interval)
{
	const struct early_sleeps *sleeps = source;

	vec_for_each(sleeper, &sleeps->all)
		if (sleeper->stuck.group != GROUP_USER || sleeper->state != SLEEPS_UNCLASSIFIED ||
		    sleeper->is_unreadable)
			return NEEDS_ALL_TASKS;
	return 0;
}

static enum stuck_state examine_again(struct naming *naming, struct sleeper *sleeper,
				      const struct snapshot *now)
{
	const struct task_record *task = snapshot_find(now, sleeper->stuck.task.thread.id);

	if (sleeper->state == IDLES)
		return IDLES;
	if (!sleeper->is_unreadable)
		return stuck_examine(naming, &sleeper->stuck, now);
	if (now->is_valid && (!task || task->switches != sleeper->stuck.task.switches))
		return HAS_RUN;
	return SLEEPS_UNCLASSIFIED;
}

/*
 * Whether it was still asleep when the trace ended. A timeout may have woken it since, and no hook
 * sees it go back to sleep then.
 */
static bool outlasts_trace(const struct sleeper *sleeper, uint64_t end,
			   const struct interval_end *interval)
{
	const struct task_record *before = &sleeper->stuck.task;
	const struct task_record *task = snapshot_find(&interval->snapshot, before->thread.id);

	if (!interval->is_last || sleeper->stuck.group == GROUP_KERNEL)
		return false;
	if (end)
		return end > interval->end;
	return task && !task->running && task->switches == before->switches;
}

/* A thread that has run keeps its last known state. Otherwise the holder may have changed. */
static void update(struct capture_context *context, struct sleeper *sleeper,
		   const struct interval_end *interval)
{
	enum stuck_state state = examine_again(&context->naming, sleeper, &interval->snapshot);
	uint64_t end = end_of(context->early_sleeps, &sleeper->stuck);

	sleeper->has_ended = (end || state == HAS_RUN) && !outlasts_trace(sleeper, end, interval);
	if (state != HAS_RUN && state != SLEEPS_UNREAD) {
		sleeper->state = state;
		sleeper->part = part_of(sleeper);
	}
	/* A wait for a kernel lock that has ended with no event was left out by -L. */
	if (sleeper->stuck.group == GROUP_KERNEL)
		sleeper->state = state == HAS_RUN && !end ? HAS_RUN : WAITS_FOR_LOCK;
	if (end)
		sleeper->last_seen = MAX(sleeper->last_seen, MIN(end, interval->end));
	else if (!sleeper->has_ended)
		sleeper->last_seen = interval->end;
}

/* The row has the whole wait so far, since no interval counts a wait until it ends. */
static struct row blocked_row_of(const struct sleeper *sleeper)
{
	struct row row = blocked_row(&sleeper->stuck.subject, sleeper->last_seen - sleeper->since,
				     sleeper->has_ended);
	struct reason reason = sleeper->reason;

	reason.time = row.stats.total;
	if (reason.state)
		reasons_add(&row.stats.reasons, &reason);
	return row;
}

/* Each interval gets its own part of the time, and the first counts the sleep. */
static struct row unclassified_row_of(struct naming *naming, const struct sleeper *sleeper,
				      uint64_t start)
{
	struct row row = { .subject = name_snapshot_task(naming, &sleeper->stuck.task) };

	row.subject.stack = sleeper->stuck.subject.stack;
	row.subject.type =
		sleeper->stuck.group == GROUP_USER ? WAIT_FUTEX_SLEEP : WAIT_KERNEL_SLEEP;
	row.subject.class = ROW_UNKNOWN;
	row.stats.count = sleeper->reported_until == start;
	row.stats.total = sleeper->last_seen - sleeper->reported_until;
	return row;
}

static void early_report(void *source, const struct interval_end *interval)
{
	struct early_sleeps *sleeps = source;
	struct capture_context *context = sleeps->context;
	struct rows *rows = &context->naming.profile->rows;

	vec_for_each(sleeper, &sleeps->all)
		update(context, sleeper, interval);
	describe_holders(sleeps, &interval->snapshot);
	vec_for_each(sleeper, &sleeps->all) {
		if (sleeper->state == WAITS_FOR_LOCK)
			vec_push(rows, blocked_row_of(sleeper));
		else if (sleeper->state == SLEEPS_UNCLASSIFIED)
			vec_push(rows,
				 unclassified_row_of(&context->naming, sleeper, context->start));
		sleeper->reported_until = sleeper->last_seen;
	}
}

static void early_resume(void *source, bool is_new)
{
	struct early_sleeps *sleeps = source;
	size_t kept = 0;

	vec_for_each(sleeper, &sleeps->all) {
		if (is_new) {
			sleeper->stuck.subject = (struct subject){};
			sleeper->reason = (struct reason){};
			sleeper->state = sleeper->state == IDLES ? IDLES : HAS_RUN;
		}
		if (!sleeper->has_ended)
			sleeps->all.items[kept++] = *sleeper;
	}
	sleeps->all.nr = kept;
	if (is_new)
		map_free(&sleeps->stacks);
}

const struct source_ops early_source = {
	.declare = early_declare,
	.open = early_open,
	.start = early_start,
	.prepare = early_prepare,
	.report = early_report,
	.resume = early_resume,
	.close = early_close,
};
