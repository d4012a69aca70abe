// SPDX-License-Identifier: BSD-2-Clause
/* bpf/abi/pairing.h has the pairing rules. This finds each event's waiter, as the hooks do. */
#include "perfdata/replay.h"

#include <sys/param.h>

#include "perfdata/lockdep.h"
#include "perfdata/replay_gaps.h"
#include "perfdata/replay_rows.h"

/* A task or a CPU. If the recording has no CPU numbers, each task also acts as its own CPU. */
struct replay_waiter {
	struct waiter sleeping;
	struct cpu_waiters spinning;
	struct held_locks held[NR_CONTEXTS];
	bool seen[NR_CONTEXTS];
	/* For a CPU: the task that last began to spin on a mutex there. */
	struct replay_waiter *spinner;
	/* For a task: the CPU that it spins on, until it leaves that CPU. */
	struct replay_waiter *spins_on;
	bool is_preempted; /* for a task: it left that CPU during the spinning phase */
};

/* The details of a wait that do not fit in struct wait. */
struct wait_details {
	struct event begin;
	bool may_migrate;
	uint8_t gap; /* enum gap_cause of a gap before a phase change */
};

struct replay {
	struct profile *profile;
	const struct replay_source *source;
	const struct reading *reading;
	struct replay_rows *rows;
	bool waits_are_lockdeps;
	uint64_t first, last;
	struct map by_id;
	vec(struct replay_waiter *) replay_waiters;
	struct replay_gaps gaps;
	/* One for each struct wait, whose @row is the 1-based index. */
	vec(struct wait_details) details;
};

static struct replay_waiter *find_waiter(struct replay *replay, uint64_t id)
{
	struct replay_waiter *owner = map_get_number(&replay->by_id, id);

	if (!owner) {
		owner = *map_at_number(&replay->by_id, id) = xcalloc(1, sizeof(*owner));
		vec_push(&replay->replay_waiters, owner);
	}
	return owner;
}

static struct replay_waiter *cpu_of(struct replay *replay, const struct event *event)
{
	return find_waiter(replay, event->cpu == NO_CPU ? event->id : 1ULL << 32 | event->cpu);
}

/* NULL in an interrupt, where the task is not the waiter, and for idle tasks, which share id 0. */
static struct replay_waiter *task_of(struct replay *replay, const struct event *event)
{
	return event->context == CONTEXT_TASK && event->id ? find_waiter(replay, event->id) : NULL;
}

static struct wait_details *details_of(struct replay *replay, const struct wait *wait)
{
	return &replay->details.items[wait->row - 1];
}

/*
 * A task that spins on a mutex emits no event when it has to reschedule, and its spinning phase
 * ends only when it runs again. So stop counting spin time at the first proof that it left the CPU.
 */
static void stop_spinning(struct replay_waiter *task, uint64_t now)
{
	struct wait *wait = &task->sleeping.outer;

	task->spins_on->spinner = NULL;
	task->spins_on = NULL;
	if (wait->lock && wait->spinning) {
		wait_change_phase(wait, MAX(now, wait->start));
		task->is_preempted = true;
	}
}

/* Even in an interrupt, an event identifies the task that is current on its CPU. */
static void follow_running(struct replay *replay, struct replay_waiter *cpu,
			   const struct event *event)
{
	const struct event *begin;

	if (!cpu->spinner)
		return;
	begin = &details_of(replay, &cpu->spinner->sleeping.outer)->begin;
	if (event->kind == EVENT_SWITCH_OUT ||
	    (event->kind == EVENT_ON_CPU ? event->tid != begin->tid : event->id != begin->id))
		stop_spinning(cpu->spinner, event->time);
}

/* Call once the task's wait is in its new phase, or over. */
static void track_spinner(struct replay_waiter *task, struct replay_waiter *cpu,
			  const struct event *event)
{
	const struct wait *wait = &task->sleeping.outer;

	if (task->spins_on)
		task->spins_on->spinner = NULL;
	task->spins_on = wait->lock && wait->spinning && event->cpu != NO_CPU ? cpu : NULL;
	task->is_preempted = false;
	if (task->spins_on)
		cpu->spinner = task;
}

