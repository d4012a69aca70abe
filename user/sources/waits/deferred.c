// SPDX-License-Identifier: BSD-2-Clause
#include "sources/waits/deferred.h"

#include <string.h>

#include "hooks/attributes.h"
#include "sources/sleeps/stuck.h"

/* How many stacks a round reads. A sleep that is not young is likely to be in the next round too. */
#define MOST_YOUNG	   64
#define MOST_OLD	   1024
#define MOST_IN_LAST_ROUND 8192

void deferred_sleeps_begin_round(struct deferred_sleeps *sleeps, uint64_t now, bool is_last)
{
	map_free(&sleeps->earlier);
	map_free(&sleeps->by_futex);
	sleeps->earlier = sleeps->known;
	sleeps->known = (struct map){};
	sleeps->now = now;
	sleeps->is_last = is_last;
	sleeps->nr_read = 0;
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
}

/* Fills in the parts of @subject that the hooks would have read from the task. */
static void name_waiter(struct naming *naming, struct subject *subject, const struct wait *wait,
			const struct sleep *sleep, const struct task_record *task)
{
	struct row_attributes attributes = {};

	subject->host = profile_string(naming->profile, naming->host);
	subject->cpu = wait->cpu;
	if (!task) {
		subject->lost |= TASK_KEYS;
		return;
	}
	subject->thread = name_task(naming, &task->thread);
	subject->process = name_task(naming, &task->process);
	subject->cgroup = name_cgroup(naming, task->cgroup);
	attributes.values[ATTRIBUTE_NODE].words[0] = sleep->node;
	attributes.values[ATTRIBUTE_SYSCALL].syscall.number = sleep->syscall;
	memcpy(attributes.values[ATTRIBUTE_COMM].words, task->thread.comm, COMM_LEN);
	subject->attributes = name_attributes(naming->profile, naming->symbols, &attributes);
}

/* Returns false if the task has run, or its stack cannot be read just now. */
static bool read_sleep(struct naming *naming, const struct task_record *task, uint32_t event,
		       struct examined_sleep *sleep)
{
	struct stuck_thread stuck = { .task = *task, .group = GROUP_USER, .event = event };
	enum stuck_state state = stuck_examine(naming, &stuck, NULL);

	if (state == HAS_RUN || state == SLEEPS_UNREAD)
		return false;
	*sleep = (struct examined_sleep){ .class = SLEEP_IGNORED,
					  .subject = { .stack = stuck.subject.stack,
						       .lock = stuck.subject.lock,
						       .type = stuck.subject.type } };
	if (state != WAITS_FOR_LOCK)
		sleep->subject.type = WAIT_FUTEX_SLEEP;
	if (state != IDLES)
		sleep->class = state == WAITS_FOR_LOCK ? SLEEP_LOCK : SLEEP_UNCLASSIFIED;
	return true;
}

struct examined_sleep deferred_sleeps_examine(struct deferred_sleeps *sleeps, struct naming *naming,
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
		known = read_sleep(naming, task, sleep->word.event, &found) ? &found : NULL;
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
