// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/replay_gaps.h"

#include <inttypes.h>
#include <sys/param.h>

/* In less than this many nanoseconds, no task moves to another CPU, waits there, and comes back. */
#define MIN_ROUND_TRIP 10000

void replay_gaps_free(struct replay_gaps *gaps)
{
	map_free(&gaps->by_ring);
	arena_free(&gaps->arena);
}

static void follow(struct gap_state *state, const struct event *event)
{
	if (event->kind == EVENT_GAP_END) {
		state->nr_open -= !!state->nr_open;
		state->last_end = MAX(state->last_end, event->time);
		state->last_cause = event->value;
	} else if (!state->nr_open++ || event->time < state->open_since) {
		state->open_since = event->time;
		state->open_cause = event->value;
	}
}

void replay_gaps_follow(struct replay_gaps *gaps, const struct event *event)
{
	void **ring = map_at_number(&gaps->by_ring, event->lock);

	if (!*ring)
		*ring = arena_alloc(&gaps->arena, sizeof(struct gap_state));
	follow(*ring, event);
	follow(&gaps->anywhere, event);
}

void replay_gaps_check_cpus(struct replay_gaps *gaps)
{
	const uint64_t *failures = gaps->profile->failures;

	if (gaps->tasks_leave || !perf_header_lacks_cpus(gaps->header) ||
	    !(failures[FAILURE_CONTENDED] | failures[FAILURE_ACQUIRED]))
		return;
	gaps->tasks_leave = true;
	replay_gaps_follow(gaps, &(struct event){ .time = 1,
						  .lock = UNSEEN_RING,
						  .value = GAP_OTHER_CPU,
						  .kind = EVENT_GAP_BEGIN });
}

/* The gaps that could hide this wait's events. May be NULL. */
static const struct gap_state *gaps_for(const struct replay_gaps *gaps, const struct event *begin,
					bool may_migrate)
{
	if (!gaps->by_ring.nr)
		return NULL;
	if (may_migrate && !gaps->header->has_thread_rings)
		return &gaps->anywhere;
	return map_get_number(&gaps->by_ring, ring_of(gaps->header, begin->cpu, begin->tid));
}

enum gap_cause replay_gaps_between(const struct replay_gaps *gaps, const struct event *begin,
				   const struct event *event, bool may_migrate)
{
	bool has_stayed = event->cpu == begin->cpu && event->time - begin->time < MIN_ROUND_TRIP;
	const struct gap_state *state = gaps_for(gaps, begin, may_migrate && !has_stayed);

	if (state && state->nr_open)
		return state->open_cause;
	return state && state->last_end > begin->time ? state->last_cause : NR_GAP_CAUSES;
}

enum gap_cause replay_gaps_limit(const struct replay_gaps *gaps, const struct event *begin,
				 bool may_migrate, uint64_t *now)
{
	const struct gap_state *state = gaps_for(gaps, begin, may_migrate);

	if (state && state->last_end > begin->time)
		return state->last_cause;
	if (!state || !state->nr_open)
		return NR_GAP_CAUSES;
	*now = MIN(*now, state->open_since - 1);
	return *now > begin->time ? NR_GAP_CAUSES : state->open_cause;
}

bool replay_gaps_leave_out(struct replay_gaps *gaps, enum gap_cause cause)
{
	if (cause == NR_GAP_CAUSES)
		return false;
	gaps->left_out[cause]++;
	gaps->profile->failures[FAILURE_CONTENDED]++;
	return true;
}

void replay_gaps_explain(const struct replay_gaps *gaps)
{
	static const char *const reasons[NR_GAP_CAUSES] = {
		[GAP_LOST] = "may be among the lost records",
		[GAP_OVERWRITTEN] = "may have been overwritten on another CPU",
		[GAP_CUT] = "may be in the part that was cut off",
		[GAP_OTHER_CPU] = "may be on a CPU that was not recorded",
		[GAP_UNSORTED] =
			"may lie further off in the file than can be sorted. Record with a smaller -m",
	};

	for (int cause = 0; cause < NR_GAP_CAUSES; cause++) {
		uint64_t nr = gaps->left_out[cause];

		if (nr)
			profile_note(gaps->profile, NOTE_LIMIT,
				     "%" PRIu64 " %s counted as bad and not measured, since %s %s",
				     nr, nr == 1 ? "wait is" : "waits are",
				     nr == 1 ? "its end" : "their ends", reasons[cause]);
	}
}
