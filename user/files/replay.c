// SPDX-License-Identifier: BSD-2-Clause
/* The rules are those of bpf/pairing.h. This finds the waiters for them, as the hooks do. */
#include "files/replay.h"

#include <sys/param.h>

#include "files/lockdep.h"
#include "files/replay_rows.h"

/* A task, or a CPU. A recording without CPUs has each task spin on one of its own. */
struct party {
	struct waiter sleeping;
	struct cpu_waiters spinning;
	struct held_locks held[NR_CONTEXTS];
	bool seen[NR_CONTEXTS];
	uint64_t last_loss;
};

struct replay {
	struct profile *profile;
	const struct replay_source *source;
	const struct reading *reading;
	struct replay_rows *rows;
	bool waits_are_lockdeps;
	uint64_t first, last;
	struct map by_id;
	vec(struct party *) parties;
	vec(struct event) begins; /* each place for a wait has one, which is its row, from 1 */
};

static struct party *find_party(struct replay *replay, uint64_t id)
{
	struct party *party = map_get_number(&replay->by_id, id);

	if (!party) {
		party = *map_at_number(&replay->by_id, id) = xcalloc(1, sizeof(*party));
		vec_push(&replay->parties, party);
	}
	return party;
}

static struct party *cpu_of(struct replay *replay, const struct event *event)
{
	return find_party(replay, event->cpu == NO_CPU ? event->id : 1ULL << 32 | event->cpu);
}

/* In an interrupt the task is a bystander, and all idle tasks have one id. */
static struct party *task_of(struct replay *replay, const struct event *event)
{
	return event->context == CONTEXT_TASK && event->id ? find_party(replay, event->id) : NULL;
}

static void follow_begin(struct replay *replay, const struct event *event)
{
	struct party *cpu = cpu_of(replay, event), *task = task_of(replay, event);
	uint8_t type = lock_type_of(event->value);
	bool spins = lock_type_spins(type);
	struct waiter *waiter = &cpu->spinning.contexts[event->context];
	struct wait *wait;
	uint32_t lost = 0;

	/* On PREEMPT_RT a softirq sleeps as the task that it borrows. */
	if (!spins) {
		waiter = &find_party(replay, event->id)->sleeping;
		wait = waiter_continued(waiter, event->lock, event->value, true);
		if (wait) {
			wait_change_phase(wait, event->time);
			return;
		}
	}
	(task ?: cpu)->seen[event->context] = true;
	wait = waiter_make_room(waiter, event->lock, type, &lost);
	lost += cpu_drop_from(&cpu->spinning, spins ? event->context + 1 : CONTEXT_TASK);
	replay->profile->failures[FAILURE_CONTENDED] += lost;
	wait->nested = (wait == &waiter->inner && waiter->outer.lock) ||
		       (spins && task && !waiter_is_idle(&task->sleeping));
	if (!wait->row) {
		vec_push(&replay->begins, *event);
		wait->row = replay->begins.nr;
	}
	replay->begins.items[wait->row - 1] = *event;
	wait_open(wait, event->lock, event->value, event->id, event->time);
	replay_rows_note(replay->rows, event, wait->nested);
}

static void finish(struct replay *replay, struct wait *wait, uint64_t now, uint8_t flags)
{
	const struct event *begin = &replay->begins.items[wait->row - 1];
	struct span span;

	wait_close(wait);
	if (!wait_measure(wait, now, &span)) {
		replay->profile->failures[FAILURE_TIME]++;
		return;
	}
	if (wait->nested && span.total >= replay->reading->min_wait &&
	    (waiter_enclose(&cpu_of(replay, begin)->spinning.contexts[begin->context], &span) ||
	     waiter_enclose(&find_party(replay, begin->id)->sleeping, &span)))
		flags |= ENTRY_NESTED;
	replay_rows_add(replay->rows, begin, &span, flags);
}

static void follow_end(struct replay *replay, const struct event *event)
{
	struct party *cpu = cpu_of(replay, event);
	struct profile *profile = replay->profile;
	uint32_t lost = 0;
	struct wait *wait = waiter_match(&cpu->spinning.contexts[event->context], event->lock,
					 event->id, &lost);
	bool *seen;

	if (!wait)
		wait = waiter_match(&find_party(replay, event->id)->sleeping, event->lock,
				    event->id, &lost);
	profile->costs[COST_WAITS]++;
	profile->failures[FAILURE_CONTENDED] += lost;
	if (wait && cpu->last_loss > wait->start) {
		/* Its own end may be among the lost records, and this one another wait's. */
		profile->failures[FAILURE_CONTENDED] += wait_drop(wait);
	} else if (wait) {
		finish(replay, wait, event->time, event->value ? ENTRY_FAILED : 0);
	} else {
		seen = &(task_of(replay, event) ?: cpu)->seen[event->context];
		++*(*seen ? &profile->failures[FAILURE_ACQUIRED] : &profile->remarks[REMARK_EARLY]);
		*seen = true;
	}
}

