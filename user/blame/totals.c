// SPDX-License-Identifier: BSD-2-Clause
#include "blame/totals.h"

#include <sys/param.h>

#include "bpf/abi/throttle.h"
#include "profile/slowest.h"

struct holder_totals {
	struct holder_total **items;
	size_t nr, room;
};

/* What the holder events have shown of one row. */
struct row_total {
	uint32_t row;
	uint64_t count, own_time, whole_time;	    /* without the waits that were sampled */
	uint64_t sampled_time, sampled_nested_time; /* the time that sampled waits stand for */
	bool has_waits;				    /* false if it has only carried-over sums */
	struct holder_totals by_holder;
	struct pool *pool; /* NULL until a pair of this row has found no room */
};

/* The blame of rows that differ only in their waiting task; see blame_totals_limit_pairs(). */
struct pool {
	struct subject subject;
	uint64_t sampled_time;	 /* as in struct row_total */
	uint64_t estimated_time; /* @sampled_time, scaled to the real totals of the rows */
	struct holder_totals by_holder;
};

struct holder_total {
	const struct holder *holder;
	struct stats stats;
	struct stats sampled; /* sampled waits; scaled once their real total is known */
};

struct blame_totals {
	struct profile *profile;
	struct blame_namer namer;
	struct map rows, by_holder;
	struct map pools_by_key;
	size_t max_pairs;
	struct arena arena;
	vec(struct row_total *) all;
	vec(struct pool *) pools;
	struct slowest slowest;
	const struct holder *handover;
};

struct blame_totals *blame_totals_new(struct profile *profile, const struct blame_names *names,
				      size_t nr_slowest)
{
	struct blame_totals *totals = xcalloc(1, sizeof(*totals));

	totals->profile = profile;
	totals->namer = (struct blame_namer){ .profile = profile, .names = *names };
	totals->max_pairs = SIZE_MAX;
	totals->slowest = (struct slowest){ .limit = nr_slowest, .least = profile->slowest.least };
	totals->handover = profile_handover(profile);
	return totals;
}

void blame_totals_limit_pairs(struct blame_totals *totals, size_t max_pairs)
{
	if (totals->profile->keys & (KEY_BIT(KEY_THREAD) | KEY_BIT(KEY_PROCESS)))
		totals->max_pairs = max_pairs;
}

static void holder_totals_free(struct holder_totals *by_holder)
{
	vec_for_each(each, by_holder) {
		stats_free(&(*each)->stats);
		stats_free(&(*each)->sampled);
	}
	vec_free(by_holder);
}

void blame_totals_free(struct blame_totals *totals)
{
	if (!totals)
		return;
	vec_for_each(row_total, &totals->all)
		holder_totals_free(&(*row_total)->by_holder);
	vec_for_each(pool, &totals->pools)
		holder_totals_free(&(*pool)->by_holder);
	vec_free(&totals->pools);
	vec_free(&totals->all);
	vec_free(&totals->slowest);
	map_free(&totals->rows);
	map_free(&totals->by_holder);
	map_free(&totals->pools_by_key);
	blame_namer_free(&totals->namer);
	arena_free(&totals->arena);
	free(totals);
}

static struct row_total *find_row_total(struct blame_totals *totals, uint32_t row)
{
	void **row_total = map_at_number(&totals->rows, row);

	if (!*row_total) {
		*row_total = arena_alloc(&totals->arena, sizeof(struct row_total));
		((struct row_total *)*row_total)->row = row;
		vec_push(&totals->all, *row_total);
	}
	return *row_total;
}

static struct holder_total *find_holder_total(struct blame_totals *totals,
					      struct holder_totals *by_holder,
					      const struct holder *holder)
{
	struct holder_total **holder_total = (struct holder_total **)map_at_pair(
		&totals->by_holder, (uintptr_t)by_holder, (uintptr_t)holder);

	if (!*holder_total) {
		*holder_total = arena_alloc(&totals->arena, sizeof(**holder_total));
		(*holder_total)->holder = holder;
		vec_push(by_holder, *holder_total);
	}
	return *holder_total;
}

