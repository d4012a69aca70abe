// SPDX-License-Identifier: BSD-2-Clause
#include "sources/holders/holders.h"

#include <sys/param.h>

#include "base/units.h"
#include "blame/totals.h"
#include "bpf/abi/throttle.h"
#include "hooks/config.h"
#include "sources/holders/declare.h"
#include "sources/holders/mmap_hooks.h"
#include "sources/holders/ring.h"

/* An event is written within a microsecond of its time, unless its CPU is interrupted. */
#define WRITING_TIME (500 * NS_PER_US)

/* The rings are drained before one CPU could fill half of its own, but no more often than this. */
#define MIN_DRAIN_INTERVAL (5 * NS_PER_MS)

struct holders {
	struct hooks *hooks;
	struct naming *naming;
	struct ring_reader reader;
	struct mmap_hooks mmap_hooks;
	struct blame *blame;
	struct blame_totals *totals;
	uint32_t next_open_row;		    /* an id that the hooks do not use */
	const struct subject *open_subject; /* of the last such row */
	uint64_t window, nr_shares; /* the quota's present window, and the shares charged in it */
};

static struct naming *naming_of(void *holders)
{
	return ((struct holders *)holders)->naming;
}

static const struct task *task_named(void *holders, const struct task_name *name)
{
	return name_task(naming_of(holders), name);
}

static const struct cgroup *cgroup_named(void *holders, uint64_t id)
{
	return name_cgroup(naming_of(holders), id);
}

static const struct stack *stack_named(void *holders, uint32_t id, enum site_kind kind)
{
	return name_stack(naming_of(holders), id, kind);
}

static const struct lock *lock_named(void *holders, uint64_t address, uint8_t type)
{
	return name_bare_lock(naming_of(holders), address, type);
}

static struct subject row_named(void *context, uint32_t id)
{
	struct holders *holders = context;

	if (id >= hooks_nr_rows(holders->hooks))
		return *holders->open_subject;
	return name_row(holders->naming, id);
}

static void receive(void *context, const struct holder_event *end, const struct shares *shares,
		    const struct holds_list *holds)
{
	struct holders *holders = context;

	holders->nr_shares += shares->nr;
	if (row_sleep_info(holders->naming, end->row).class == SLEEP_LOCK)
		blame_totals_add(holders->totals, end, shares, holds);
}

/*
 * Charging a share costs about as much as an event, so shares get a part of the events' quota. The
 * slowest waits are shown one by one, where the errors of coarse splits would not cancel out.
 */
static bool is_over_quota(struct holders *holders, const struct holder_event *end)
{
	const struct settings *settings = &holders->hooks->settings;

	if (end->time >> QUOTA_WINDOW_SHIFT > holders->window) {
		holders->window = end->time >> QUOTA_WINDOW_SHIFT;
		holders->nr_shares = 0;
	}
	return settings->throttle.limit &&
	       holders->nr_shares >= settings->holders.event_quota / DETAILS_DIVISOR &&
	       !blame_totals_is_slow(holders->totals, end);
}

/* Completes an event that may predate its stack's classification. False if it is no lock wait. */
static bool complete_sleep_begin(struct naming *naming, struct holder_event *begin)
{
	const struct sleep_info info = row_sleep_info(naming, begin->row);
	bool has_facts = begin->row <= naming->hooks->settings.nr_rows;

	/* A busy read can hide an object's class, but only a lock has an owner. */
	if (info.class != SLEEP_LOCK)
		return begin->other && row_awaits_class(naming, begin->row);
	name_lock_by_row(naming, begin->lock, begin->row);
	if (info.kind)
		begin->type = info.kind;
	if (info.traits & SLEEP_ON_OWN_WORD) {
		begin->flags |= BEGIN_OWN_WORD;
		begin->stack = has_facts ? naming->hooks->lock_facts[begin->row].event : 0;
	}
	return true;
}

static void follow(void *context, const struct holder_event *event)
{
	struct holders *holders = context;
	struct event_log *log = holders->hooks->log;
	struct holder_event whole;

	if (!event) {
		event_log_write(log, RECORD_HOLDER_LOSS,
				&(struct ring_pause){ .since = UINT64_MAX });
		blame_forget(holders->blame);
		return;
	}
	event_log_write(log, RECORD_HOLDER_EVENT, event);
	whole = *event;
	/* A wait that had no begin event names its lock now. */
	if (event->kind == HOLDER_WAIT_END &&
	    (event->period_shift || (event->flags & EVENT_IS_LATE)) && event->row != NO_ROW_YET &&
	    wait_kind_is_sleep(event->type) &&
	    row_sleep_info(holders->naming, event->row).class == SLEEP_LOCK)
		name_lock_by_row(holders->naming, event->lock, event->row);
	if (event->kind == HOLDER_STATE && event->stack && event->sleeper.pid > 0)
		whole.stack = name_sleeper_stack(holders->naming, event->stack, &event->sleeper);
	if (event->kind == HOLDER_WAIT_END && is_over_quota(holders, event))
		blame_follow_coarsely(holders->blame, event);
	else if (event->kind != HOLDER_WAIT_BEGIN || !wait_kind_is_sleep(event->type) ||
		 (event->flags & EVENT_IS_LATE) || complete_sleep_begin(holders->naming, &whole))
		blame_follow(holders->blame, &whole);
}

