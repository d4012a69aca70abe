// SPDX-License-Identifier: BSD-2-Clause
#include "sources/waits/polled.h"

#include <sys/param.h>

#include "base/units.h"
#include "naming/notified.h"
#include "naming/open_sleeps.h"
#include "sources/sleeps/early.h"
#include "sources/waits/rounds.h"
#include "symbols/user/frames.h"

/* Where rounds are rare, a few short waits that one of them meets must not pass for seconds. */
#define MOST_PER_NEW_WAIT (100 * NS_PER_MS)

/* A round takes about this long to get to a thread, so it cannot tell shorter waits apart. */
#define LEAST_LENGTH (100 * NS_PER_US)

/*
 * Stacks take most of a round's time, so a thread's last one at a lock stands for its next waits there.
 * It stands for longer if a wait ends before its stack is read. Failing that, the next one does, if it
 * is read within a period.
 */
#define STACK_PERIOD   (250 * NS_PER_MS)
#define STACK_LIFETIME NS_PER_SEC
#define MOST_EXAMINED  65536

/* Further waits of a round get no stack, if their lock is known. */
#define MOST_STACKS 64

struct polled_wait {
	struct stuck_thread stuck;
	uint64_t lock; /* as in a sighting */
	uint64_t first_seen, end;
	uint64_t age, time; /* what its sightings stand for; the latter within this interval */
	struct rows by_holder;
	bool lacks_stack;
	bool is_partial; /* as in struct stuck_thread */
};

struct examined_wait {
	struct subject subject;
	uint64_t time;
	bool is_partial; /* as in struct stuck_thread */
};

struct polled_waits {
	struct capture_context *context;
	struct naming *naming;
	struct rounds rounds;
	struct first_run *watched_runs;
	vec(struct polled_wait) open;
	vec(struct polled_wait) stackless; /* ended, and not counted yet */
	struct rows ended, blame;
	struct map ended_indexes, blame_indexes;
	struct map examined; /* by thread id and lock; with the id 0, of any thread */
	struct map times;    /* by thread id */
};

struct round {
	uint64_t now, gap, gap_if_new;
	size_t nr_stacks;
	struct map indexes; /* of the open waits, by thread and switches, plus 1 */
	struct map holds;   /* for stuck_look_at_owner() */
};

void polled_waits_declare(struct hooks *hooks)
{
	hooks_add_variable(hooks, "watched_runs", NR_WATCHED_RUNS * sizeof(struct first_run));
}

struct polled_waits *polled_waits_new(struct capture_context *context)
{
	struct polled_waits *polled = xcalloc(1, sizeof(*polled));

	polled->context = context;
	polled->naming = &context->naming;
	polled->watched_runs = hooks_table(context->hooks, "watched_runs");
	return polled;
}

static void forget_open(struct polled_waits *polled)
{
	vec_for_each(wait, &polled->open)
		rows_free(&wait->by_holder);
	vec_free(&polled->open);
}

static void forget_ended(struct polled_waits *polled)
{
	vec_for_each(wait, &polled->stackless)
		rows_free(&wait->by_holder);
	vec_free(&polled->stackless);
	rows_free(&polled->ended);
	rows_free(&polled->blame);
	map_free(&polled->ended_indexes);
	map_free(&polled->blame_indexes);
}

void polled_waits_resume(struct polled_waits *polled, bool is_new)
{
	map_free(&polled->times);
	map_free(&polled->examined);
	if (is_new)
		forget_open(polled);
}

void polled_waits_free(struct polled_waits *polled)
{
	polled_waits_resume(polled, true);
	forget_ended(polled);
	free(polled);
}

static void watch_for_run(struct polled_waits *polled, uint32_t id)
{
	struct first_run *watched = &polled->watched_runs[id % NR_WATCHED_RUNS];

	__atomic_store_n(&watched->tid, id, __ATOMIC_SEQ_CST);
	__atomic_store_n(&watched->time, 0, __ATOMIC_SEQ_CST);
}

/* When the thread has run again, or 0. */
static uint64_t end_of(const struct polled_waits *polled, const struct polled_wait *wait)
{
	uint32_t id = wait->stuck.task.thread.id;
	const struct first_run *watched = &polled->watched_runs[id % NR_WATCHED_RUNS];

	return event_log_number(polled->naming->hooks->log, RECORD_WATCHED_RUN, id,
				watched->tid == id ? watched->time : 0);
}

/* On average, a wait is first seen halfway through. */
static uint64_t length_of(const struct polled_wait *wait)
{
	if (wait->end <= wait->first_seen)
		return wait->age;
	return MIN(MAX(2 * (wait->end - wait->first_seen), LEAST_LENGTH), wait->age);
}