static bool continue_wait(struct replay *replay, struct replay_waiter *task,
			  const struct event *event)
{
	struct wait *wait = &task->sleeping.outer;
	struct wait_details *details;

	/* The pairing rules expect the phase that the kernel last reported. */
	if (task->is_preempted && (event->value & LOCK_MUTEX)) {
		wait_change_phase(wait, event->time);
		task->is_preempted = false;
	}
	if (!waiter_continued(&task->sleeping, event->lock, event->value, true))
		return false;
	details = details_of(replay, wait);
	if (details->gap == NR_GAP_CAUSES)
		details->gap = replay_gaps_between(&replay->gaps, &details->begin, event, true);
	wait_change_phase(wait, event->time);
	return true;
}

static void follow_begin(struct replay *replay, struct replay_waiter *cpu,
			 const struct event *event)
{
	struct replay_waiter *task = task_of(replay, event), *sleeper = NULL;
	bool spins = lock_spins(event->value);
	struct waiter *waiter = &cpu->spinning.contexts[event->context];
	struct wait *wait;
	uint32_t lost = 0;

	/* On PREEMPT_RT a softirq can sleep, in the task that it runs in. */
	if (!spins) {
		sleeper = task ?: find_waiter(replay, event->id);
		waiter = &sleeper->sleeping;
		if (continue_wait(replay, sleeper, event)) {
			track_spinner(sleeper, cpu, event);
			return;
		}
	} else if (task && task->spins_on && task->spins_on != cpu) {
		stop_spinning(task, event->time);
	}
	(task ?: cpu)->seen[event->context] = true;
	wait = waiter_make_room(waiter, event->lock, wait_kind_of_flags(event->value), &lost);
	lost += cpu_drop_from(&cpu->spinning, spins ? event->context + 1 : CONTEXT_TASK);
	replay->profile->failures[FAILURE_CONTENDED] += lost;
	wait->nested = (wait == &waiter->inner && waiter->outer.lock) ||
		       (spins && task && !waiter_is_idle(&task->sleeping));
	if (!wait->row) {
		vec_push(&replay->details, (struct wait_details){});
		wait->row = replay->details.nr;
	}
	*details_of(replay, wait) = (struct wait_details){ .begin = *event,
							   .may_migrate = !spins,
							   .gap = NR_GAP_CAUSES };
	wait_open(wait, event->lock, event->value, event->id, event->time);
	if (sleeper && wait == &waiter->outer)
		track_spinner(sleeper, cpu, event);
	replay_rows_note(replay->rows, event, wait->nested);
}

static void finish(struct replay *replay, struct wait *wait, uint64_t now, uint8_t flags)
{
	const struct event *begin = &details_of(replay, wait)->begin;
	struct span span;

	wait_close(wait);
	if (!wait_measure(wait, now, &span)) {
		replay->profile->failures[FAILURE_TIME]++;
		return;
	}
	/* An unfinished wait is measured only up to a gap, and inner waits can be later. */
	span.overlap = MIN(span.overlap, span.total);
	span.overlap_spin = MIN(span.overlap_spin, span.spin);
	if (wait->nested && span.total >= replay->reading->min_wait &&
	    (waiter_enclose(&cpu_of(replay, begin)->spinning.contexts[begin->context], &span) ||
	     waiter_enclose(&find_waiter(replay, begin->id)->sleeping, &span)))
		flags |= END_NESTED;
	replay_rows_add(replay->rows, begin, &span, flags);
}

static void end_wait(struct replay *replay, struct wait *wait, const struct event *end)
{
	const struct wait_details *details = details_of(replay, wait);
	enum gap_cause gap =
		replay_gaps_between(&replay->gaps, &details->begin, end, details->may_migrate);

	if (replay_gaps_leave_out(&replay->gaps, gap))
		wait_close(wait);
	else
		finish(replay, wait, end->time, end->value ? END_FAILED : 0);
}

