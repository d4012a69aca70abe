// SPDX-License-Identifier: BSD-2-Clause
#include "sources/waits/rounds.h"

#include <sys/param.h>

#include "base/units.h"

/* The mean time between rounds is at least this, and this many times as long as they take. */
#define PERIOD		 (8 * NS_PER_MS)
#define QUIET_PERIOD	 (30 * NS_PER_MS) /* once no round has found a waiter for QUIET_TIME */
#define QUIET_TIME	 NS_PER_SEC
#define RECORDERS_PERIOD (50 * NS_PER_MS)
#define COST_FACTOR	 50

static bool is_quiet(const struct rounds *rounds, const struct capture_context *context,
		     uint64_t now)
{
	return now - MAX(rounds->last_sighting, context->start) > QUIET_TIME;
}

uint64_t round_begin(struct rounds *rounds, const struct capture_context *context, uint64_t now,
		     struct sightings *found)
{
	struct event_log *log = context->hooks->log;
	struct logged_round round = {};

	rounds->began = monotonic_ns();
	if (!event_log_is_replayed(log) && now >= rounds->next) {
		bool has_process =
			notified_threads_find(user_stacks_processes(context->naming.user_stacks),
					      now, is_quiet(rounds, context, now), found);

		/* A process that has gone needs one more round, which ends its waits. */
		if (has_process || (rounds->last && rounds->last_sighting == rounds->last))
			round.gap = now - MAX(rounds->last, context->start);
		round.nr_sightings = found->nr;
		rounds->last = now;
		if (found->nr)
			rounds->last_sighting = now;
	}
	event_log_fact(log, RECORD_ROUND, &round);
	for (size_t i = 0; i < MIN(round.nr_sightings, MAX_MANAGED_THREADS); i++) {
		if (i == found->nr)
			vec_push(found, (struct sighting){ .id = i });
		event_log_fact(log, RECORD_SIGHTING, &found->items[i]);
	}
	return round.gap;
}

/* The time depends little on what the last round has found, or the estimates would be too low. */
void round_end(struct rounds *rounds, const struct capture_context *context, uint64_t now)
{
	uint64_t period = is_quiet(rounds, context, now) ? QUIET_PERIOD : PERIOD;

	if (context->config->trigger)
		period = RECORDERS_PERIOD;
	rounds->mean_cost = (15 * rounds->mean_cost + monotonic_ns() - rounds->began) / 16;
	period = MAX(period, rounds->mean_cost * COST_FACTOR);
	rounds->next = now + period / 2 + scale(period, arc4random(), UINT32_MAX);
}
