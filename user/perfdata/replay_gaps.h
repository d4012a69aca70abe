/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Deciding whether a wait's end event may be missing from a recording. If so, the next end event of
 * the same task and lock may belong to another wait, and a missing end does not indicate a hang.
 */
#pragma once

#include "perfdata/event.h"

/* The gaps of one ring buffer, or of all, up to the current point of the replay. */
struct gap_state {
	uint64_t nr_open, open_since;
	uint64_t last_end;
	uint8_t open_cause, last_cause;
};

/* Initialize the first two members, and zero the rest. */
struct replay_gaps {
	struct profile *profile;
	const struct perf_header *header;
	struct gap_state anywhere;
	struct map by_ring;
	struct arena arena;
	uint64_t left_out[NR_GAP_CAUSES];
	bool tasks_leave; /* tasks migrate to CPUs that were not recorded */
};

void replay_gaps_free(struct replay_gaps *gaps);

/* Takes an EVENT_GAP_BEGIN or EVENT_GAP_END. */
void replay_gaps_follow(struct replay_gaps *gaps, const struct event *event);

/*
 * A recording of only some CPUs is complete if its tasks are pinned to them. A bad event sequence
 * shows that they are not, and from then on the other CPUs count as a gap. Call after each event.
 */
void replay_gaps_check_cpus(struct replay_gaps *gaps);

/*
 * Whether a gap could hide events of a wait between @begin and @event, its apparent next event.
 * @may_migrate says that its task can continue on another CPU. Returns the cause, or NR_GAP_CAUSES.
 */
enum gap_cause replay_gaps_between(const struct replay_gaps *gaps, const struct event *begin,
				   const struct event *event, bool may_migrate);

/*
 * For a wait that is still open at the last event: moves @now back to the last time at which it was
 * certainly open. Returns the gap's cause if there is no such time, or else NR_GAP_CAUSES.
 */
enum gap_cause replay_gaps_limit(const struct replay_gaps *gaps, const struct event *begin,
				 bool may_migrate, uint64_t *now);

/* Counts a wait that is not measured. Does nothing and returns false for NR_GAP_CAUSES. */
bool replay_gaps_leave_out(struct replay_gaps *gaps, enum gap_cause cause);

/* Adds a note for each cause that left waits unmeasured. */
void replay_gaps_explain(const struct replay_gaps *gaps);
