// SPDX-License-Identifier: BSD-2-Clause
/* Capture trusts the hooks, so each feeder checks the ids that capture will use as indexes. */
#include "capture/feed.h"

#include <sys/param.h>

#include "hooks/logging.h"
#include "hooks/snapshot.h"
#include "sources/waits/slow_waits.h"
#include "sources/waits/sums.h"

/* Returns false if the record does not fit. Records for tables that do not exist are ignored. */
typedef bool feeder(struct feed *feed, const union record *record);

static bool is_row(const struct hooks *hooks, uint64_t id)
{
	return id < hooks_nr_rows(hooks);
}

static bool is_stack(const struct hooks *hooks, uint64_t id)
{
	return id <= hooks->settings.nr_stacks;
}

static bool is_type(const struct hooks *hooks, uint64_t type)
{
	return type < NR_WAIT_KINDS &&
	       (!wait_kind_is_sleep(type) || traces_sleeps(&hooks->settings)) &&
	       (!wait_kind_is_user(type) || hooks->settings.user_locks);
}

static bool is_valid_row(const struct hooks *hooks, const struct row_entry *row)
{
	return is_stack(hooks, row->stack) && is_type(hooks, row->type) &&
	       row->context < NR_CONTEXTS;
}

static bool is_valid_wait(const struct hooks *hooks, const struct wait *wait)
{
	if (!wait->lock || wait->ignored)
		return true;
	if (!is_row(hooks, wait->row) &&
	    (wait->row != NO_ROW_YET || wait_kind_group(wait->kind) == GROUP_OTHER))
		return false;
	return is_type(hooks, wait->kind) && wait->context < NR_CONTEXTS;
}

static bool are_valid_frames(const struct hooks *hooks, const struct logged_frames *stack)
{
	return stack->user_status < NR_USER_STATUSES &&
	       (!stack->signature || hooks->settings.user_locks) &&
	       is_stack(hooks, stack->kernel_part) &&
	       (stack->user_status != USER_LINK || is_stack(hooks, stack->frames[0]));
}

static void take_id(struct hooks *hooks, enum id_pool pool, uint32_t id)
{
	hooks->usage->fresh[pool] = MAX(hooks->usage->fresh[pool], id);
}

static bool feed_row(struct feed *feed, const union record *record)
{
	const struct logged_row *row = &record->row;
	struct hooks *hooks = feed->hooks;

	if (!is_row(hooks, row->id) || !is_valid_row(hooks, &row->row))
		return false;
	hooks->rows[row->id] = row->row;
	if (row->id > hooks->settings.nr_rows) {
		take_id(hooks, POOL_COARSE_ROWS, row->id - hooks->settings.nr_rows);
		return true;
	}
	take_id(hooks, POOL_ROWS, row->id);
	if (hooks_have_lock_facts(hooks))
		hooks->lock_facts[row->id] = row->facts;
	if (hooks->settings.attributes)
		hooks->row_attributes[row->id] = row->attributes;
	return true;
}

static bool feed_stack(struct feed *feed, const union record *record)
{
	struct sleep_info *infos = hooks_table(feed->hooks, "sleep_infos");
	const struct logged_stack *logged = &record->stack;
	struct hooks *hooks = feed->hooks;
	uint32_t room = logged->stack.user_status ? hooks->settings.user.nr_frames :
						    hooks->settings.frames_most;

	if (!is_stack(hooks, logged->id) || !are_valid_frames(hooks, &logged->stack))
		return false;
	store_frames(hooks_stack(hooks, logged->id), &logged->stack, room);
	if (infos && logged->info.word)
		infos[logged->id] = logged->info;
	take_id(hooks, POOL_STACKS, logged->id);
	return true;
}

static bool feed_waiter(struct feed *feed, const union record *record)
{
	const struct logged_waiter *logged = &record->waiter;
	struct hooks *hooks = feed->hooks;
	struct task_state *state;

	if (logged->id >= hooks_nr_waiters(hooks) || !is_valid_wait(hooks, &logged->waiter.outer) ||
	    !is_valid_wait(hooks, &logged->waiter.inner))
		return false;
	/* Only a task's outer wait is followed by a struct sleep. */
	if (wait_is_deferred(&logged->waiter.inner) || !is_stack(hooks, logged->sleep.stack) ||
	    (wait_is_deferred(&logged->waiter.outer) &&
	     logged->id >= hooks->settings.nr_task_slots))
		return false;
	*hooks_waiter(hooks, logged->id) = logged->waiter;
	if (logged->id >= hooks->settings.nr_task_slots)
		return true;
	state = hooks_task_slot(hooks, logged->id);
	state->owner = logged->owner;
	state->first_seen = logged->first_seen;
	if (hooks->settings.kernel.pid_level)
		hooks->task_addresses[logged->id] = logged->task_address;
	if (traces_sleeps(&hooks->settings))
		*state->sleep = logged->sleep;
	return true;
}

