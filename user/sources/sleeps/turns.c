// SPDX-License-Identifier: BSD-2-Clause
/* Decides which conditions and semaphores serve as locks or pools. bpf/abi/turns.h has the scheme. */
#include <sys/param.h>

#include "bpf/abi/turns.h"
#include "base/units.h"
#include "sources/sleeps/early.h"
#include "sources/source.h"

#define LOOK_INTERVAL (20 * NS_PER_MS)

/* A place is judged after so many turns over so long, by the percentage of its sleeping that they have ended. */
#define LEAST_TURNS	   12
#define LEAST_TIME	   (100 * NS_PER_MS)
#define LEAST_PERCENT	   70
#define LEAST_PERCENT_KEPT 35

/* Workers that have handed each other a burst of jobs then idle for longer than this, and than so many holds. */
#define LONGEST_PAUSE	(250 * NS_PER_MS)
#define HOLDS_PER_PAUSE 4

/* A pool has more holders at a time than this, on average and in percent. */
#define MOST_HOLDERS_OF_LOCK 130

/* In the event log, an enum inference lies above a stack's id. */
#define INFERENCE_SHIFT 32

/* A stack can have two places. It is a lock's for as long as either has turns. */
enum witness {
	FROM_EARLY_SLEEPS = 1,
	FROM_LATER_SLEEPS = 2,
};

struct turns {
	struct capture_context *context;
	struct turn_place *places;
	/* The place in each slot, if it is taken for a lock or a pool. */
	struct {
		uint32_t place, stack;
	} inferred[NR_TURN_PLACES];
	struct map witnesses; /* by stack: a set of enum witness */
	uint64_t last_look, nr_changes;
};

static int declare(struct hooks *hooks, const struct capture_config *config)
{
	if (hooks->settings.nr_budget_slots)
		hooks_add_table(hooks, "turn_places", NR_TURN_PLACES, sizeof(struct turn_place));
	return 0;
}

static void *open_source(struct capture_context *context)
{
	struct turns *turns;

	if (!context->hooks->settings.nr_budget_slots || !context->hooks->settings.user_locks)
		return NULL;
	turns = xcalloc(1, sizeof(*turns));
	turns->context = context;
	turns->places = hooks_table(context->hooks, "turn_places");
	return turns;
}

static bool has_paused(const struct turn_place *place, uint64_t now)
{
	return place->nr_turns &&
	       now > place->last_turn +
			       MAX(LONGEST_PAUSE, HOLDS_PER_PAUSE * place->held / place->nr_turns);
}

static enum inference judge(const struct turn_place *place, bool is_inferred, uint64_t now)
{
	uint64_t time = place->last_turn - place->first_turn;

	if (place->nr_turns < LEAST_TURNS || time < LEAST_TIME || has_paused(place, now) ||
	    percent_of(place->for_turns, place->slept) <
		    (is_inferred ? LEAST_PERCENT_KEPT : LEAST_PERCENT))
		return IS_NO_LOCK;
	if (percent_of(place->held, time) > MOST_HOLDERS_OF_LOCK)
		return IS_POOL;
	return 2 * place->nr_led > place->nr_turns ? IS_LED : IS_LOCK;
}

/* Returns the next change as it is logged, or 0. After a pause, a place needs new turns. */
static uint64_t find_change(struct turns *turns, uint64_t now)
{
	for (size_t i = 0; i < NR_TURN_PLACES; i++) {
		const struct turn_place place = turns->places[i];
		bool is_inferred = turns->inferred[i].place;
		enum inference inference = judge(&place, is_inferred, now);

		/* An evicted place could never be seen to pause. */
		if (is_inferred && turns->inferred[i].place != place.place) {
			turns->inferred[i].place = 0;
			return (uint64_t)IS_NO_LOCK << INFERENCE_SHIFT | turns->inferred[i].stack;
		}
		if (has_paused(&place, now) && (is_inferred || place.nr_turns >= LEAST_TURNS))
			turns->places[i] =
				(struct turn_place){ .place = place.place, .stack = place.stack };
		if (!place.stack || is_inferred == (inference != IS_NO_LOCK))
			continue;
		turns->inferred[i].place = is_inferred ? 0 : place.place;
		turns->inferred[i].stack = place.stack;
		return (uint64_t)inference << INFERENCE_SHIFT | place.stack;
	}
	return 0;
}

static void apply_change(struct turns *turns, uint32_t id, enum inference inference, uint64_t now)
{
	struct early_sleeps *early = turns->context->early_sleeps;
	struct naming *naming = &turns->context->naming;
	uintptr_t witness = id & IS_EARLY_PLACE ? FROM_EARLY_SLEEPS : FROM_LATER_SLEEPS, before;
	const struct stack *stack =
		witness == FROM_EARLY_SLEEPS ?
			early_sleeps_stack_at(early, id) :
			user_locks_condition(&naming->user_locks, naming->profile, id);
	void **witnesses;

	/* Followers are told from waiters by their holder's stack, which an early sleep lacks. */
	if (!stack || (inference == IS_LED && witness == FROM_EARLY_SLEEPS))
		return;
	witnesses = map_at_number(&turns->witnesses, (uintptr_t)stack);
	before = (uintptr_t)*witnesses;
	*witnesses = (void *)(inference == IS_NO_LOCK ? before & ~witness : before | witness);
	if ((before & ~witness) || (!before && inference == IS_NO_LOCK))
		return;
	user_locks_infer(&naming->user_locks, naming->profile, stack, inference);
	if (inference != IS_LED)
		early_sleeps_reclassify(early, stack, now);
}

static uint64_t drain(void *source, uint64_t now)
{
	struct turns *turns = source;
	struct naming *naming = &turns->context->naming;
	uint64_t change;

	if (now - turns->last_look < LOOK_INTERVAL)
		return UINT64_MAX;
	turns->last_look = now;
	while ((change = event_log_number(naming->hooks->log, RECORD_INFERENCE, turns->nr_changes,
					  find_change(turns, now)))) {
		turns->nr_changes++;
		apply_change(turns, change, (change >> INFERENCE_SHIFT) % NR_INFERENCES, now);
	}
	return UINT64_MAX;
}

/* A new profile has new stacks, so each place is judged again. */
static void resume(void *source, bool is_new)
{
	struct turns *turns = source;

	if (!is_new)
		return;
	memset(turns->inferred, 0, sizeof(turns->inferred));
	map_free(&turns->witnesses);
}

static void close_source(void *source)
{
	struct turns *turns = source;

	map_free(&turns->witnesses);
	free(turns);
}

const struct source_ops turns_source = {
	.declare = declare,
	.open = open_source,
	.drain = drain,
	.resume = resume,
	.close = close_source,
};
