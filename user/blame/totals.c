// SPDX-License-Identifier: BSD-2-Clause
#include "blame/totals.h"

#include <sys/param.h>

#include "profile/slowest.h"

/* What the holder events have shown of one row. */
struct row_total {
	uint32_t row;
	uint64_t count, own_time, whole_time;	    /* without the waits that were sampled */
	uint64_t sampled_time, sampled_nested_time; /* what those stand for */
	bool has_waits;				    /* and not only what was carried over */
	vec(struct holder_total *) by_holder;
};

struct holder_total {
	const struct holder *holder;
	struct stats stats;
	struct stats sampled; /* to be scaled, once the time that they stand for is known */
};

struct blame_totals {
	struct profile *profile;
	struct blame_names names;
	struct map rows, by_holder, holders;
	struct arena arena;
	vec(struct row_total *) all;
	struct slowest slowest;
	const struct holder *handover;
};

struct blame_totals *blame_totals_new(struct profile *profile, const struct blame_names *names,
				      size_t nr_slowest)
{
	struct blame_totals *totals = xcalloc(1, sizeof(*totals));

	totals->profile = profile;
	totals->names = *names;
	totals->slowest = (struct slowest){ .limit = nr_slowest, .least = profile->slowest.least };
	totals->handover = profile_handover(profile);
	return totals;
}

void blame_totals_free(struct blame_totals *totals)
{
	if (!totals)
		return;
	vec_for_each(row_total, &totals->all) {
		vec_for_each(holder_total, &(*row_total)->by_holder) {
			stats_free(&(*holder_total)->stats);
			stats_free(&(*holder_total)->sampled);
		}
		vec_free(&(*row_total)->by_holder);
	}
	vec_free(&totals->all);
	vec_free(&totals->slowest);
	map_free(&totals->rows);
	map_free(&totals->by_holder);
	map_free(&totals->holders);
	arena_free(&totals->arena);
	free(totals);
}

static bool is_known(const struct locker *locker)
{
	return locker && (locker->is_named || (locker->id & LOCKER_IS_CPU));
}

static const struct holder *name_holder(struct blame_totals *totals, const struct locker *locker,
					uint32_t site, enum site_kind kind)
{
	const struct blame_names *names = &totals->names;
	const struct task_name idle = {};
	struct holder holder = {};

	holder.site = site ? names->stack(names->context, site, kind) : NULL;
	holder.site_kind = holder.site ? kind : SITE_UNKNOWN;
	holder.context = locker->id & LOCKER_IS_CPU ? locker->id % NR_CONTEXTS : CONTEXT_TASK;
	if (holder.context == CONTEXT_TASK) {
		holder.thread =
			names->task(names->context, locker->is_named ? &locker->thread : &idle);
		holder.process =
			names->task(names->context, locker->is_named ? &locker->process : &idle);
		holder.cgroup =
			locker->is_named ? names->cgroup(names->context, locker->cgroup) : NULL;
	}
	return profile_holder(totals->profile, &holder);
}

static const struct holder *find_holder(struct blame_totals *totals, const struct locker *locker,
					uint32_t site, enum site_kind kind)
{
	void **holder;

	if (!is_known(locker))
		return NULL;
	holder = map_at_pair(&totals->holders, (uint64_t)locker->id << 32 | site,
			     (uint64_t)locker->version << 32 | kind);
	return *holder = *holder ?: (void *)name_holder(totals, locker, site, kind);
}

static const struct stack *sleep_stack(struct blame_totals *totals, uint32_t id)
{
	return id ? totals->names.stack(totals->names.context, id, SITE_UNKNOWN) : NULL;
}