static bool feed_watch(struct feed *feed, const union record *record)
{
	struct lock_watch *watches = hooks_table(feed->hooks, "lock_watches");
	const struct logged_watch *watch = &record->watch;

	if (!watches)
		return true;
	if (watch->id >= NR_LOCK_WATCHES || !is_stack(feed->hooks, sighting_stack(watch->holder)))
		return false;
	watches[watch->id] = (struct lock_watch){ .waiters = watch->waiters,
						  .sampled_lock = watch->sampled_lock,
						  .due = watch->due,
						  .holder = watch->holder,
						  .type = watch->type };
	return true;
}

static bool feed_sums(struct feed *feed, const union record *record)
{
	const struct sums *more = &record->sums.sums;
	struct hooks *hooks = feed->hooks;
	struct sums *sums = hooks_table(hooks, "row_sums");

	if (!is_row(hooks, record->sums.row))
		return false;
	sums += 2 * record->sums.row + hooks->control->buffer;
	sums->count += more->count;
	sums->total += more->total;
	sums->max = MAX(sums->max, more->max);
	sums->not_min = MAX(sums->not_min, more->not_min);
	sums->spin += more->spin;
	sums->failed += more->failed;
	sums->overlap += more->overlap;
	sums->overlap_spin += more->overlap_spin;
	return true;
}

static bool feed_cell(struct feed *feed, const union record *record)
{
	const struct logged_cell *cell = &record->cell;
	struct hooks *hooks = feed->hooks;
	__u64 *cells = sums_cells(hooks, hooks->control->buffer);

	while (feed->nr_cells < hooks->settings.nr_cells && cells[feed->nr_cells])
		feed->nr_cells++;
	if (feed->nr_cells == hooks->settings.nr_cells || !is_row(hooks, cell->row) ||
	    cell->bucket >= NR_BUCKETS)
		return false;
	cells[feed->nr_cells] = empty_cell(cell->row, cell->bucket) | cell->count;
	return true;
}

/* The wait replaces the shortest one in the table, if it is longer. */
static bool feed_slow_wait(struct feed *feed, const union record *record)
{
	const struct logged_slow_wait *wait = &record->slow_wait;
	struct hooks *hooks = feed->hooks;
	struct slow_entry *shortest = NULL;

	if (!is_valid_row(hooks, &wait->row) || !is_stack(hooks, wait->user_stack))
		return false;
	for (uint32_t i = 0; i < hooks->settings.nr_slow_entries; i++) {
		struct slow_entry *entry = slow_wait_at(hooks, 0, hooks->control->buffer, i);

		if (!shortest || entry->total < shortest->total)
			shortest = entry;
	}
	if (shortest && wait->total > shortest->total) {
		*shortest = (struct slow_entry){ .total = wait->total,
						 .start = wait->start,
						 .failed = wait->failed,
						 .user_stack = wait->user_stack,
						 .row = wait->row,
						 .facts = wait->facts };
		store_frames(&shortest->stack, &wait->stack, hooks->settings.frames_most);
	}
	return true;
}

/* Check only the members that this kind of event uses. The others hold stale data. */
static bool is_valid_event(const struct hooks *hooks, const struct holder_event *event)
{
	if (event->kind == HOLDER_WAIT_BEGIN || event->kind == HOLDER_WAIT_END)
		return is_type(hooks, event->type) &&
		       (is_row(hooks, event->row) ||
			(event->row == NO_ROW_YET &&
			 (event->kind == HOLDER_WAIT_END || (event->flags & EVENT_IS_LATE))) ||
			(event->kind == HOLDER_WAIT_BEGIN && !wait_kind_is_sleep(event->type)));
	if (event->kind == HOLDER_STATE)
		return event->state < NR_STATES && event->was < NR_STATES &&
		       (!(event->flags & STATE_OPENS_LOCK) || is_type(hooks, event->type));
	return event->kind > HOLDER_RESERVED && event->kind <= HOLDER_PROCESS_NAME;
}