static void follow_end(struct replay *replay, struct replay_waiter *cpu, const struct event *event)
{
	struct profile *profile = replay->profile;
	uint32_t lost = 0;
	struct wait *wait = waiter_match(&cpu->spinning.contexts[event->context], event->lock,
					 event->id, &lost);
	struct replay_waiter *owner;

	if (!wait)
		wait = waiter_match(&find_waiter(replay, event->id)->sleeping, event->lock,
				    event->id, &lost);
	profile->costs[COST_WAITS]++;
	profile->failures[FAILURE_CONTENDED] += lost;
	if (wait) {
		end_wait(replay, wait, event);
		return;
	}
	/* If this is the waiter's first event, the wait began before the recording did. */
	owner = task_of(replay, event) ?: cpu;
	if (owner->seen[event->context])
		profile->failures[FAILURE_ACQUIRED]++;
	else
		profile->diagnostics[DIAG_EARLY]++;
	owner->seen[event->context] = true;
}

/* lockdep's events do not say whether a lock sleeps, so any wait in task context may migrate. */
static bool lockdep_may_migrate(const struct event *begin)
{
	return begin->context == CONTEXT_TASK && begin->id;
}

/* If the recording also has contention events, lockdep's are only checked for their order. */
static void follow_lockdep(struct replay *replay, struct replay_waiter *cpu,
			   const struct event *event)
{
	struct replay_waiter *owner = task_of(replay, event) ?: cpu;
	const struct event *begin;
	enum failure failure = lockdep_check(&owner->held[event->context], event, &begin);
	enum gap_cause gap;

	if (failure != NR_FAILURES)
		replay->profile->failures[failure]++;
	if (!replay->waits_are_lockdeps)
		return;
	if (event->kind == EVENT_CONTENDED)
		replay_rows_note(replay->rows, event, false);
	if (!begin)
		return;
	replay->profile->costs[COST_WAITS]++;
	if (event->time < begin->time) {
		replay->profile->failures[FAILURE_TIME]++;
		return;
	}
	gap = replay_gaps_between(&replay->gaps, begin, event, lockdep_may_migrate(begin));
	if (!replay_gaps_leave_out(&replay->gaps, gap))
		replay_rows_add(replay->rows, begin,
				&(struct span){ .total = event->time - begin->time },
				event->kind == EVENT_RELEASE ? END_FAILED : 0);
}

static void follow_lock_event(struct replay *replay, const struct event *event)
{
	struct replay_waiter *cpu = cpu_of(replay, event);

	follow_running(replay, cpu, event);
	if (event->kind == EVENT_BEGIN)
		follow_begin(replay, cpu, event);
	else if (event->kind == EVENT_END)
		follow_end(replay, cpu, event);
	else if (event->kind == EVENT_CONTENDED_RELEASE)
		replay_rows_note(replay->rows, event, false);
	else
		follow_lockdep(replay, cpu, event);
	replay_gaps_check_cpus(&replay->gaps);
}

void replay_event(struct replay *replay, const struct event *event)
{
	switch (event->kind) {
	case EVENT_ON_CPU:
	case EVENT_SWITCH_OUT:
		follow_running(replay, cpu_of(replay, event), event);
		return;
	case EVENT_MMAP:
		return;
	case EVENT_GAP_END:
		replay_rows_note(replay->rows, event, false);
		/* fall through */
	case EVENT_GAP_BEGIN:
		replay_gaps_follow(&replay->gaps, event);
		return;
	case EVENT_COMM:
	case EVENT_FORK:
		replay_rows_advance(replay->rows, event->time);
		replay_rows_note(replay->rows, event, false);
		break;
	default:
		replay_rows_advance(replay->rows, event->time);
		follow_lock_event(replay, event);
	}
	if (event->time) {
		replay->first = MIN(replay->first, event->time);
		replay->last = MAX(replay->last, event->time);
	}
}

void replay_skip(struct replay *replay, const struct event *event)
{
	/* Each wait has exactly one event of this kind. */
	if (event->kind == (replay->waits_are_lockdeps ? EVENT_CONTENDED : EVENT_END))
		replay_gaps_leave_out(&replay->gaps, GAP_UNSORTED);
	else if (event->kind == EVENT_COMM || event->kind == EVENT_FORK)
		replay_rows_note(replay->rows, event, false);
	else if (event->kind == EVENT_GAP_BEGIN || event->kind == EVENT_GAP_END)
		replay_gaps_follow(&replay->gaps, event);
}