/* Starts new totals. The slowest waits that ended after @cut are carried over. */
static void open_totals(struct holders *holders, uint64_t cut)
{
	const struct blame_names names = { .context = holders,
					   .task = task_named,
					   .cgroup = cgroup_named,
					   .stack = stack_named,
					   .lock = lock_named,
					   .row = row_named };
	const struct settings *settings = &holders->hooks->settings;
	struct blame_totals *closed = holders->totals;
	uint32_t max_pairs = settings->nr_rows;

	holders->totals = blame_totals_new(holders->naming->profile, &names, settings->nr_slowest);
	/* Dozens of intervals may be kept at once, so only a single report gets more pairs. */
	if (!settings->reuses_ids)
		max_pairs = MAX(max_pairs, FULL_KEY_ROWS);
	blame_totals_limit_pairs(holders->totals, max_pairs);
	if (closed) {
		blame_totals_carry(holders->totals, closed);
		blame_totals_carry_slowest(holders->totals, closed, cut);
	}
	blame_totals_free(closed);
	holders->next_open_row = hooks_nr_rows(holders->hooks);
}

struct holders *holders_new(struct hooks *hooks, struct naming *naming)
{
	struct holders *holders = xcalloc(1, sizeof(*holders));

	holders->hooks = hooks;
	holders->naming = naming;
	ring_reader_init(&holders->reader, hooks, follow, holders);
	mmap_hooks_init(&holders->mmap_hooks, hooks);
	holders->blame = blame_new(receive, holders, hooks->settings.throttle.tick_seed);
	open_totals(holders, UINT64_MAX);
	return holders;
}

void holders_free(struct holders *holders)
{
	if (!holders)
		return;
	ring_reader_free(&holders->reader);
	blame_free(holders->blame);
	blame_totals_free(holders->totals);
	free(holders);
}

static void read_until(struct holders *holders, uint64_t time)
{
	uint64_t nr_discarded = rings_drain(&holders->reader, time);

	holders->naming->profile->diagnostics[DIAG_LOST_HOLDER_EVENTS] +=
		event_log_number(holders->hooks->log, RECORD_DISCARDED_EVENTS, 0, nr_discarded);
}

uint64_t holders_drain(struct holders *holders, uint64_t now)
{
	struct held_locks_hint *hints = hooks_table(holders->hooks, "held_locks");
	const struct settings *settings = &holders->hooks->settings;
	uint64_t time_to_half_full =
		scale(settings->holders.nr_entries / 2, NS_PER_SEC, peak_event_rate(settings));

	read_until(holders, now - WRITING_TIME);
	mmap_hooks_adjust(&holders->mmap_hooks, now);
	if (blame_sweep(holders->blame))
		for (size_t i = 0; i < NR_HELD_SLOTS; i++)
			__atomic_store_n(&hints[i].described, 0, __ATOMIC_RELAXED);
	return MAX(MIN_DRAIN_INTERVAL, time_to_half_full);
}

void holders_drop_stale(struct holders *holders, const struct stale_waits *stale)
{
	vec_for_each(wait, stale)
		blame_drop_wait(holders->blame, wait->locker, wait->live->lock);
	watches_recount(holders->hooks, stale);
}

void holders_stop(struct holders *holders, uint64_t end)
{
	struct holder_event sample;

	read_until(holders, end);
	for (uint32_t i = 0; i < NR_LOCK_WATCHES; i++)
		if (watches_pending_sample(holders->hooks, i, end, &sample))
			blame_follow(holders->blame, &sample);
	blame_link_open_waits(holders->blame, end);
}

bool holders_nth_row(const struct holders *holders, size_t n, uint32_t *id)
{
	return blame_totals_nth_row(holders->totals, n, id);
}

void holders_add_row(struct holders *holders, uint32_t id, const struct row *row)
{
	blame_totals_close_row(holders->totals, id, &row->subject, &row->stats,
			       holders->naming->profile->diagnostics[DIAG_LOST_HOLDER_EVENTS]);
}

static void infer_holder(struct row *part, const struct hold *present)
{
	struct reason reason = present->reason;

	reason.time = stats_time(&part->stats);
	part->subject.holder = present->holder;
	vec_free(&part->stats.reasons);
	reasons_add(&part->stats.reasons, &reason);
}

void holders_add_open_wait(struct holders *holders, const struct holder_event *wait,
			   const struct row *row, const struct hold *present)
{
	struct rows *blame = &holders->naming->profile->blame;
	struct holder_event end = *wait;
	size_t first = blame->nr;

	end.kind = HOLDER_WAIT_END;
	end.flags |= END_FAILED | END_UNFINISHED;
	end.row = holders->next_open_row++;
	holders->open_subject = &row->subject;
	blame_follow(holders->blame, &end);
	holders_add_row(holders, end.row, row);
	for (size_t i = first; present->holder && i < blame->nr; i++)
		if (!blame->items[i].subject.holder)
			infer_holder(&blame->items[i], present);
}

static void keep_sleeper_stack(void *naming, uint32_t id)
{
	naming_keep_stack(naming, id);
}

void holders_finish(struct holders *holders)
{
	blame_totals_finish(holders->totals);
	vec_free(&holders->naming->kept_stacks);
	blame_list_stacks(holders->blame, keep_sleeper_stack, holders->naming);
}

static void keep_stack(void *reclaim, uint32_t id)
{
	reclaim_keep_stack(reclaim, id);
}

void holders_resume(struct holders *holders, struct reclaim *reclaim, uint64_t cut)
{
	open_totals(holders, cut);
	blame_list_stacks(holders->blame, keep_stack, reclaim);
	watches_keep_stacks(holders->hooks, reclaim);
}
