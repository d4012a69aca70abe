/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Which spans of time a recording has of each ring buffer. Where records may be missing, this puts
 * a gap into the queue of events.
 *
 * perf drains the rings in the order of their CPUs, and ends each such pass with a
 * RECORD_FINISHED_ROUND.
 */
#pragma once

#include "perfdata/event_queue.h"
#include "perfdata/sample.h"

/* Start with the first two set. */
struct perf_rings {
	struct perf_header *header;
	struct event_queue *queue;

	struct map by_id;
	vec(struct ring *) all;
	struct ring *current; /* the one that the last record came from */
	struct arena arena;
	uint64_t nr_lost; /* records, as far as the kernel has reported them */
	size_t largest_record;

	uint64_t pass;	   /* how many have begun */
	bool is_in_pass;   /* records have come since the last round ended */
	bool is_reordered; /* they were not in the order of their CPUs, as after perf inject */
	uint64_t latest;   /* the time of any record so far */
	uint64_t latest_at_round, complete; /* the same at the last round, and at the one before */
};

void perf_rings_free(struct perf_rings *rings);

/* Takes a RECORD_ID_INDEX, which lists the rings, also those that stay empty. */
void perf_rings_list(struct perf_rings *rings, struct bytes index);

/* Takes every record once, in the order of its file. */
void perf_rings_follow(struct perf_rings *rings, const struct record *record,
		       const struct sample *sample);

/* Whether the records so far stop within a pass. That is all that shows of some cuts in a pipe. */
bool perf_rings_are_mid_pass(const struct perf_rings *rings);

/* The time up to which the records so far are complete for all rings. */
uint64_t perf_rings_horizon(const struct perf_rings *rings);

/* These three add the gaps that are known only at the end. This one is for a file that was cut. */
void perf_rings_cut(struct perf_rings *rings);

/* Any ring may lack whatever followed its last record. */
void perf_rings_lose_tails(struct perf_rings *rings, enum gap_cause cause);

/* Returns whether any ring of an --overwrite recording has wrapped. */
bool perf_rings_wrap(struct perf_rings *rings, bool is_cut);