static void add_waits(struct stats *stats, uint64_t time, uint64_t length, bool is_unfinished)
{
	uint64_t count = MAX(time / MAX(length, 1), 1);

	stats_merge(stats, &(struct stats){ .count = count,
					    .total = time,
					    .min = time / count,
					    .max = (time + count - 1) / count,
					    .unfinished = is_unfinished,
					    .unfinished_time = is_unfinished ? time : 0,
					    .estimated = time,
					    .samples = 1 });
	histogram_add(&stats->histogram, bucket_of(time / count), count);
}

static void count_wait(struct polled_waits *polled, struct polled_wait *wait, bool is_unfinished)
{
	const struct subject *subject = &wait->stuck.subject;
	uint64_t length = length_of(wait);

	if (wait->time && length >= polled->naming->hooks->settings.min_wait) {
		add_waits(rows_at_subject(&polled->ended, &polled->ended_indexes, subject),
			  wait->time, length, is_unfinished);
		if (polled->context->seconds)
			add_waits(brief_intervals_at(polled->context->seconds, subject), wait->time,
				  length, is_unfinished);
		vec_for_each(part, &wait->by_holder) {
			struct stats *stats = rows_at_subject(
				&polled->blame, &polled->blame_indexes, &part->subject);

			add_waits(stats, part->stats.total, length, is_unfinished);
			stats->observed += part->stats.observed;
			vec_for_each(reason, &part->stats.reasons)
				reasons_add(&stats->reasons, reason);
		}
	}
	rows_free(&wait->by_holder);
	wait->time = 0;
}

static void end_wait(struct polled_waits *polled, struct polled_wait *wait)
{
	wait->end = end_of(polled, wait);
	if (wait->lacks_stack)
		vec_push(&polled->stackless, *wait);
	else
		count_wait(polled, wait, false);
}

static bool take_next_stack(const struct polled_waits *polled, struct polled_wait *wait)
{
	const struct examined_wait *next =
		map_get_pair(&polled->examined, wait->stuck.task.thread.id, wait->lock);

	if (!next || next->time < wait->first_seen || next->time > wait->first_seen + STACK_PERIOD)
		return false;
	wait->stuck.subject.stack = next->subject.stack;
	vec_for_each(part, &wait->by_holder)
		part->subject.stack = next->subject.stack;
	return true;
}

static void count_stackless(struct polled_waits *polled, uint64_t now)
{
	size_t kept = 0;

	vec_for_each(wait, &polled->stackless) {
		if (take_next_stack(polled, wait) || now >= wait->first_seen + STACK_PERIOD)
			count_wait(polled, wait, false);
		else
			polled->stackless.items[kept++] = *wait;
	}
	polled->stackless.nr = kept;
}

static void blame(struct naming *naming, struct round *round, struct polled_wait *wait, int owner,
		  uint64_t time)
{
	struct hold hold = stuck_look_at_owner(naming, &round->holds, owner);
	struct row *part = NULL;

	vec_for_each(known, &wait->by_holder)
		if (known->subject.holder == hold.holder)
			part = known;
	if (!part) {
		vec_push(&wait->by_holder, (struct row){ .subject = wait->stuck.subject });
		part = vec_end(&wait->by_holder) - 1;
		part->subject.holder = hold.holder;
	}
	hold.reason.time = time;
	reasons_add(&part->stats.reasons, &hold.reason);
	part->stats.total += time;
	part->stats.observed += hold.holder ? time : 0;
}

/* A thread that has been woken and has gone back to sleep is in a wait that the hooks have seen. */
static bool is_counted_elsewhere(struct capture_context *context, uint32_t id)
{
	const struct early_sleep early = early_sleep_of(context->early_sleeps, id, false);
	enum sleep_class class;

	if (open_sleep_class(&context->naming, id, &class))
		return class == SLEEP_LOCK;
	return early.part != BUDGET_IDLE && !early.end;
}

static void remember(struct polled_waits *polled, uint32_t id, uint64_t lock,
		     struct examined_wait wait)
{
	struct examined_wait **known =
		(struct examined_wait **)map_at_pair(&polled->examined, id, lock);

	if (!*known)
		*known = arena_alloc(&polled->examined.entries, sizeof(wait));
	else if (wait.is_partial && !(*known)->is_partial)
		return;
	**known = wait;
}

