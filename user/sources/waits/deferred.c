// SPDX-License-Identifier: BSD-2-Clause
#include "sources/waits/deferred.h"

#include "base/units.h"
#include "naming/open_sleeps.h"
#include "sources/sleeps/stuck.h"

/* How many stacks a round reads. A sleep that is not young is likely to be in the next round too. */
#define MOST_YOUNG	   64
#define MOST_OLD	   1024
#define MOST_IN_LAST_ROUND 8192

/* The holder of a younger wait is likely to show itself soon, as it releases the lock. */
#define LEAST_FOR_OWNER (100 * NS_PER_MS)

/* Reading a stack takes some 50 us, so only a round that @is_last reads thousands. */
static void begin_round(struct deferred_sleeps *sleeps, uint64_t now, bool is_last)
{
	map_free(&sleeps->earlier);
	map_free(&sleeps->by_futex);
	map_free(&sleeps->holds);
	sleeps->earlier = sleeps->known;
	sleeps->known = (struct map){};
	sleeps->now = now;
	sleeps->is_last = is_last;
	sleeps->nr_read = 0;
	sleeps->pauses_left = is_last ? MAX_RETRY_PAUSES : 0;
}

static bool sleep_is_young(const struct wait *wait, uint64_t now)
{
	return wait->start + 500 * NS_PER_MS > now;
}

static bool may_read(const struct deferred_sleeps *sleeps, const struct wait *wait)
{
	if (sleeps->is_last)
		return sleeps->nr_read < MOST_IN_LAST_ROUND;
	return sleeps->nr_read < (sleep_is_young(wait, sleeps->now) ? MOST_YOUNG : MOST_OLD);
}

void deferred_sleeps_free(struct deferred_sleeps *sleeps)
{
	map_free(&sleeps->known);
	map_free(&sleeps->earlier);
	map_free(&sleeps->by_futex);
	map_free(&sleeps->holds);
}

/* Fills in the parts of @subject that the hooks would have read from the task. */
static void name_waiter(struct naming *naming, struct subject *subject, const struct wait *wait,
			const struct sleep *sleep, const struct task_record *task)
{
	subject->host = profile_string(naming->profile, naming->host);
	subject->cpu = wait->cpu;
	if (!task) {
		subject->lost |= TASK_KEYS;
		return;
	}
	subject->thread = name_task(naming, &task->thread);
	subject->process = name_task(naming, &task->process);
	subject->cgroup = name_cgroup(naming, task->cgroup);
	name_futex_attributes(naming, subject, task, sleep->is_deferred ? sleep : NULL);
}

/* A timeout may have woken the thread. Its next sleep is the same wait if it is for that object. */
static enum stuck_state examine_retry(struct deferred_sleeps *sleeps, struct naming *naming,
				      struct stuck_thread *stuck, uint64_t object)
{
	enum stuck_state state;

	if (!stuck_await_sleep(naming->hooks, &stuck->task, &sleeps->pauses_left))
		return HAS_RUN;
	state = stuck_examine(naming, stuck, NULL);
	return stuck->object == object ? state : HAS_RUN;
}

/* Returns false if the task has run, or its stack cannot be read just now. */
static bool read_sleep(struct deferred_sleeps *sleeps, struct naming *naming,
		       const struct task_record *task, const struct sleep *open,
		       struct examined_sleep *sleep)
{
	const struct futex_word *word = &open->word;
	struct stuck_thread stuck = { .task = *task, .group = GROUP_USER, .event = word->event };
	enum stuck_state state = stuck_examine(naming, &stuck, NULL);

	if (state == HAS_RUN && open->may_fail && word->object)
		state = examine_retry(sleeps, naming, &stuck, word->object);
	if (state == HAS_RUN || state == SLEEPS_UNREAD || (stuck.is_partial && !sleeps->is_last))
		return false;
	/* It fell asleep idle. polled.c has the time since it was notified. */
	if (stuck.was_notified && word->object != stuck.object)
		state = IDLES;
	*sleep = (struct examined_sleep){ .class = SLEEP_IGNORED,
					  .subject = { .stack = stuck.subject.stack,
						       .lock = stuck.subject.lock,
						       .type = stuck.subject.type } };
	if (state != WAITS_FOR_LOCK)
		sleep->subject.type = WAIT_FUTEX_SLEEP;
	if (state != IDLES)
		sleep->class = state == WAITS_FOR_LOCK ? SLEEP_LOCK : SLEEP_UNCLASSIFIED;
	if (stuck.owner && naming->hooks->settings.holders.nr_entries)
		sleep->hold = stuck_look_at_owner(naming, &sleeps->holds,
						  stuck.subject.holder->thread->pid);
	return true;
}

