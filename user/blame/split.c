// SPDX-License-Identifier: BSD-2-Clause
#include "blame/split.h"

#include <sys/param.h>

#include "bpf/abi/hash.h"

#define MAX_EXACT_WAITERS 32
#define MIN_POINTS	  32
#define COARSE_POINTS	  4

/* Trimming costs time for each waiter, so it is done less often when there are many. */
#define MIN_LOG		    1024
#define MIN_SAMPLED_LOG	    4096
#define SEGMENTS_PER_WAITER 8

struct split {
	const struct lock_state *lock;
	const struct waiting *waiting;
	uint64_t from, to;
	struct shares *shares;
};

/* The part of a segment that lies within the wait. */
struct part {
	size_t index;
	uint64_t start, length;
};

static struct part part_of(const struct split *split, size_t index)
{
	const struct segment *segment = &split->lock->log.items[index];
	uint64_t start = MAX(segment->start, split->from), end = split->to;

	if (index + 1 < split->lock->log.nr)
		end = MIN(end, segment[1].start);
	return (struct part){ .index = index, .start = start, .length = end - start };
}

static struct part part_at(const struct split *split, uint64_t time)
{
	return part_of(split, lock_state_find(split->lock, time));
}

static void charge(const struct split *split, size_t index, uint64_t time, bool is_estimate)
{
	struct share share = split->lock->log.items[index].share;

	/*
	 * The log can name the waiter itself. A sleeping lock was then handed to it before it ran.
	 * For a spinning lock, it is a wrong guess.
	 */
	if (share.holder == split->waiting->locker) {
		uint8_t state =
			wait_kind_spins(split->waiting->type) ? STATE_UNKNOWN : STATE_HANDOVER;

		share = (struct share){ .state = state, .estimated = share.estimated };
	}
	if (share.state == STATE_HANDOVER || !wait_kind_has(split->waiting->type, WAIT_IS_READ))
		share.queued_writer = NULL;
	share.time = time;
	share.estimated |= is_estimate;
	if (time)
		vec_push(split->shares, share);
}

/* A value below @range that differs from wait to wait, and is the same in each run. */
static uint64_t offset_of(const struct split *split, uint64_t range)
{
	uint64_t hash =
		(split->from ^ split->to << 21 ^ split->waiting->locker->id) * HASH_MULTIPLIER;

	return scale(range, hash >> 32, 1ULL << 32);
}

static void charge_at_points(const struct split *split, size_t nr_parts, uint64_t nr_points)
{
	uint64_t rest = split->to - split->from, step = MAX(rest / nr_points, 1), skipped = 0;
	/* The queue behind a stall can take far longer to drain than the stall has lasted. */
	const uint64_t long_first = MIN(step, 2 * rest / nr_parts + 1);
	vec(struct part) long_parts = {};
	size_t next_long = 0;

	for (uint64_t time = split->from; time < split->to; time += step) {
		const struct part part = part_at(split, time);

		if (part.length < (time == split->from ? long_first : step))
			continue;
		charge(split, part.index, part.length, false);
		vec_push(&long_parts, part);
		rest -= part.length;
		time = part.start + part.length - step;
	}
	/* The points lie on what remains when the long parts are cut out. */
	for (uint64_t i = 0, offset = offset_of(split, rest); rest && i < nr_points; i++) {
		uint64_t time = split->from + (i * rest + offset) / nr_points;

		while (next_long < long_parts.nr &&
		       long_parts.items[next_long].start <= time + skipped)
			skipped += long_parts.items[next_long++].length;
		charge(split, lock_state_find(split->lock, time + skipped),
		       (i + 1) * rest / nr_points - i * rest / nr_points, true);
	}
	vec_free(&long_parts);
}

void split_wait(const struct lock_state *lock, const struct waiting *waiting, uint64_t from,
		uint64_t to, bool is_coarse, struct shares *shares)
{
	const struct split split = { .lock = lock,
				     .waiting = waiting,
				     .from = MAX(from, lock->log.items[0].start),
				     .to = to,
				     .shares = shares };
	size_t first, nr, nr_points;

	if (from < MIN(split.from, to) && !waiting->is_sampled)
		vec_push(shares, (struct share){ .time = MIN(split.from, to) - from });
	if (split.from >= to)
		return;
	first = lock_state_find(lock, split.from);
	nr = lock_state_find(lock, to - 1) + 1 - first;
	nr_points = MAX(MIN_POINTS, nr * MAX_EXACT_WAITERS / MAX(lock->most_waits, 1));
	if (nr > (is_coarse ? 2 * COARSE_POINTS : nr_points)) {
		charge_at_points(&split, nr, is_coarse ? COARSE_POINTS : nr_points);
		return;
	}
	for (size_t index = first + nr; index-- > first;)
		charge(&split, index, part_of(&split, index).length, false);
}

void trim_log(struct lock_state *lock)
{
	size_t limit = MAX(lock->sampled_at ? MIN_SAMPLED_LOG : MIN_LOG,
			   SEGMENTS_PER_WAITER * lock->nr_waits);
	struct waiting *waiting;
	size_t dropped;
	uint64_t end;

	if (lock->log.nr < limit)
		return;
	dropped = lock->hold >= limit / 4 ? MIN(lock->hold, lock->log.nr / 2) : lock->log.nr - 1;
	end = lock->log.items[dropped].start;
	TAILQ_FOREACH(waiting, &lock->waits, of_lock) {
		split_wait(lock, waiting, waiting->settled, end, false, &waiting->shares);
		shares_merge(&waiting->shares);
		waiting->settled = MAX(waiting->settled, end);
	}
	lock_state_drop(lock, dropped);
}