static void finish_open(struct replay *replay, struct wait *wait)
{
	const struct wait_details *details;
	uint64_t now = replay->last;
	enum gap_cause gap;

	if (!wait->lock)
		return;
	details = details_of(replay, wait);
	gap = replay_gaps_limit(&replay->gaps, &details->begin, details->may_migrate, &now);
	if (gap == NR_GAP_CAUSES)
		gap = details->gap;
	if (replay_gaps_leave_out(&replay->gaps, gap))
		wait_close(wait);
	else
		finish(replay, wait, now, END_UNFINISHED);
}

static void finish_waiter(struct replay *replay, struct waiter *waiter)
{
	finish_open(replay, &waiter->inner);
	finish_open(replay, &waiter->outer);
}

static void finish_lockdep(struct replay *replay, const struct held_locks *held)
{
	vec_for_each(lock, held) {
		const struct event *begin = &lock->contended;
		uint64_t now = replay->last;
		enum gap_cause gap;

		if (lock->last != EVENT_CONTENDED || !replay->waits_are_lockdeps)
			continue;
		gap = replay_gaps_limit(&replay->gaps, begin, lockdep_may_migrate(begin), &now);
		if (!replay_gaps_leave_out(&replay->gaps, gap))
			replay_rows_add(replay->rows, begin,
					&(struct span){ .total = now - begin->time },
					END_UNFINISHED);
	}
}

void replay_finish(struct replay *replay)
{
	const struct perf_header *header = replay->source->header;
	struct run run = { .host = header->host,
			   .kernel = header->release,
			   .build_id = header->build_id.text,
			   .options = header->command_line,
			   .min_wait = replay->reading->min_wait };

	/* Waits whose end may be in a gap must not be linked into holder chains. */
	if (replay->gaps.anywhere.nr_open)
		replay_rows_note(replay->rows, &(struct event){ .kind = EVENT_GAP_END }, false);
	replay_rows_stop(replay->rows, replay->last);
	/* Finishing a wait can add a waiter and reallocate the vector, so iterate by index. */
	for (size_t i = 0; i < replay->replay_waiters.nr; i++) {
		struct replay_waiter *owner = replay->replay_waiters.items[i];

		for (int context = NR_CONTEXTS; context-- > 0;) {
			finish_waiter(replay, &owner->spinning.contexts[context]);
			finish_lockdep(replay, &owner->held[context]);
		}
	}
	for (size_t i = 0; i < replay->replay_waiters.nr; i++)
		finish_waiter(replay, &replay->replay_waiters.items[i]->sleeping);
	replay_rows_finish(replay->rows, replay->last);
	replay_gaps_explain(&replay->gaps);

	if (replay->last) {
		run.start = header->to_wall_clock ? replay->first + header->to_wall_clock : 0;
		run.duration = replay->profile->duration = replay->last - replay->first;
	}
	profile_add_run(replay->profile, &run);
}

struct replay *replay_new(struct profile *profile, const struct replay_source *source,
			  const struct reading *reading)
{
	struct replay *replay = xcalloc(1, sizeof(*replay));

	replay->profile = profile;
	replay->source = source;
	replay->reading = reading;
	replay->rows = replay_rows_new(profile, source, reading);
	replay->waits_are_lockdeps = !perf_header_has(source->header, EVENT_BEGIN);
	replay->first = UINT64_MAX;
	replay->gaps = (struct replay_gaps){ .profile = profile, .header = source->header };
	return replay;
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;
	vec_for_each(owner, &replay->replay_waiters) {
		for (int context = 0; context < NR_CONTEXTS; context++)
			vec_free(&(*owner)->held[context]);
		free(*owner);
	}
	vec_free(&replay->replay_waiters);
	vec_free(&replay->details);
	replay_gaps_free(&replay->gaps);
	map_free(&replay->by_id);
	replay_rows_free(replay->rows);
	free(replay);
}