/* Drops the thread, and also the process unless the thread is a non-leader thread of it. */
static struct subject without_task(struct subject subject, uint32_t keys)
{
	if (!subject.thread || !subject.process || subject.thread->id == subject.process->id) {
		subject.process = NULL;
		subject.lost |= keys & KEY_BIT(KEY_PROCESS);
	}
	subject.thread = NULL;
	subject.lost |= keys & KEY_BIT(KEY_THREAD);
	return subject;
}

/* Open waits have pools of their own, since the next interval reports those waits again. */
static struct pool *find_pool(struct blame_totals *totals, const struct holder_event *end)
{
	const struct blame_names *names = &totals->namer.names;
	const struct {
		struct subject subject;
		uint64_t is_open;
	} key = {
		.subject =
			without_task(names->row(names->context, end->row), totals->profile->keys),
		.is_open = end->flags & END_STILL_OPEN,
	};
	struct pool **pool = (struct pool **)map_at(&totals->pools_by_key, &key, sizeof(key));

	if (!*pool) {
		*pool = arena_alloc(&totals->arena, sizeof(**pool));
		(*pool)->subject = key.subject;
		vec_push(&totals->pools, *pool);
	}
	return *pool;
}

/* The row's own totals if they have room for @holder, and else its pool's. */
static struct holder_totals *place_for(struct blame_totals *totals, struct row_total *row_total,
				       const struct holder_event *end, const struct holder *holder)
{
	if (totals->by_holder.nr < totals->max_pairs ||
	    map_get_pair(&totals->by_holder, (uintptr_t)&row_total->by_holder, (uintptr_t)holder))
		return &row_total->by_holder;
	if (!row_total->pool)
		row_total->pool = find_pool(totals, end);
	return &row_total->pool->by_holder;
}

static bool is_handover(const struct share *share)
{
	return !share->holder && share->state == STATE_HANDOVER;
}

static bool is_same_hold(const struct share *a, const struct share *b)
{
	return a->holder == b->holder && a->site == b->site && a->site_kind == b->site_kind &&
	       is_handover(a) == is_handover(b);
}

/*
 * The time that a sampled wait stands for, or 0 for a wait that stands for itself. One that is
 * shorter than the sampling period has an event only if it spans a tick, so it stands for a whole
 * period of such waits.
 */
static uint64_t represented_time(const struct holder_event *end)
{
	uint64_t period = end->period_shift ? 1ULL << end->period_shift : 0;
	uint64_t length = end->time - end->start;

	if ((end->flags & EVENT_IS_LATE) && end->stands_for_many)
		return MAX(length, period) << THINNING_SHIFT;
	return length < period && !(end->flags & END_UNFINISHED) ? period : 0;
}

/* How many waits it stands for. */
static uint64_t weight_of(const struct holder_event *end)
{
	uint64_t length = MAX(end->time - end->start, 1), represented = represented_time(end);

	return represented ? (represented + length / 2) / length : 1;
}

static const struct holder *holder_of(struct blame_totals *totals, const struct share *share)
{
	if (is_handover(share))
		return totals->handover;
	return blame_name_holder(&totals->namer, share->holder, share->site, share->site_kind);
}

/* Charges the shares of one holder and site, which start at @first. Returns where they end. */
static const struct share *charge(struct blame_totals *totals, struct row_total *row_total,
				  const struct holder_event *end, const struct share *first,
				  const struct share *last)
{
	uint64_t length = MAX(end->time - end->start, 1), represented = represented_time(end);
	uint64_t weight = weight_of(end), part = 0;
	const struct holder *holder = holder_of(totals, first);
	struct holder_totals *place = place_for(totals, row_total, end, holder);
	struct holder_total *holder_total = find_holder_total(totals, place, holder);
	struct stats *stats = represented ? &holder_total->sampled : &holder_total->stats;
	const struct share *share = first;
	struct stats parts = {};

	for (; share < last && is_same_hold(share, first); share++) {
		struct reason reason = blame_name_reason(&totals->namer, end, share);

		reason.time = represented ? scale(share->time, represented, length) : share->time;
		reasons_add(&stats->reasons, &reason);
		part += share->time;
		parts.total += reason.time;
		if (holder && share->observed)
			parts.observed += reason.time;
		if (represented || share->estimated || (end->flags & END_ESTIMATED))
			parts.estimated += reason.time;
	}
	if (represented)
		row_total->sampled_time += parts.total;
	if (represented && place != &row_total->by_holder)
		row_total->pool->sampled_time += parts.total;
	parts.unfinished = !!(end->flags & END_UNFINISHED);
	if (end->flags & END_STILL_OPEN) {
		parts.open = parts.total;
		parts.total = 0;
	} else {
		parts.count = weight;
		parts.min = parts.max = part;
		parts.failed = (end->flags & END_FAILED) && !parts.unfinished ? weight : 0;
		histogram_add(&stats->histogram, bucket_of(part), weight);
	}
	stats_merge(stats, &parts);
	return share;
}