/* Give it the oldest sleeps first. @task may be NULL. */
static struct examined_sleep examine(struct deferred_sleeps *sleeps, struct naming *naming,
				     const struct wait *wait, const struct sleep *sleep,
				     const struct task_record *task)
{
	const struct examined_sleep *known = map_get_pair(&sleeps->earlier, wait->tid, wait->start);
	void **alike =
		map_at_pair(&sleeps->by_futex, task ? task->process.id : 0, sleep->word.address);
	const struct examined_sleep unread = { .class = SLEEP_UNCLASSIFIED,
					       .subject.type = WAIT_FUTEX_SLEEP };
	struct examined_sleep found;

	if (!known && task && may_read(sleeps, wait)) {
		sleeps->nr_read++;
		known = read_sleep(sleeps, naming, task, sleep, &found) ? &found : NULL;
	}
	if (known) {
		struct examined_sleep *kept = arena_alloc(&sleeps->known.entries, sizeof(*kept));

		found = *kept = *known;
		*map_at_pair(&sleeps->known, wait->tid, wait->start) = kept;
		if (!*alike)
			*alike = kept;
	} else {
		found = *alike ? *(struct examined_sleep *)*alike : unread;
		found.subject.stack = NULL;
	}
	if (found.class == SLEEP_UNCLASSIFIED)
		found.subject.class = ROW_UNKNOWN;
	if (found.subject.lock)
		*map_at_number(&naming->locks_by_handle, wait->lock) = (void *)found.subject.lock;
	name_waiter(naming, &found.subject, wait, sleep, task);
	return found;
}

/* Only a wait for a lock is shown before tracing stops, so a young sleep may go by its prediction. */
static bool needs_examining(struct naming *naming, const struct open_wait *wait, uint64_t now,
			    bool is_last)
{
	if (!open_wait_lacks_stack(naming, &wait->copy))
		return naming->hooks->settings.holders.nr_entries &&
		       wait->copy.start + LEAST_FOR_OWNER <= now &&
		       open_wait_hides_owner(naming, &wait->copy, hooks_sleep_of(wait->live));
	return is_last || !sleep_is_young(&wait->copy, now) ||
	       open_wait_info(naming, &wait->copy, hooks_sleep_of(wait->live)).class == SLEEP_LOCK;
}

/* The budget counts an open sleep by the class in its slot. The next sleep in it overwrites that. */
static void correct_prediction(const struct open_wait *wait)
{
	struct sleep *sleep = (struct sleep *)hooks_sleep_of(wait->live);
	const struct sleep_info found = { .class = wait->examined.class,
					  .kind = wait->examined.subject.type };
	struct sleep_info predicted = { .word = __atomic_load_n(&sleep->info.word,
								__ATOMIC_ACQUIRE) };

	if (predicted.class != found.class &&
	    (wait->examined.subject.stack || found.class == SLEEP_IGNORED) && is_still_open(wait) &&
	    wait_is_deferred(wait->live) == wait_is_deferred(&wait->copy))
		__atomic_compare_exchange_n(&sleep->info.word, &predicted.word, found.word, false,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}

void deferred_sleeps_examine(struct deferred_sleeps *sleeps, struct naming *naming,
			     struct open_waits *open, uint64_t now, bool is_last)
{
	vec(struct open_wait *) deferred = {};
	struct snapshot snapshot = {};

	vec_for_each(wait, &open->all)
		if (needs_examining(naming, wait, now, is_last))
			vec_push(&deferred, wait);
	if (deferred.nr)
		snapshot_take(&snapshot, naming->hooks, SNAPSHOT_WAITERS);
	vec_sort(&deferred, compare_starts);
	begin_round(sleeps, now, is_last);
	vec_for_each(each, &deferred) {
		struct open_wait *wait = *each;

		/* Otherwise the snapshot may be of the thread's next sleep. */
		if (!is_still_open(wait))
			continue;
		wait->examined = examine(sleeps, naming, &wait->copy, hooks_sleep_of(wait->live),
					 snapshot_find(&snapshot, wait->copy.tid));
		correct_prediction(wait);
	}
	free(snapshot.items);
	vec_free(&deferred);
}