static const struct link *name_chain(struct blame_totals *totals, const struct step *step,
				     unsigned int room)
{
	const struct lock *lock =
		step && room ? totals->names.lock(totals->names.context, step->lock, step->type) :
			       NULL;

	if (!lock)
		return NULL;
	return profile_link(
		totals->profile,
		&(struct link){
			.lock = lock,
			.holder = find_holder(totals, step->holder, NO_STACK, SITE_UNKNOWN),
			.stack = sleep_stack(totals, step->stack),
			.next = name_chain(totals, step->next, room - 1),
			.type = step->type,
			.state = step->state,
			.observed = step->observed,
		});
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
					      struct row_total *row_total,
					      const struct holder *holder)
{
	struct holder_total **holder_total = (struct holder_total **)map_at_pair(
		&totals->by_holder, row_total->row, (uintptr_t)holder);

	if (!*holder_total) {
		*holder_total = arena_alloc(&totals->arena, sizeof(**holder_total));
		(*holder_total)->holder = holder;
		vec_push(&row_total->by_holder, *holder_total);
	}
	return *holder_total;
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

static struct reason name_reason(struct blame_totals *totals, const struct holder_event *end,
				 const struct share *share)
{
	const struct step behind = { .holder = share->queued_writer,
				     .next = share->chain,
				     .lock = end->lock,
				     .type = WAIT_RWSEM_WRITE,
				     .state = STATE_QUEUED,
				     .observed = true };

	return (struct reason){ sleep_stack(totals, share->stack),
				name_chain(totals, share->queued_writer ? &behind : share->chain,
					   MAX_CHAIN),
				share->time, share->state };
}

/*
 * A wait that is shorter than the sampling period has an event only if it spans a tick, so it stands
 * for a whole period of such waits. Returns that period, or 0 for a wait that stands for itself.
 */
static uint64_t period_of(const struct holder_event *end)
{
	uint64_t period = end->period_shift ? 1ULL << end->period_shift : 0;

	return end->time - end->start < period && !(end->flags & END_UNFINISHED) ? period : 0;
}

/* Charges the shares of one holder and site, which start at @first. Returns where they end. */
static const struct share *charge(struct blame_totals *totals, struct row_total *row_total,
				  const struct holder_event *end, const struct share *first,
				  const struct share *last)
{
	uint64_t length = MAX(end->time - end->start, 1), period = period_of(end);
	uint64_t weight = period ? (period + length / 2) / length : 1, part = 0;
	const struct holder *holder =
		is_handover(first) ?
			totals->handover :
			find_holder(totals, first->holder, first->site, first->site_kind);
	struct holder_total *holder_total = find_holder_total(totals, row_total, holder);
	struct stats *stats = period ? &holder_total->sampled : &holder_total->stats;
	const struct share *share = first;
	struct stats parts = {};

	for (; share < last && is_same_hold(share, first); share++) {
		struct reason reason = name_reason(totals, end, share);

		reason.time = period ? scale(share->time, period, length) : share->time;
		reasons_add(&stats->reasons, &reason);
		part += share->time;
		parts.total += reason.time;
		parts.observed += holder && share->observed ? reason.time : 0;
		parts.estimated += period || share->estimated ? reason.time : 0;
	}
	row_total->sampled_time += period ? parts.total : 0;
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

static void remember_if_slow(struct blame_totals *totals, const struct holder_event *end,
			     const struct shares *shares)
{
	struct slow slow = { .start = end->start, .length = end->time - end->start };
	const struct share *main;

	if ((end->flags & END_UNLISTED) || slow.length <= slowest_floor(&totals->slowest))
		return;
	main = shares_main(shares);
	slow.subject.holder = find_holder(totals, main->holder, main->site, main->site_kind);
	slow.reason = name_reason(totals, end, main);
	slow.reason.time = 0;
	vec_for_each(share, shares) {
		if (share->holder == main->holder) {
			slow.reason.time += share->time;
			slow.observed += share->observed ? share->time : 0;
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
		row_total->sampled_nested_time += period_of(end);
	if (!period_of(end) && !(end->flags & END_STILL_OPEN)) {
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
			find_holder(totals, of->holder, of->site, of->site_kind);

		if (holder)
			holds_merge(&find_holder_total(totals, row_total, holder)->stats.holds,
				    &of->holds);
	}
}

/* Divides @time among the holders in the proportions of the sampled waits. */
static void charge_by_sample(struct row_total *row_total, uint64_t time)
{
	vec_for_each(each, &row_total->by_holder) {
		struct stats *sampled = &(*each)->sampled;
		uint64_t part = scale(time, sampled->total, row_total->sampled_time);

		row_total->sampled_time -= sampled->total;
		time -= part;
		stats_scale_time(sampled, part);
		stats_merge(&(*each)->stats, sampled);
	}
}

/* Takes @amount from @seen. Returns what was lacking, and leaves what was left over. */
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
	struct subject blamed = *subject;

	/* As for exact waits, the time of a nested one is charged with the outer one. */
	if (count && sampled) {
		uint64_t estimated = events_were_lost ? MIN(whole_time, sampled) : whole_time;

		charge_by_sample(row_total, scale(estimated, row_total->sampled_time, sampled));
		time = scale(time, whole_time - estimated, whole_time);
		count = time ? MAX(scale(count, whole_time - estimated, whole_time), 1) : 0;
	}
	if (count) {
		struct stats *unknown = &find_holder_total(totals, row_total, NULL)->stats;

		/* Of such waits only the sum is known. */
		stats_merge(unknown, &(struct stats){ count, time, time / count, time / count });
		reasons_add(&unknown->reasons, &(struct reason){ .time = time });
	}
	vec_for_each(holder_total, &row_total->by_holder) {
		blamed.holder = (*holder_total)->holder;
		if ((*holder_total)->stats.reasons.nr || (*holder_total)->stats.holds.count)
			profile_add_blame(totals->profile, &blamed, &(*holder_total)->stats);
	}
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

void blame_totals_explain_slowest(const struct blame_totals *totals)
{
	vec_for_each(slow, &totals->profile->slowest) {
		vec_for_each(seen, &totals->slowest) {
			if (seen->start != slow->start || seen->length != slow->length)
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