/* Sets the subject of @wait. Returns false if it is for no lock that is traced. */
static bool examine(struct polled_waits *polled, struct round *round, struct polled_wait *wait)
{
	struct stuck_thread *stuck = &wait->stuck;
	uint32_t id = stuck->task.thread.id;
	uint64_t lock = wait->lock;
	const struct examined_wait *own = map_get_pair(&polled->examined, id, lock), *any;
	bool is_due = !own || own->is_partial || round->now - own->time >= STACK_PERIOD;
	bool has_room = !is_due || round->nr_stacks++ < MOST_STACKS ||
			!map_get_pair(&polled->examined, 0, lock);
	const struct frame *marker;

	if (is_due && has_room && stuck_examine(polled->naming, stuck, NULL) == WAITS_FOR_LOCK &&
	    stuck->was_notified) {
		const struct examined_wait read = { .subject = stuck->subject,
						    .time = round->now,
						    .is_partial = stuck->is_partial };

		remember(polled, id, lock, read);
		remember(polled, 0, lock, read);
	}
	own = map_get_pair(&polled->examined, id, lock);
	any = map_get_pair(&polled->examined, 0, lock);
	if (!any)
		return false;
	stuck->subject = name_snapshot_task(polled->naming, &stuck->task);
	stuck->subject.lock = any->subject.lock;
	stuck->subject.type = any->subject.type;
	wait->lacks_stack = !has_room || !own || round->now - own->time >= STACK_LIFETIME;
	if (wait->lacks_stack)
		stuck->subject.stack = user_stack_of(polled->naming->profile, &marker, 0,
						     has_room ? USER_UNREADABLE : USER_NO_ROOM);
	else
		stuck->subject.stack = own->subject.stack;
	wait->is_partial = own && own->is_partial;
	return true;
}

static void take_names(struct subject *subject, const struct subject *from)
{
	subject->lock = from->lock;
	subject->type = from->type;
	subject->stack = from->stack;
}

/* Gives a wait that goes on what a busy read has cost it, if that can be read now. */
static void complete_names(struct polled_waits *polled, struct round *round,
			   struct polled_wait *wait)
{
	struct polled_wait again = { .stuck = { .task = wait->stuck.task, .group = GROUP_USER },
				     .lock = wait->lock };

	if (!examine(polled, round, &again) || again.lacks_stack || again.is_partial)
		return;
	wait->is_partial = wait->lacks_stack = false;
	take_names(&wait->stuck.subject, &again.stuck.subject);
	vec_for_each(part, &wait->by_holder)
		take_names(&part->subject, &again.stuck.subject);
}

/* Returns 1 + the index of the new wait, or 0 if the thread is in none. */
static size_t begin_wait(struct polled_waits *polled, struct round *round,
			 const struct task_record *task, uint64_t lock)
{
	struct polled_wait wait = { .stuck = { .task = *task, .group = GROUP_USER },
				    .lock = lock,
				    .first_seen = round->now };

	if (!examine(polled, round, &wait))
		return 0;
	name_futex_attributes(polled->naming, &wait.stuck.subject, task, NULL);
	vec_push(&polled->open, wait);
	return polled->open.nr;
}

static void add_sighting(struct polled_waits *polled, struct round *round,
			 const struct sighting *sighting, const struct task_record *task)
{
	struct hooks *hooks = polled->naming->hooks;
	struct polled_wait *wait;
	size_t index;
	uint64_t time;

	index = (size_t)map_get_pair(&round->indexes, task->thread.id, task->switches);
	time = index ? round->gap : round->gap_if_new;
	index = index ?: begin_wait(polled, round, task, sighting->lock);
	if (!index)
		return;
	wait = &polled->open.items[index - 1];
	if (wait->is_partial && wait->age)
		complete_names(polled, round, wait);
	wait->age += time;
	wait->time += time;
	if (hooks->settings.holders.nr_entries)
		blame(polled->naming, round, wait, sighting->owner, time);
	if (polled->context->config->budget)
		*(uintptr_t *)map_at_number(&polled->times, task->thread.id) += time;
}

/* Leaves @task unselected unless the thread is in a wait that is to be counted here. */
static void look_at_waiter(struct polled_waits *polled, struct task_record *task, int pid)
{
	struct hooks *hooks = polled->naming->hooks;

	if (!snapshot_take_one(task, hooks, pid) || !task->in_futex ||
	    !settings_have_cpu(&hooks->settings, task->cpu) ||
	    is_counted_elsewhere(polled->context, task->thread.id))
		task->selected = false;
}

