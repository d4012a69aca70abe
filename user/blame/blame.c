// SPDX-License-Identifier: BSD-2-Clause
#include "blame/blame.h"

#include <sys/param.h>

#include "base/map.h"
#include "blame/evidence.h"
#include "blame/last_waiters.h"
#include "profile/reason.h"

#define BUCKET_BITS 12

struct blame {
	blame_receiver *receive;
	void *context;
	uint64_t now;
	struct contest *contests[1 << BUCKET_BITS], *spare;
	struct rivals rivals[1 << BUCKET_BITS];
	struct map actors, steps;
	struct arena arena;
	struct shares shares;
	vec(struct actor *) all_actors;
};

static size_t bucket_of_key(uint64_t key)
{
	return key * 0x9e3779b97f4a7c15ULL >> (64 - BUCKET_BITS);
}

static struct contest **contest_link(struct blame *blame, uint64_t key)
{
	struct contest **link = &blame->contests[bucket_of_key(key)];

	while (*link && (*link)->key != key)
		link = &(*link)->next;
	return link;
}

static struct contest *find_contest(struct blame *blame, uint64_t lock, bool spins)
{
	return *contest_link(blame, contest_key(lock, spins));
}

static struct actor *find_actor(struct blame *blame, uint32_t id)
{
	struct actor **actor = (struct actor **)map_at_number(&blame->actors, id);

	if (!*actor) {
		*actor = arena_alloc(&blame->arena, sizeof(**actor));
		(*actor)->id = id;
		vec_push(&blame->all_actors, *actor);
	}
	return *actor;
}

static struct contest *open_contest(struct blame *blame, const struct journal_entry *begin,
				    const struct actor *waiter)
{
	uint64_t key = contest_key(begin->lock, lock_type_spins(begin->type));
	struct contest **link = contest_link(blame, key), *contest = *link;

	if (contest)
		return contest;
	contest = blame->spare ?: xcalloc(1, sizeof(*contest));
	blame->spare = contest->next;
	contest->next = NULL;
	contest->lock = begin->lock;
	contest->key = key;
	contest_restart(contest, blame->now);
	if (!begin->other)
		rivals_guess_holder(&blame->rivals[bucket_of_key(key)], contest, waiter,
				    blame->now);
	return *link = contest;
}

/* Drops the actor's innermost waits, down to @nr, and the contests that are over with them. */
static void drop_waits(struct blame *blame, struct actor *actor, unsigned int nr)
{
	while (actor->nr_waits > nr) {
		struct waiting *waiting = &actor->waits[--actor->nr_waits];
		struct contest *contest = waiting->contest;

		vec_free(&waiting->shares);
		vec_for_each(each, &contest->waits)
			if (*each == waiting)
				*each = contest->waits.items[--contest->waits.nr];
		if (contest->waits.nr)
			continue;
		contest_restart(contest, blame->now);
		*contest_link(blame, contest->key) = contest->next;
		contest->next = blame->spare;
		blame->spare = contest;
	}
}

static struct waiting *find_wait(struct actor *actor, const struct contest *contest)
{
	for (unsigned int i = actor->nr_waits; i-- > 0;)
		if (actor->waits[i].contest == contest)
			return &actor->waits[i];
	return NULL;
}

static void note_owner(struct blame *blame, struct contest *contest,
		       const struct journal_entry *entry)
{
	if (contest && entry->other && entry->other != entry->actor)
		saw_owner(contest, find_actor(blame, entry->other), blame->now, entry->state);
}

static void follow_begin(struct blame *blame, struct actor *actor,
			 const struct journal_entry *entry)
{
	struct contest *contest;
	struct waiting *waiting;

	/* Any wait that this one is not within has lost its end. */
	drop_waits(blame, actor, entry->flags & ENTRY_NESTED ? MAX_NESTING - 1 : 0);
	contest = open_contest(blame, entry, actor);
	saw_wait(contest, actor, blame->now);
	note_owner(blame, contest, entry);
	for_each_held(held, actor)
		contest_cut(held, blame->now);

	waiting = &actor->waits[actor->nr_waits++];
	*waiting = (struct waiting){ contest, actor, blame->now, .settled = blame->now,
				     .type = entry->type };
	vec_push(&contest->waits, waiting);
}

