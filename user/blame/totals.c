// SPDX-License-Identifier: BSD-2-Clause
#include "blame/totals.h"

#include <sys/param.h>

#include "profile/slowest.h"

/* What the journal has seen of one row. */
struct row_total {
	uint32_t row;
	uint64_t count, own_time;
	vec(struct holder_total *) by_holder;
};

struct holder_total {
	const struct holder *holder;
	struct stats stats;
};

struct blame_totals {
	struct profile *profile;
	struct blame_names names;
	struct map rows, by_holder, holders;
	struct arena arena;
	vec(struct row_total *) all;
	struct slowest slowest;
};

struct blame_totals *blame_totals_new(struct profile *profile, const struct blame_names *names,
				      size_t nr_slowest)
{
	struct blame_totals *totals = xcalloc(1, sizeof(*totals));

	totals->profile = profile;
	totals->names = *names;
	totals->slowest.limit = nr_slowest;
	return totals;
}

void blame_totals_free(struct blame_totals *totals)
{
	if (!totals)
		return;
	vec_for_each(row_total, &totals->all) {
		vec_for_each(holder_total, &(*row_total)->by_holder)
			stats_free(&(*holder_total)->stats);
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

static const struct link *name_chain(struct blame_totals *totals, const struct step *step)
{
	if (!step)
		return NULL;
	return profile_link(
		totals->profile,
		&(struct link){
			.lock = totals->names.lock(totals->names.context, step->lock, step->type),
			.holder = find_holder(totals, step->holder, NO_STACK, SITE_UNKNOWN),
			.stack = sleep_stack(totals, step->stack),
			.next = name_chain(totals, step->next),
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

static struct stats *find_holder_total(struct blame_totals *totals, struct row_total *row_total,
				       const struct holder *holder)
{
	struct holder_total **holder_total = (struct holder_total **)map_at_pair(
		&totals->by_holder, row_total->row, (uintptr_t)holder);

	if (!*holder_total) {
		*holder_total = arena_alloc(&totals->arena, sizeof(**holder_total));
		(*holder_total)->holder = holder;
		vec_push(&row_total->by_holder, *holder_total);
	}
	return &(*holder_total)->stats;
}

static bool is_same_hold(const struct share *a, const struct share *b)
{
	return a->holder == b->holder && a->site == b->site && a->site_kind == b->site_kind;
}

/* Charges the shares of one holder and site, which start at @first. Returns where they end. */
static const struct share *charge(struct blame_totals *totals, struct row_total *row_total,
				  const struct holder_event *end, const struct share *first,
				  const struct share *last)
{
	const struct holder *holder =
		find_holder(totals, first->holder, first->site, first->site_kind);
	struct stats *stats = find_holder_total(totals, row_total, holder);
	const struct share *share = first;
	struct span span = {};

	for (; share < last && is_same_hold(share, first); share++) {
		span.total += share->time;
		stats->observed += holder && share->observed ? share->time : 0;
		reasons_add(&stats->reasons, &(struct reason){ sleep_stack(totals, share->stack),
							       name_chain(totals, share->chain),
							       share->time, share->state });
	}
	if (end->flags & END_STILL_OPEN)
		stats->open += span.total;
	else
		stats_add_wait(stats, &span);
	stats->unfinished += !!(end->flags & END_UNFINISHED);
	stats->failed += (end->flags & (END_FAILED | END_UNFINISHED)) == END_FAILED;
	return share;
}

static void remember_if_slow(struct blame_totals *totals, const struct holder_event *end,
			     const struct shares *shares)
{
	struct slow slow = { .start = end->start, .length = end->time - end->start };
	const struct share *main;

	if (slow.length <= slowest_floor(&totals->slowest))
		return;
	main = shares_main(shares);
	slow.subject.holder = find_holder(totals, main->holder, main->site, main->site_kind);
	slow.reason = (struct reason){ sleep_stack(totals, main->stack),
				       name_chain(totals, main->chain), 0, main->state };
	vec_for_each(share, shares) {
		if (share->holder == main->holder) {
			slow.reason.time += share->time;
			slow.observed += share->observed ? share->time : 0;
		}
	}
	slowest_add(&totals->slowest, &slow);
}

void blame_totals_add(void *context, const struct holder_event *end, const struct shares *shares)
{
	const struct share *share = shares->items, *last = share + shares->nr;
	struct blame_totals *totals = context;
	struct row_total *row_total = find_row_total(totals, end->row);
	uint64_t length = end->time - end->start;

	row_total->count++;
	row_total->own_time += length - MIN(length, end->overlap);
	remember_if_slow(totals, end, shares);
	/* The outer wait's holder is charged for this time, and it counts once. */
	while (share < last && !(end->flags & END_NESTED))
		share = charge(totals, row_total, end, share, last);
}

void blame_totals_close_row(struct blame_totals *totals, uint32_t row,
			    const struct subject *subject, const struct stats *waits)
{
	struct row_total *row_total = find_row_total(totals, row);
	struct subject blamed = *subject;

	if (waits && waits->count > row_total->count) {
		uint64_t count = waits->count - row_total->count;
		uint64_t time =
			stats_own_time(waits) - MIN(stats_own_time(waits), row_total->own_time);
		struct stats *unknown = find_holder_total(totals, row_total, NULL);

		/* Of such waits only the sum is known. */
		stats_merge(unknown, &(struct stats){ count, time, time / count, time / count });
		reasons_add(&unknown->reasons, &(struct reason){ .time = time });
	}
	vec_for_each(holder_total, &row_total->by_holder) {
		blamed.holder = (*holder_total)->holder;
		profile_add_blame(totals->profile, &blamed, &(*holder_total)->stats);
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