bool blame_totals_is_slow(const struct blame_totals *totals, const struct holder_event *end)
{
	return !(end->flags & END_UNLISTED) &&
	       end->time - end->start > slowest_floor(&totals->slowest);
}

static void remember_if_slow(struct blame_totals *totals, const struct holder_event *end,
			     const struct shares *shares)
{
	struct slow slow = { .start = end->start,
			     .length = end->time - end->start,
			     .unfinished = end->flags & END_UNFINISHED };
	const struct share *main;

	if (!blame_totals_is_slow(totals, end))
		return;
	main = shares_main(shares);
	slow.subject.holder =
		blame_name_holder(&totals->namer, main->holder, main->site, main->site_kind);
	slow.reason = blame_name_reason(&totals->namer, end, main);
	slow.reason.time = 0;
	vec_for_each(share, shares) {
		if (share->holder == main->holder) {
			slow.reason.time += share->time;
			if (share->observed)
				slow.observed += share->time;
		}
	}
	slowest_add(&totals->slowest, &slow);
}

void blame_totals_add(void *context, const struct holder_event *end, const struct shares *shares,
		      const struct holds_list *holds)
{
	const struct share *share = shares->items, *last = share + shares->nr;
	struct blame_totals *totals = context;
	struct row_total *row_total = find_row_total(totals, end->row);
	uint64_t length = end->time - end->start;

	if (end->flags & END_NESTED)
		row_total->sampled_nested_time += represented_time(end);
	if (!represented_time(end) && !(end->flags & END_STILL_OPEN)) {
		row_total->has_waits = true;
		row_total->count++;
		row_total->whole_time += length;
		row_total->own_time += length - MIN(length, end->overlap);
	}
	remember_if_slow(totals, end, shares);
	/* The outer wait's holder is charged for this time, and it counts once. */
	if (end->flags & END_NESTED)
		return;
	while (share < last)
		share = charge(totals, row_total, end, share, last);
	vec_for_each(of, holds) {
		const struct holder *holder =
			blame_name_holder(&totals->namer, of->holder, of->site, of->site_kind);
		struct holds weighted = of->holds;
		struct holder_totals *place;

		if (!holder)
			continue;
		/* A per-thread futex has one waiter, so its holds are in the sample only if that is. */
		if (end->flags & EVENT_IS_LATE) {
			weighted.count *= weight_of(end);
			weighted.total *= weight_of(end);
		}
		place = place_for(totals, row_total, end, holder);
		holds_merge(&find_holder_total(totals, place, holder)->stats.holds, &weighted);
	}
}

/*
 * Divides @time among the holders in the proportions of the sampled waits, which stand for
 * @sampled_time. Returns the remainder of @time, which belongs to waits that went to a pool.
 */
static uint64_t charge_by_sample(const struct holder_totals *by_holder, uint64_t sampled_time,
				 uint64_t time)
{
	vec_for_each(each, by_holder) {
		struct stats *sampled = &(*each)->sampled;
		uint64_t part = scale(time, sampled->total, sampled_time);

		sampled_time -= sampled->total;
		time -= part;
		stats_scale_time(sampled, part);
		stats_merge(&(*each)->stats, sampled);
	}
	return time;
}