/* Where a recording has both kinds of events, lockdep's are only checked for their order. */
static void follow_lockdep(struct replay *replay, const struct event *event)
{
	struct party *party = task_of(replay, event) ?: cpu_of(replay, event);
	const struct event *begin;
	enum failure failure = lockdep_check(&party->held[event->context], event, &begin);

	if (failure != NR_FAILURES)
		replay->profile->failures[failure]++;
	if (!replay->waits_are_lockdeps)
		return;
	if (event->kind == EVENT_CONTENDED)
		replay_rows_note(replay->rows, event, false);
	replay->profile->costs[COST_WAITS] += !!begin;
	if (begin && event->time < begin->time)
		replay->profile->failures[FAILURE_TIME]++;
	else if (begin)
		replay_rows_add(replay->rows, begin,
				&(struct span){ .total = event->time - begin->time },
				event->kind == EVENT_RELEASE ? ENTRY_FAILED : 0);
}

void replay_event(struct replay *replay, const struct event *event)
{
	if (event->time) {
		replay->first = MIN(replay->first, event->time);
		replay->last = MAX(replay->last, event->time);
	}
	if (event->kind == EVENT_LOSS)
		cpu_of(replay, event)->last_loss = event->time;
	if (event->kind == EVENT_BEGIN)
		follow_begin(replay, event);
	else if (event->kind == EVENT_END)
		follow_end(replay, event);
	else if (event->kind >= EVENT_ACQUIRE && event->kind <= EVENT_RELEASE)
		follow_lockdep(replay, event);
	else
		replay_rows_note(replay->rows, event, false);
}

/* After a loss, a wait that is still open has most likely lost its end. */
static void finish_waiter(struct replay *replay, struct waiter *waiter)
{
	if (replay->profile->remarks[REMARK_LOST_RECORDS])
		replay->profile->failures[FAILURE_CONTENDED] += waiter_drop(waiter);
	if (waiter->inner.lock)
		finish(replay, &waiter->inner, replay->last, ENTRY_UNFINISHED);
	if (waiter->outer.lock)
		finish(replay, &waiter->outer, replay->last, ENTRY_UNFINISHED);
}

static void finish_lockdep(struct replay *replay, const struct held_locks *held)
{
	vec_for_each(lock, held)
		if (lock->last == EVENT_CONTENDED && replay->waits_are_lockdeps)
			replay_rows_add(
				replay->rows, &lock->contended,
				&(struct span){ .total = replay->last - lock->contended.time },
				ENTRY_UNFINISHED);
}

void replay_finish(struct replay *replay)
{
	const struct perf_header *header = replay->source->header;
	struct run run = { header->host, header->release, header->build_id.text,
			   header->command_line, .min_wait = replay->reading->min_wait };

	replay_rows_stop(replay->rows, replay->last);
	/* Finishing a wait can add a party. */
	for (size_t i = 0; i < replay->parties.nr; i++) {
		for (int context = NR_CONTEXTS; context-- > 0;) {
			finish_waiter(replay,
				      &replay->parties.items[i]->spinning.contexts[context]);
			finish_lockdep(replay, &replay->parties.items[i]->held[context]);
		}
	}
	for (size_t i = 0; i < replay->parties.nr; i++)
		finish_waiter(replay, &replay->parties.items[i]->sleeping);
	replay_rows_finish(replay->rows);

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

	*replay = (struct replay){ profile,
				   source,
				   reading,
				   replay_rows_new(profile, source, reading),
				   !perf_header_has(source->header, EVENT_BEGIN),
				   UINT64_MAX };
	return replay;
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;
	vec_for_each(party, &replay->parties) {
		for (int context = 0; context < NR_CONTEXTS; context++)
			vec_free(&(*party)->held[context]);
		free(*party);
	}
	vec_free(&replay->parties);
	vec_free(&replay->begins);
	map_free(&replay->by_id);
	replay_rows_free(replay->rows);
	free(replay);
}