/* Fills blame->shares with the wait's time from @start on. @waiting is NULL if it is not known. */
static void settle(struct blame *blame, struct waiting *waiting, uint64_t start, uint64_t end,
		   bool got_it)
{
	struct shares *shares = &blame->shares;
	uint64_t left = end - start, blocked_until = end;

	shares->nr = 0;
	if (waiting) {
		vec_for_each(share, &waiting->shares)
			vec_push(shares, *share);
		/*
		 * Readers are let in together. The one that runs first does not hold up the rest.
		 */
		if (got_it && (waiting->type & LOCK_READER) &&
		    waiting->woken > MAX(start, waiting->settled))
			blocked_until = MIN(end, waiting->woken);
		contest_settle(waiting->contest, waiting, MAX(start, waiting->settled),
			       blocked_until, shares);
	}
	if (blocked_until < end)
		vec_push(shares,
			 (struct share){ .state = STATE_HANDOVER, .time = end - blocked_until });

	/*
	 * The journal's begin lies a little before the wait's own start, and may be out of order.
	 */
	vec_for_each(share, shares) {
		share->time = MIN(share->time, left);
		left -= share->time;
	}
	if (left || !shares->nr)
		vec_push(shares, (struct share){ .time = left });
	shares_tidy(shares);
}

/* A copy of @step and what follows it, up to where it comes back to @origin in a deadlock. */
static const struct step *keep_chain(struct blame *blame, struct step step,
				     const struct actor *origin, unsigned int length)
{
	if (step.next && step.holder != origin && length > 1)
		step.next = keep_chain(blame, *step.next, origin, length - 1);
	else
		step.next = NULL;
	return map_intern(&blame->steps, &step, sizeof(step));
}

/* Tells the locks that the waiter holds what has held it up, which blame->shares say. */
static void pass_on_chain(struct blame *blame, const struct waiting *waiting)
{
	const struct share *main = shares_main(&blame->shares);
	const struct step step = { main->holder,  main->chain, waiting->contest->lock, main->stack,
				   waiting->type, main->state, main->observed };
	const struct step *chain = keep_chain(blame, step, waiting->actor, MAX_CHAIN);

	for_each_held(held, waiting->actor) {
		if (held == waiting->contest)
			continue;
		for_each_in_tenure(segment, held)
			if (segment == contest_last(held) || segment[1].start > waiting->began)
				segment->share.chain = chain;
	}
}

static void follow_end(struct blame *blame, struct actor *actor, const struct journal_entry *entry)
{
	bool spins = lock_type_spins(entry->type), got_it = !(entry->flags & ENTRY_FAILED);
	uint64_t key = contest_key(entry->lock, spins);
	struct contest *contest = *contest_link(blame, key);
	struct waiting *waiting = find_wait(actor, contest);
	bool is_link = waiting == actor->waits && actor->held &&
		       (actor->held != contest || contest->next_held);

	if (entry->flags & ENTRY_GOES_ON) {
		settle(blame, waiting, entry->start, entry->time, false);
		blame->receive(blame->context, entry, &blame->shares);
		return;
	}
	if (got_it && contest)
		saw_acquire(contest, actor, blame->now, entry->type, entry->stack);
	if (got_it && (spins || entry->type == LOCK_MUTEX))
		rivals_note(&blame->rivals[bucket_of_key(key)], key,
			    (struct rival){ actor, blame->now, entry->stack });

	if (entry->row != NO_ROW_YET) {
		settle(blame, waiting, entry->start, entry->time, got_it);
		blame->receive(blame->context, entry, &blame->shares);
	} else if (is_link) {
		settle(blame, waiting, waiting->began, blame->now, got_it);
	}
	if (is_link) {
		pass_on_chain(blame, waiting);
		for_each_held(held, actor)
			contest_cut(held, blame->now)->chain = NULL;
	}
	if (waiting)
		drop_waits(blame, actor, waiting - actor->waits);
}

