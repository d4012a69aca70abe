/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tracks which time ranges of each ring buffer the recording covers. Where records may be missing,
 * it adds a gap to the event queue.
 *
 * perf drains the rings in CPU order, and ends each such pass with a RECORD_FINISHED_ROUND.
 */
#pragma once

#include "perfdata/event_queue.h"
#include "perfdata/sample.h"

/* Initialize the first two members, and zero the rest. */
struct perf_rings {
	struct perf_header *header;
	struct event_queue *queue;

	struct map by_id;
	vec(struct ring *) all;
	struct ring *current; /* the one that the last record came from */
	struct arena arena;
	uint64_t nr_lost; /* records, as far as the kernel has reported them */
	size_t largest_record;

	uint64_t pass;			    /* the number of passes begun */
	bool is_in_pass;		    /* records have come since the last round ended */
	bool is_reordered;		    /* they were not in CPU order, as after perf inject */
	uint64_t latest;		    /* the latest timestamp so far */
	uint64_t latest_at_round, complete; /* @latest at the last round, and the one before */
};

void perf_rings_free(struct perf_rings *rings);

/* Takes a RECORD_ID_INDEX, which lists the rings, including those that stay empty. */
void perf_rings_list(struct perf_rings *rings, struct bytes index);

/* Takes every record once, in the order of its file. */
void perf_rings_follow(struct perf_rings *rings, const struct record *record,
		       const struct sample *sample);

/* Whether the records so far stop mid-pass. In a pipe that can be the only sign of truncation. */
bool perf_rings_are_mid_pass(const struct perf_rings *rings);

/* The time up to which the records so far are complete for all rings. */
uint64_t perf_rings_horizon(const struct perf_rings *rings);

/* The next three add the gaps that are known only at the end. This one is for a truncated file. */
void perf_rings_cut(struct perf_rings *rings);

/* Adds a gap after each ring's last record. */
void perf_rings_lose_tails(struct perf_rings *rings, enum gap_cause cause);

/* Returns whether any ring of an --overwrite recording has wrapped. */
bool perf_rings_wrap(struct perf_rings *rings, bool is_cut);
