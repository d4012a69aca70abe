// SPDX-License-Identifier: BSD-2-Clause
/* Frees the lockers and the steps of chains that nothing refers to any more. */
#include <string.h>

#include "base/units.h"
#include "blame/blame.h"
#include "blame/handoff.h"
#include "blame/registry.h"

/*
 * A sweep runs once the lockers and steps exceed twice what the last sweep kept by this many. It is
 * small because each interval walks all lockers.
 */
#define MAX_UNUSED 8192

/*
 * A locker that was seen this recently is kept: more of its events may be in flight, with no name
 * event before them.
 */
#define RECENT NS_PER_SEC

static void mark(const struct blame *blame, const struct locker *locker)
{
	if (locker)
		((struct locker *)locker)->last_seen = blame->now;
}

static const struct step *copy_chain(struct blame *blame, const struct step *step)
{
	struct step copy;

	if (!step)
		return NULL;
	copy = *step;
	copy.next = copy_chain(blame, step->next);
	mark(blame, step->holder);
	return map_intern(&blame->steps, &copy, sizeof(copy));
}

static void mark_share(void *blame, struct share *share)
{
	mark(blame, share->holder);
	mark(blame, share->queued_writer);
	share->chain = copy_chain(blame, share->chain);
}

static bool is_recent(const struct blame *blame, const struct locker *locker)
{
	return locker->last_seen + RECENT > blame->now;
}

static void mark_used(struct blame *blame)
{
	struct map old_steps = blame->steps;

	vec_for_each(each, &blame->all_lockers) {
		struct locker *locker = *each;

		if (locker->nr_waits || locker->held)
			mark(blame, locker);
		if (!is_recent(blame, locker)) {
			handoff_free(locker->handoff);
			locker->handoff = NULL;
		}
	}
	for_each_lock(lock, blame) {
		mark(blame, lock->previous);
		vec_for_each(holds, &lock->holds)
			mark(blame, holds->holder);
	}
	blame->steps = (struct map){};
	blame_visit_shares(blame, mark_share, blame);
	map_free(&old_steps);
}

static void free_unmarked(struct blame *blame)
{
	struct map old_lockers = blame->lockers;
	size_t kept = 0;

	blame->lockers = (struct map){};
	vec_for_each(each, &blame->all_lockers) {
		struct locker *locker = *each;

		if (!is_recent(blame, locker)) {
			free(locker);
			continue;
		}
		if (map_get_number(&old_lockers, locker->id) == locker)
			*map_at_number(&blame->lockers, locker->id) = locker;
		blame->all_lockers.items[kept++] = locker;
	}
	blame->all_lockers.nr = kept;
	map_free(&old_lockers);
	memset(blame->last_waiters, 0, sizeof(blame->last_waiters));
}

static size_t size_of(const struct blame *blame)
{
	return blame->all_lockers.nr + blame->steps.nr;
}

bool blame_sweep(struct blame *blame)
{
	if (size_of(blame) < 2 * blame->size_after_sweep + MAX_UNUSED)
		return false;
	mark_used(blame);
	free_unmarked(blame);
	blame->size_after_sweep = size_of(blame);
	return true;
}
