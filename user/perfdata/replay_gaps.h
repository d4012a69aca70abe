/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Whether a wait's end may be missing from a recording. If it is, the next end of the same task and
 * lock is another wait's, and no end at all is no sign of a hang.
 */
#pragma once

#include "perfdata/event.h"

/* The gaps of one ring buffer, or of all, as far as the replay has come. */
struct gap_state {
	uint64_t nr_open, open_since;
	uint64_t last_end;
	uint8_t open_cause, last_cause;
};

/* Start with the first two set. */
struct replay_gaps {
	struct profile *profile;
	const struct perf_header *header;
	struct gap_state anywhere;
	struct map by_ring;
	struct arena arena;
	uint64_t left_out[NR_GAP_CAUSES];
	bool tasks_leave; /* for CPUs that were not recorded */
};

void replay_gaps_free(struct replay_gaps *gaps);

/* Takes an EVENT_GAP_BEGIN or EVENT_GAP_END. */
void replay_gaps_follow(struct replay_gaps *gaps, const struct event *event);

/*
 * A recording of only some CPUs is whole if its tasks are pinned to those. A bad sequence of events
 * shows that they are not, and from then on the other CPUs are a gap. Call it after each event.
 */
void replay_gaps_check_cpus(struct replay_gaps *gaps);

/*
 * Whether a gap could hide events of a wait between @begin and @event, which seems to be its next.
 * @may_migrate says that its task can go on on another CPU. Returns the cause, or NR_GAP_CAUSES.
 */
enum gap_cause replay_gaps_between(const struct replay_gaps *gaps, const struct event *begin,
				   const struct event *event, bool may_migrate);

/*
 * For a wait that is open at the last event, at @now: moves that back to the last time at which it
 * is sure to have been open. Returns the cause if there is no such time, or else NR_GAP_CAUSES.
 */
enum gap_cause replay_gaps_limit(const struct replay_gaps *gaps, const struct event *begin,
				 bool may_migrate, uint64_t *now);

/* Counts a wait that is not measured. Does nothing and returns false for NR_GAP_CAUSES. */
bool replay_gaps_leave_out(struct replay_gaps *gaps, enum gap_cause cause);

/* Adds a note for each cause that has cost waits. */
void replay_gaps_explain(const struct replay_gaps *gaps);