static void end_those_not_seen(struct polled_waits *polled, struct round *round,
			       const struct task_record *tasks, size_t nr)
{
	struct map seen = {};
	size_t kept = 0;

	for (size_t i = 0; i < nr; i++)
		if (tasks[i].selected)
			*map_at_pair(&seen, tasks[i].thread.id, tasks[i].switches) = &seen;
	vec_for_each(wait, &polled->open) {
		const struct task_record *task = &wait->stuck.task;

		if (map_get_pair(&seen, task->thread.id, task->switches)) {
			*map_at_pair(&round->indexes, task->thread.id, task->switches) =
				(void *)(kept + 1);
			polled->open.items[kept++] = *wait;
		} else {
			end_wait(polled, wait);
		}
	}
	polled->open.nr = kept;
	map_free(&seen);
}

/* Reading stacks takes a while, so all threads are looked at before that. */
static void add_round(struct polled_waits *polled, uint64_t now, uint64_t gap,
		      const struct sightings *found)
{
	struct task_record *tasks = xcalloc(found->nr, sizeof(*tasks));
	struct round round = { .now = now,
			       .gap = gap,
			       .gap_if_new = MIN(gap, found->nr * MOST_PER_NEW_WAIT) };

	if (polled->examined.nr > MOST_EXAMINED)
		map_free(&polled->examined);
	for (size_t i = 0; i < found->nr; i++)
		look_at_waiter(polled, &tasks[i], found->items[i].pid);
	end_those_not_seen(polled, &round, tasks, found->nr);
	for (size_t i = 0; i < found->nr; i++)
		if (tasks[i].selected)
			watch_for_run(polled, tasks[i].thread.id);
	for (size_t i = 0; i < found->nr; i++)
		if (tasks[i].selected)
			add_sighting(polled, &round, &found->items[i], &tasks[i]);
	map_free(&round.indexes);
	map_free(&round.holds);
	free(tasks);
}

/* Runs a round if one is due. Returns the time that it stands for, or 0 if there is none. */
static uint64_t find_waiters(struct polled_waits *polled, uint64_t now, struct sightings *found)
{
	const struct capture_context *context = polled->context;
	struct event_log *log = context->hooks->log;
	struct logged_round round = {};

	if (round_is_due(&polled->rounds, context, now)) {
		bool has_process = notified_threads_find(
			user_stacks_processes(context->naming.user_stacks), now,
			rounds_are_quiet(&polled->rounds, context, now), found);

		round.gap = round_note(&polled->rounds, context, now, has_process, found->nr);
		round.nr_sightings = found->nr;
	}
	event_log_fact(log, RECORD_ROUND, &round);
	for (size_t i = 0; i < MIN(round.nr_sightings, MAX_MANAGED_THREADS); i++) {
		if (i == found->nr)
			vec_push(found, (struct sighting){ .id = i });
		event_log_fact(log, RECORD_SIGHTING, &found->items[i]);
	}
	return round.gap;
}

uint64_t polled_waits_poll(struct polled_waits *polled, uint64_t now)
{
	struct sightings found = {};
	uint64_t gap = find_waiters(polled, now, &found);

	if (gap) {
		add_round(polled, now, gap, &found);
		round_end(&polled->rounds, polled->context, now, 1);
	}
	count_stackless(polled, now);
	vec_free(&found);
	return round_delay(&polled->rounds, now);
}

void polled_waits_report(struct polled_waits *polled, bool is_last)
{
	count_stackless(polled, UINT64_MAX);
	vec_for_each(wait, &polled->open) {
		wait->end = end_of(polled, wait);
		count_wait(polled, wait, is_last && !wait->end);
	}
	if (polled->ended.nr)
		profile_note(
			polled->naming->profile, NOTE_ROUTINE,
			"a thread that takes a lock back after it was notified is found by sampling, so that time is an estimate, and its counts and lengths are rough");
	vec_for_each(row, &polled->ended)
		profile_add(polled->naming->profile, &row->subject, &row->stats);
	vec_for_each(row, &polled->blame)
		profile_add_blame(polled->naming->profile, &row->subject, &row->stats);
	forget_ended(polled);
}

uint64_t polled_waits_take_time(struct polled_waits *polled, uint32_t id)
{
	uint64_t time = (uintptr_t)map_get_number(&polled->times, id);

	if (time)
		*map_at_number(&polled->times, id) = NULL;
	return time;
}

void polled_waits_list_stuck(const struct polled_waits *polled, uint64_t age,
			     struct stuck_threads *threads)
{
	vec_for_each(wait, &polled->open) {
		struct stuck_thread stuck = { .task = wait->stuck.task, .group = GROUP_USER };

		if (wait->age >= age &&
		    stuck_examine(polled->naming, &stuck, NULL) == WAITS_FOR_LOCK)
			vec_push(threads, stuck);
	}
}
