// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/rings.h"

#include <sys/param.h>

#define MAX_RINGS	 (1 << 16) /* further rings share one entry */
#define MIN_RING_SIZE	 4096
#define USUAL_MAX_RECORD 2048 /* a sample with a full call chain takes less */
#define INDEX_ENTRY_SIZE (4 * sizeof(uint64_t))

struct ring {
	uint64_t id;
	uint64_t first, last; /* the times of its records; 0 if it has none */
	uint64_t drained;     /* perf last read it at this time, or later */
	uint64_t bytes;
	uint64_t busy_pass; /* the last pass in which it had a tracepoint sample */
};

void perf_rings_free(struct perf_rings *rings)
{
	map_free(&rings->by_id);
	vec_free(&rings->all);
	arena_free(&rings->arena);
}

static struct ring *find_ring(struct perf_rings *rings, uint64_t id)
{
	struct ring *ring = map_get_number(&rings->by_id, id);

	if (!ring && rings->all.nr >= MAX_RINGS) {
		id = UNSEEN_RING;
		ring = map_get_number(&rings->by_id, id);
	}
	if (!ring) {
		ring = *map_at_number(&rings->by_id, id) =
			arena_alloc(&rings->arena, sizeof(*ring));
		ring->id = id;
		vec_push(&rings->all, ring);
	}
	return ring;
}

void perf_rings_list(struct perf_rings *rings, struct bytes index)
{
	uint64_t nr = bytes_u64(&index);
	struct bytes entries = bytes_take_array(&index, nr, INDEX_ENTRY_SIZE);

	while (entries.left) {
		uint32_t cpu;
		int32_t tid;

		bytes_take(&entries, 2 * sizeof(uint64_t)); /* the event's id, and its mmap's */
		cpu = (uint32_t)bytes_u64(&entries);
		tid = (int32_t)bytes_u64(&entries);
		rings->header->has_thread_rings = cpu == NO_CPU;
		find_ring(rings, ring_of(rings->header, cpu, tid));
		rings->header->nr_rings = rings->all.nr;
	}
}

/* Records after @from and before @to may be missing. UINT64_MAX is the end of the recording. */
static void add_gap(struct perf_rings *rings, uint64_t ring, enum gap_cause cause, uint64_t from,
		    uint64_t to)
{
	struct event event = {
		.time = MIN(from, to - 1) + 1, .lock = ring, .value = cause, .kind = EVENT_GAP_BEGIN
	};

	event_queue_add(rings->queue, &event);
	event.kind = EVENT_GAP_END;
	event.time = to;
	if (to != UINT64_MAX)
		event_queue_add(rings->queue, &event);
}

static void end_round(struct perf_rings *rings)
{
	rings->complete = rings->latest_at_round;
	rings->latest_at_round = rings->latest;
	rings->is_in_pass = false;
}

void perf_rings_follow(struct perf_rings *rings, const struct record *record,
		       const struct sample *sample)
{
	uint64_t id = ring_of(rings->header, sample->cpu, sample->tid);
	size_t size = sizeof(struct perf_event_header) + record->body.left;
	struct ring *ring = rings->current;

	if (record->type == RECORD_FINISHED_ROUND)
		end_round(rings);
	if (record->type == PERF_RECORD_LOST)
		rings->nr_lost += bytes_number_at(record->body, sizeof(uint64_t), sizeof(uint64_t));
	/* Without a timestamp, the lost records may be from any time so far. */
	if (record->type == PERF_RECORD_LOST && !sample->time)
		add_gap(rings, UNSEEN_RING, GAP_LOST, 0, rings->latest ?: 1);
	if (!sample->time)
		return;
	if (!rings->is_in_pass) {
		rings->pass++;
		rings->is_in_pass = true;
		rings->is_reordered = false;
	} else if (id < ring->id) {
		rings->is_reordered = true;
	}
	if (!ring || ring->id != id)
		ring = rings->current = find_ring(rings, id);

	/*
	 * The kernel reports a loss only with the next record that fits. An --overwrite ring is
	 * read backwards, so there the record before the loss has not been read yet.
	 */
	if (record->type == PERF_RECORD_LOST) {
		bool is_forward = ring->last <= sample->time && id != NO_CPU;

		add_gap(rings, id, GAP_LOST, is_forward ? ring->last : 0, sample->time);
	}
	if (!ring->first || sample->time < ring->first)
		ring->first = sample->time;
	ring->last = MAX(ring->last, sample->time);
	ring->drained = rings->latest = MAX(rings->latest, sample->time);
	ring->bytes += size;
	if (sample->raw.left)
		ring->busy_pass = rings->pass;
	rings->largest_record = MAX(rings->largest_record, size);
}