static void add_to_profile(struct profile *profile, struct subject subject,
			   const struct holder_totals *by_holder)
{
	vec_for_each(each, by_holder) {
		subject.holder = (*each)->holder;
		if ((*each)->stats.reasons.nr || (*each)->stats.holds.count)
			profile_add_blame(profile, &subject, &(*each)->stats);
	}
}

/* Subtracts @amount from @seen, stopping at 0. Returns the shortfall. */
static uint64_t deduct(uint64_t *seen, uint64_t amount)
{
	uint64_t taken = MIN(*seen, amount);

	*seen -= taken;
	return amount - taken;
}

void blame_totals_close_row(struct blame_totals *totals, uint32_t row,
			    const struct subject *subject, const struct stats *waits,
			    bool events_were_lost)
{
	struct row_total *row_total = find_row_total(totals, row);
	uint64_t count = deduct(&row_total->count, waits->count);
	uint64_t time = deduct(&row_total->own_time, stats_own_time(waits));
	uint64_t whole_time = deduct(&row_total->whole_time, waits->total);
	uint64_t sampled = row_total->sampled_time + row_total->sampled_nested_time;

	/* As for exact waits, the time of a nested one is charged with the outer one. */
	if (count && sampled) {
		uint64_t estimated = events_were_lost ? MIN(whole_time, sampled) : whole_time;
		uint64_t pooled =
			charge_by_sample(&row_total->by_holder, row_total->sampled_time,
					 scale(estimated, row_total->sampled_time, sampled));

		if (row_total->pool)
			row_total->pool->estimated_time += pooled;
		row_total->sampled_time = 0;
		time = scale(time, whole_time - estimated, whole_time);
		count = time ? MAX(scale(count, whole_time - estimated, whole_time), 1) : 0;
	}
	if (count) {
		struct stats *unknown =
			&find_holder_total(totals, &row_total->by_holder, NULL)->stats;

		/* These waits had no event, so only their sum is known. */
		stats_merge(unknown, &(struct stats){ .count = count,
						      .total = time,
						      .min = time / count,
						      .max = time / count });
		reasons_add(&unknown->reasons, &(struct reason){ .time = time });
	}
	if (waits->estimated)
		vec_for_each(each, &row_total->by_holder)
			(*each)->stats.estimated = (*each)->stats.total;
	add_to_profile(totals->profile, *subject, &row_total->by_holder);
}

void blame_totals_carry(struct blame_totals *next, const struct blame_totals *closed)
{
	vec_for_each(each, &closed->all) {
		const struct row_total *old = *each;
		struct row_total *row_total;

		if (!old->has_waits || !(old->count || old->own_time))
			continue;
		row_total = find_row_total(next, old->row);
		row_total->count = old->count;
		row_total->own_time = old->own_time;
		row_total->whole_time = old->whole_time;
	}
}

void blame_totals_carry_slowest(struct blame_totals *next, const struct blame_totals *closed,
				uint64_t since)
{
	vec_for_each(slow, &closed->slowest)
		if (!slow->unfinished && slow->start + slow->length >= since)
			slowest_add(&next->slowest, slow);
}

void blame_totals_finish(const struct blame_totals *totals)
{
	vec_for_each(each, &totals->pools) {
		const struct pool *pool = *each;

		if (pool->estimated_time)
			charge_by_sample(&pool->by_holder, pool->sampled_time,
					 pool->estimated_time);
		add_to_profile(totals->profile, pool->subject, &pool->by_holder);
	}
	vec_for_each(slow, &totals->profile->slowest) {
		vec_for_each(seen, &totals->slowest) {
			if (seen->start != slow->start || seen->length != slow->length ||
			    (slow->subject.holder && !seen->subject.holder))
				continue;
			slow->subject.holder = seen->subject.holder;
			slow->reason = seen->reason;
			slow->observed = seen->observed;
		}
	}
}

bool blame_totals_nth_row(const struct blame_totals *totals, size_t n, uint32_t *row)
{
	if (n < totals->all.nr)
		*row = totals->all.items[n]->row;
	return n < totals->all.nr;
}
