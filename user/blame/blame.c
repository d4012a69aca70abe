// SPDX-License-Identifier: BSD-2-Clause
#include "blame/blame.h"

#include <sys/param.h>

#include "base/units.h"
#include "blame/follow.h"
#include "blame/handoff.h"
#include "blame/settle.h"

/*
 * Not all waiters of a sampled lock have a begin event, so its state is kept for this long after
 * its last sample, even with no known waiter.
 */
#define SAMPLED_LOCK_LIFETIME NS_PER_SEC

/* Its lock has no other waiter, so no event that has come in between is about that lock. */
static void follow_late_event(struct blame *blame, const struct holder_event *event)
{
	uint64_t now = blame->now;

	blame->now = event->time;
	follow_event(blame, event);
	blame->now = now;
}

void blame_follow(struct blame *blame, const struct holder_event *event)
{
	blame->now = MAX(blame->now, event->time);
	if (blame->now > blame->next_expiry) {
		blame_expire_locks(blame, blame->now - MIN(blame->now, SAMPLED_LOCK_LIFETIME));
		blame->next_expiry = blame->now + SAMPLED_LOCK_LIFETIME;
	}
	if (event->flags & EVENT_IS_LATE && event->kind < HOLDER_THREAD_NAME)
		follow_late_event(blame, event);
	else
		follow_event(blame, event);
}

void blame_link_open_waits(struct blame *blame, uint64_t now)
{
	vec(const struct waiting *) links = {};

	blame->now = MAX(blame->now, now);
	vec_for_each(locker, &blame->all_lockers)
		if ((*locker)->nr_waits && (*locker)->held)
			vec_push(&links, (*locker)->waits[0]);
	/* Each round makes the chains one step longer. */
	for (int round = 0; round < MAX_CHAIN; round++) {
		vec_for_each(link, &links) {
			blame_settle(blame, *link, (*link)->began, blame->now,
				     &(struct holder_event){ .flags = END_FAILED });
			blame_pass_on_chain(blame, *link);
		}
	}
	vec_free(&links);
}

void blame_drop_wait(struct blame *blame, uint32_t locker, uint64_t lock)
{
	struct locker *waiter = blame_find_locker(blame, locker);

	for (unsigned int depth = 0; depth < waiter->nr_waits; depth++)
		if (waiter->waits[depth]->lock->lock == lock)
			blame_drop_waits(blame, waiter, depth);
}

void blame_follow_coarsely(struct blame *blame, const struct holder_event *end)
{
	blame->is_coarse = true;
	blame_follow(blame, end);
	blame->is_coarse = false;
}

void blame_forget(struct blame *blame)
{
	vec_for_each(locker, &blame->all_lockers)
		blame_drop_waits(blame, *locker, 0);
	blame_expire_locks(blame, UINT64_MAX);
}

struct stack_lister {
	void (*keep)(void *context, uint32_t id);
	void *context;
};

static void list_stacks(void *context, struct share *share)
{
	const struct stack_lister *lister = context;

	lister->keep(lister->context, share->site);
	lister->keep(lister->context, share->stack);
	for (const struct step *step = share->chain; step; step = step->next)
		lister->keep(lister->context, step->stack);
}

void blame_list_stacks(const struct blame *blame, void (*keep)(void *context, uint32_t id),
		       void *context)
{
	struct stack_lister lister = { .keep = keep, .context = context };

	blame_visit_shares(blame, list_stacks, &lister);
	for_each_lock(lock, blame)
		vec_for_each(holds, &lock->holds)
			keep(context, holds->site);
}

struct blame *blame_new(blame_receiver *receive, void *context, uint64_t tick_seed)
{
	struct blame *blame = xcalloc(1, sizeof(*blame));

	blame->tick_seed = tick_seed;
	blame->receive = receive;
	blame->context = context;
	return blame;
}

void blame_free(struct blame *blame)
{
	if (!blame)
		return;
	blame_forget(blame);
	while (blame->free_list) {
		struct lock_state *lock = blame->free_list;

		blame->free_list = lock->next;
		vec_free(&lock->holds);
		vec_free(&lock->log);
		free(lock);
	}
	vec_for_each(locker, &blame->all_lockers) {
		handoff_free((*locker)->handoff);
		free(*locker);
	}
	vec_free(&blame->all_lockers);
	vec_free(&blame->shares);
	map_free(&blame->lockers);
	map_free(&blame->steps);
	free(blame);
}