bool perf_rings_are_mid_pass(const struct perf_rings *rings)
{
	return rings->is_in_pass && !rings->is_reordered;
}

/* The time up to which @ring has no missing records. NULL is a ring the file does not list. */
static uint64_t complete_until(const struct perf_rings *rings, const struct ring *ring)
{
	bool is_passed = !rings->is_in_pass || (ring && ring->id < rings->current->id);

	if (rings->is_reordered && !rings->header->has_thread_rings)
		return rings->latest;
	/* A ring with no event in this pass is assumed to have stayed idle during the pass. */
	if (is_passed && (!ring || ring->busy_pass != rings->pass))
		return rings->latest;
	if (!ring)
		return rings->complete;
	/* The rest of the ring being read is missing, however early those events happened. */
	if (rings->is_in_pass && ring == rings->current)
		return MAX(rings->complete, ring->last);
	return MAX(rings->complete, ring->drained);
}

uint64_t perf_rings_horizon(const struct perf_rings *rings)
{
	uint64_t horizon = rings->header->nr_rings ? UINT64_MAX : complete_until(rings, NULL);

	vec_for_each(ring, &rings->all)
		horizon = MIN(horizon, complete_until(rings, *ring));
	return horizon;
}

void perf_rings_cut(struct perf_rings *rings)
{
	vec_for_each(ring, &rings->all)
		add_gap(rings, (*ring)->id, GAP_CUT, complete_until(rings, *ring), UINT64_MAX);
	if (!rings->header->nr_rings)
		add_gap(rings, UNSEEN_RING, GAP_CUT, complete_until(rings, NULL), UINT64_MAX);
}

void perf_rings_lose_tails(struct perf_rings *rings, enum gap_cause cause)
{
	/* A ring that has no records was never full. */
	vec_for_each(ring, &rings->all)
		if ((*ring)->last || cause != GAP_LOST)
			add_gap(rings, (*ring)->id, cause, (*ring)->last, UINT64_MAX);
}

/*
 * The file does not say which rings have wrapped, or how large they were. But all have the same
 * power-of-two size, and a ring that has wrapped is full except for part of one record.
 */
static uint64_t least_bytes_if_wrapped(const struct perf_rings *rings)
{
	uint64_t size = MIN_RING_SIZE, slack = MAX(2 * rings->largest_record, USUAL_MAX_RECORD);

	/* With both normal and overwrite rings, a CPU's byte count covers two rings. */
	vec_for_each(attr, &rings->header->attrs)
		if (!(*attr)->write_backward)
			return 1;
	vec_for_each(ring, &rings->all)
		while (size < (*ring)->bytes)
			size *= 2;
	return size > slack && rings->pass == 1 ? size - slack : 1;
}

bool perf_rings_wrap(struct perf_rings *rings, bool is_cut)
{
	uint64_t least = least_bytes_if_wrapped(rings);
	bool has_wrapped = false;

	vec_for_each(ring, &rings->all) {
		if ((*ring)->bytes >= least) {
			add_gap(rings, (*ring)->id, GAP_OVERWRITTEN, 0, (*ring)->first);
			has_wrapped = true;
		}
	}
	/* There is only one pass, so the rings after the cut are missing altogether. */
	if (is_cut && rings->is_in_pass) {
		add_gap(rings, UNSEEN_RING, GAP_CUT, 0, UINT64_MAX);
		perf_rings_lose_tails(rings, GAP_CUT);
	}
	return has_wrapped;
}
