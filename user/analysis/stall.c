// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/stall.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/units.h"

/* Long waits that follow each other this closely are one stall. */
#define MAX_PAUSE NS_PER_SEC

static bool is_same_lock(const struct lock *a, const struct lock *b)
{
	return a && b && a->address == b->address && a->address_space == b->address_space;
}

bool is_deadlocked(const struct result *result, const struct slow *wait)
{
	vec_for_each(step, &result->deadlocks)
		if (step->subject.thread == wait->subject.thread)
			return true;
	return false;
}

bool is_in_chain(const struct slow *wait, const struct slow *other)
{
	if (other->start > wait->start + wait->length || wait->start > other->start + other->length)
		return false;
	for (const struct link *link = wait->reason.chain; link; link = link->next)
		if (link->state != STATE_QUEUED && is_same_lock(link->lock, other->subject.lock))
			return true;
	return false;
}

/* A task that was blocked in the kernel before tracing has no known lock. All such count as one. */
static struct stalled_lock identify(const struct lock *lock)
{
	return lock ? (struct stalled_lock){ lock->address_space, lock->address } :
		      (struct stalled_lock){};
}

static bool is_lock(const struct stalled_lock *known, const struct lock *lock)
{
	const struct stalled_lock other = identify(lock);

	return known->address == other.address && known->address_space == other.address_space;
}

/* Returns whether the lock was stalled already when @wait began. */
static bool note_lock(struct stall_finder *finder, const struct lock *lock, const struct slow *wait)
{
	struct stalled_lock fresh = identify(lock);

	fresh.until = wait->unfinished ? finder->now : wait->start + wait->length;
	vec_for_each(known, &finder->locks) {
		if (is_lock(known, lock)) {
			bool was_stalled = wait->start < known->until + MAX_PAUSE;

			known->until = MAX(known->until, fresh.until);
			return was_stalled;
		}
	}
	vec_push(&finder->locks, fresh);
	return false;
}

static bool note_locks(struct stall_finder *finder, const struct slow *wait)
{
	bool is_known = note_lock(finder, wait->subject.lock, wait);

	for (const struct link *link = wait->reason.chain; link; link = link->next)
		if (link->state != STATE_QUEUED)
			is_known |= note_lock(finder, link->lock, wait);
	return is_known;
}

/* A later wait that overlaps a stall shows within one trigger of its start. */
static void forget_ended(struct stall_finder *finder, uint64_t now)
{
	size_t kept = 0;

	vec_for_each(known, &finder->locks)
		if (known->until + MAX_PAUSE + finder->trigger > now)
			finder->locks.items[kept++] = *known;
	finder->locks.nr = kept;
}

/* Deadlocks come first. Of those, and of blocked tasks, only a lower bound of the length is known. */
static void list_long_waits(struct slowest *waits, const struct result *result, uint64_t trigger)
{
	const struct run *run = result->profile->runs.items;
	uint64_t end = run->start + run->duration;

	vec_for_each(step, &result->deadlocks) {
		const struct subject *next = &deadlock_next(&result->deadlocks, step)->subject;
		struct slow wait = { step->subject, run->start, .is_dated = true,
				     .unfinished = true };

		wait.subject.holder = profile_holder(
			result->profile, &(struct holder){ next->thread, next->process });
		vec_push(waits, wait);
	}
	vec_for_each(slow, &result->slowest)
		if (slow->length >= trigger)
			vec_push(waits, *slow);
	vec_for_each(blocked, &result->blocked)
		if (blocked->at_least >= trigger)
			vec_push(waits, (struct slow){ blocked->subject,
						       end - blocked->at_least,
						       blocked->at_least,
						       { .time = blocked->at_least },
						       .is_dated = true,
						       .unfinished = !blocked->ended });
}

static uint32_t thread_of(const struct slow *wait)
{
	return wait->subject.thread ? wait->subject.thread->id : 0;
}

bool stall_finder_follow(struct stall_finder *finder, struct profile *interval, bool may_begin)
{
	struct result *result = query_run(
		&(struct query){ .nr_slowest = EVERY_WAIT, .filter = *finder->filter }, interval);
	const struct slow *first = NULL, *same = NULL;
	struct slowest waits = {};

	forget_ended(finder, interval->runs.items->start);
	finder->now = interval->runs.items->start + interval->duration;
	list_long_waits(&waits, result, finder->trigger);
	vec_for_each(wait, &waits)
		if (!note_locks(finder, wait) && may_begin && !first)
			first = wait;
	if (first) {
		finder->lock = identify(first->subject.lock);
		finder->thread = thread_of(first);
		finder->is_open = true;
	}
	vec_for_each(wait, &waits)
		if (finder->is_open && is_lock(&finder->lock, wait->subject.lock) &&
		    thread_of(wait) == finder->thread && (!same || wait->length > same->length))
			same = wait;
	finder->is_open = same && same->unfinished;
	if (same)
		interval->stall = (struct stall){ finder->trigger, *same };
	vec_free(&waits);
	result_free(result);
	return first;
}

void stall_finder_free(struct stall_finder *finder)
{
	vec_free(&finder->locks);
}

static void write_task(FILE *out, enum key key, const struct subject *subject)
{
	const struct key_value value = key_get(key, subject);

	if (value.task)
		fprintf(out, "%s (pid %d)", value.task->comm, value.task->pid);
	else
		fputs(value.placeholder ?: "a task", out);
}

const char *stall_text(const struct slow *wait, char buffer[STALL_TEXT_SIZE])
{
	const struct subject *subject = &wait->subject;
	const struct lock *lock = subject->lock;
	FILE *out = must(fmemopen(buffer, STALL_TEXT_SIZE, "w"));
	char time[TIME_TEXT_SIZE];

	write_task(out, KEY_THREAD, subject);
	fputs(!wait->unfinished ? " waited" : wait->length ? " had waited" : " was waiting", out);
	if (wait->length)
		fprintf(out, " %s%s", wait->unfinished ? "at least " : "",
			format_time_short(time, wait->length));
	fprintf(out, " for %s", lock && lock->name ? lock->name : "a lock");
	if (lock && lock->path)
		fprintf(out, " of %s", lock->path);
	if (subject->holder && !holder_is_handover(subject->holder)) {
		fputs(", held by ", out);
		write_task(out, KEY_HOLDER, subject);
	}
	fclose(out);
	return buffer;
}