/* The log has the events in delivery order, so one ring serves for all CPUs. */
static bool feed_holder_event(struct feed *feed, const union record *record)
{
	struct hooks *hooks = feed->hooks;
	uint32_t size = hooks->settings.holders.nr_entries;
	struct holder_ring *ring = hooks_table(hooks, "holder_rings");
	struct holder_event *slot = hooks_table(hooks, "holder_events");

	if (!size)
		return true;
	if (ring->head - ring->tail == size || !is_valid_event(hooks, &record->holder_event))
		return false;
	slot += ring->head % size;
	*slot = record->holder_event;
	slot->position = ring->head++;
	return true;
}

static bool feed_holder_loss(struct feed *feed, const union record *record)
{
	struct ring_pause *pause = hooks_table(feed->hooks, "ring_pause");

	if (pause)
		*pause = record->holder_loss;
	return true;
}

static bool feed_pending_sleeps(struct feed *feed, const union record *record)
{
	struct pending_sleeps *table = hooks_table(feed->hooks, "pending_sleeps");

	if (!table)
		return true;
	while (feed->nr_pending_sleeps < NR_PENDING_SLEEPS && table[feed->nr_pending_sleeps].key)
		feed->nr_pending_sleeps++;
	if (feed->nr_pending_sleeps == NR_PENDING_SLEEPS ||
	    !is_stack(feed->hooks, (uint32_t)record->pending_sleeps.key))
		return false;
	table[feed->nr_pending_sleeps] = record->pending_sleeps;
	return true;
}

static bool feed_exit(struct feed *feed, const union record *record)
{
	struct hooks *hooks = feed->hooks;
	struct budget_slot *slots = hooks_table(hooks, "budget_slots");
	__u32 *keys = hooks_table(hooks, "budget_keys");

	while (feed->nr_exits < hooks->settings.nr_budget_slots && keys[feed->nr_exits])
		feed->nr_exits++;
	if (feed->nr_exits == hooks->settings.nr_budget_slots)
		return !feed->nr_exits;
	keys[feed->nr_exits] = record->exit.thread.id | KEY_EXITED;
	slots[feed->nr_exits] = record->exit;
	return true;
}

static bool feed_snapshot(struct feed *feed, const union record *record)
{
	const struct replayed_snapshot snapshot = {
		.error = record->snapshot.error,
		.is_of_waiters = record->snapshot.scope == SNAPSHOT_WAITERS,
	};

	vec_push(&feed->hooks->snapshots, snapshot);
	return true;
}

static bool feed_task(struct feed *feed, const union record *record)
{
	struct hooks *hooks = feed->hooks;

	if (!hooks->snapshots.nr || record->task.nr_frames > SNAPSHOT_FRAMES)
		return false;
	vec_push(&hooks->snapshots.items[hooks->snapshots.nr - 1].tasks, record->task);
	return true;
}

static bool feed_freed(struct feed *feed, const union record *record)
{
	const struct logged_id *freed = &record->freed;

	vec_push(&feed->hooks->freed_ids, *freed);
	if (freed->pool == POOL_STACKS)
		return is_stack(feed->hooks, freed->id);
	return is_row(feed->hooks, freed->id);
}

/* RECORD_SYMBOL has no feeder: replay.c reads the symbols in an earlier pass. */
static feeder *const feeders[RECORD_START] = {
	[RECORD_ROW] = feed_row,
	[RECORD_STACK] = feed_stack,
	[RECORD_WAITER] = feed_waiter,
	[RECORD_WATCH] = feed_watch,
	[RECORD_SUMS] = feed_sums,
	[RECORD_CELL] = feed_cell,
	[RECORD_SLOW_WAIT] = feed_slow_wait,
	[RECORD_HOLDER_EVENT] = feed_holder_event,
	[RECORD_HOLDER_LOSS] = feed_holder_loss,
	[RECORD_PENDING_SLEEPS] = feed_pending_sleeps,
	[RECORD_EXIT] = feed_exit,
	[RECORD_SNAPSHOT] = feed_snapshot,
	[RECORD_TASK] = feed_task,
	[RECORD_FREED] = feed_freed,
};

int feed_next_step(struct feed *feed)
{
	struct event_log *log = feed->hooks->log;
	union record record;
	int kind;

	feed->nr_cells = feed->nr_pending_sleeps = feed->nr_exits = 0;
	while (snapshot_advance(feed->hooks))
		;
	while ((kind = event_log_next(log, &record)) >= 0 && kind < RECORD_START)
		if (feeders[kind] && !feeders[kind](feed, &record))
			return event_log_refuse(log, "this does not fit the tables of the trace");
	if (kind == NR_RECORD_KINDS)
		return event_log_refuse(log, "it ends before 'finish'");
	return kind;
}