static void follow_release(struct blame *blame, struct actor *actor,
			   const struct journal_entry *entry)
{
	struct contest *contest = find_contest(blame, entry->lock, false);
	struct waiting *waiting;

	if (entry->kind == ENTRY_RELEASE) {
		contest = find_contest(blame, entry->lock, true) ?: contest;
	} else {
		waiting = find_wait(find_actor(blame, entry->other), contest);
		if (waiting)
			waiting->woken = blame->now;
		/* An interrupt that wakes a waiter is mostly its timeout. */
		if (actor->id & ACTOR_ON_CPU)
			return;
	}
	/* A waiter that gives up, or finds the lock free, wakes those behind it. */
	if (contest && !find_wait(actor, contest))
		saw_release(contest, actor, blame->now, entry);
}

static void follow_state(struct blame *blame, struct actor *actor,
			 const struct journal_entry *entry)
{
	struct contest *contest = entry->lock ? find_contest(blame, entry->lock, false) : NULL;

	if (contest)
		saw_mmap_held(contest, actor);
	for_each_held(held, actor)
		if (!contest_spins(held))
			saw_state(held, blame->now, entry);
}

void blame_follow(struct blame *blame, const struct journal_entry *entry)
{
	struct actor *actor = find_actor(blame, entry->actor);
	struct contest *contest;

	blame->now = MAX(blame->now, entry->time);
	switch (entry->kind) {
	case ENTRY_BEGIN:
		follow_begin(blame, actor, entry);
		break;
	case ENTRY_PHASE:
		note_owner(blame, find_contest(blame, entry->lock, false), entry);
		break;
	case ENTRY_END:
		follow_end(blame, actor, entry);
		break;
	case ENTRY_HOLD:
		contest = find_contest(blame, entry->lock, false);
		if (contest)
			saw_mmap_taken(contest, actor, blame->now);
		break;
	case ENTRY_RELEASE:
	case ENTRY_WAKE:
		follow_release(blame, actor, entry);
		break;
	case ENTRY_STATE:
		follow_state(blame, actor, entry);
		break;
	case ENTRY_THREAD:
		actor->thread = entry->name;
		actor->cgroup = entry->cgroup;
		break;
	case ENTRY_PROCESS:
		actor->process = entry->name;
		actor->is_named = true;
		actor->version++;
		break;
	}
}

void blame_link_open_waits(struct blame *blame, uint64_t now)
{
	blame->now = MAX(blame->now, now);
	/* Each round makes the chains one step longer. */
	for (int round = 0; round < MAX_CHAIN; round++) {
		vec_for_each(actor, &blame->all_actors) {
			struct waiting *waiting = (*actor)->waits;

			if (!(*actor)->nr_waits || !(*actor)->held)
				continue;
			settle(blame, waiting, waiting->began, blame->now, false);
			pass_on_chain(blame, waiting);
		}
	}
}

void blame_forget(struct blame *blame)
{
	vec_for_each(actor, &blame->all_actors)
		drop_waits(blame, *actor, 0);
}

static void list_stacks(const struct share *share, void (*keep)(void *, uint32_t), void *context)
{
	keep(context, share->site);
	keep(context, share->stack);
	for (const struct step *step = share->chain; step; step = step->next)
		keep(context, step->stack);
}

void blame_list_stacks(const struct blame *blame, void (*keep)(void *context, uint32_t id),
		       void *context)
{
	for (size_t i = 0; i < ARRAY_SIZE(blame->contests); i++) {
		for (const struct contest *contest = blame->contests[i]; contest;
		     contest = contest->next) {
			vec_for_each(segment, &contest->log)
				list_stacks(&segment->share, keep, context);
			vec_for_each(waiting, &contest->waits)
				vec_for_each(share, &(*waiting)->shares)
					list_stacks(share, keep, context);
		}
	}
}

size_t blame_size(const struct blame *blame)
{
	return blame->actors.nr + blame->steps.nr;
}

struct blame *blame_new(blame_receiver *receive, void *context)
{
	struct blame *blame = xcalloc(1, sizeof(*blame));

	blame->receive = receive;
	blame->context = context;
	return blame;
}

void blame_free(struct blame *blame)
{
	if (!blame)
		return;
	blame_forget(blame);
	while (blame->spare) {
		struct contest *contest = blame->spare;

		blame->spare = contest->next;
		vec_free(&contest->waits);
		vec_free(&contest->log);
		free(contest);
	}
	vec_free(&blame->all_actors);
	vec_free(&blame->shares);
	map_free(&blame->actors);
	map_free(&blame->steps);
	arena_free(&blame->arena);
	free(blame);
}
