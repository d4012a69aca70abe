// SPDX-License-Identifier: BSD-2-Clause
#include "hooks/logging.h"

#include <sys/param.h>

#include "symbols/kernel/symbols.h"

struct logged_frames frames_of(const struct stack_entry *entry)
{
	struct logged_frames frames = { .nr_frames = entry->nr_frames,
					.user_status = entry->user_status,
					.signature = entry->signature,
					.kernel_part = entry->kernel_part };

	memcpy(frames.frames, entry->frames, frames.nr_frames * sizeof(__u64));
	return frames;
}

void store_frames(struct stack_entry *entry, const struct logged_frames *frames, uint32_t room)
{
	*entry = (struct stack_entry){ .nr_frames = MIN(frames->nr_frames, room),
				       .user_status = frames->user_status,
				       .signature = frames->signature,
				       .kernel_part = frames->kernel_part };
	memcpy(entry->frames, frames->frames, entry->nr_frames * sizeof(__u64));
}

static void log_symbol(const struct hooks *hooks, const struct symbol *symbol)
{
	struct logged_symbol logged = {};

	if (!symbol || !symbol->is_text)
		return;
	logged.id = symbol->address;
	logged.size = symbol->size;
	set_logged_text(logged.name, symbol->name);
	set_logged_text(logged.module, symbol->module);
	event_log_update(hooks->log, RECORD_SYMBOL, &logged);
}

static void log_functions(const struct hooks *hooks, const __u64 *return_addresses, uint32_t nr)
{
	for (uint32_t i = 0; i < nr; i++) {
		const struct symbol *symbol = symbols_find(hooks->symbols, return_addresses[i] - 1);

		log_symbol(hooks, symbol ?: symbols_find(hooks->symbols, return_addresses[i]));
	}
}

void log_first_symbols(const struct hooks *hooks)
{
	const struct symtab *table = symbols_table(hooks->symbols);

	if (!event_log_is_written(hooks->log))
		return;
	for (int marker = 0; marker < NR_MARKERS; marker++)
		event_log_number(hooks->log, RECORD_MARKER, marker, table->markers[marker]);
	vec_for_each(symbol, &table->symbols)
		if (symtab_within(table, MARK_SCHED_START, symbol->address))
			log_symbol(hooks, symbol);
}

static void log_row(const struct hooks *hooks, uint32_t id)
{
	struct logged_row row = { .id = id, .row = hooks->rows[id] };
	const struct syscall_value *call = &row.attributes.values[ATTRIBUTE_SYSCALL].syscall;

	if (id <= hooks->settings.nr_rows && hooks_have_lock_facts(hooks))
		row.facts = hooks->lock_facts[id];
	if (id <= hooks->settings.nr_rows && hooks->settings.attributes)
		row.attributes = hooks->row_attributes[id];
	if (event_log_update(hooks->log, RECORD_ROW, &row) && call->entry == ENTERED_BY_EXCEPTION)
		log_functions(hooks, &call->detail, 1);
}

/* A replay classifies the stacks of futex calls for itself. */
static void log_stack(const struct hooks *hooks, const struct sleep_info *infos, uint32_t id)
{
	struct logged_stack logged = { .id = id, .stack = frames_of(hooks_stack(hooks, id)) };

	if (infos && !logged.stack.signature)
		logged.info = infos[id];
	if (event_log_update(hooks->log, RECORD_STACK, &logged) && !logged.stack.user_status)
		log_functions(hooks, logged.stack.frames, logged.stack.nr_frames);
}

void log_rows_and_stacks(const struct hooks *hooks)
{
	const struct sleep_info *infos = hooks_table(hooks, "sleep_infos");

	if (!event_log_is_written(hooks->log))
		return;
	for (uint32_t id = 1; id <= hooks_nr_taken_ids(hooks, POOL_STACKS); id++)
		log_stack(hooks, infos, id);
	for (uint32_t id = 1; id <= hooks_nr_taken_ids(hooks, POOL_ROWS); id++)
		log_row(hooks, id);
	for (uint32_t i = 1; i <= hooks_nr_taken_ids(hooks, POOL_COARSE_ROWS); i++)
		log_row(hooks, hooks->settings.nr_rows + i);
}

static void log_waiter(const struct hooks *hooks, size_t index)
{
	const struct task_state *state = NULL;
	struct logged_waiter logged = { .id = index };

	if (index < hooks->settings.nr_task_slots)
		state = hooks_task_slot(hooks, index);
	if (state && !state->owner)
		return;
	logged.waiter = *hooks_waiter(hooks, index);
	if (state) {
		logged.owner = state->owner;
		logged.first_seen = state->first_seen;
		if (hooks->settings.kernel.pid_level)
			logged.task_address = hooks->task_addresses[index];
		if (traces_sleeps(&hooks->settings))
			logged.sleep = *state->sleep;
	}
	event_log_update(hooks->log, RECORD_WAITER, &logged);
}

static void log_watch(const struct hooks *hooks, const struct lock_watch *watch, uint32_t index)
{
	if (watch->due)
		event_log_update(hooks->log, RECORD_WATCH,
				 &(struct logged_watch){ .id = index,
							 .waiters = watch->waiters,
							 .sampled_lock = watch->sampled_lock,
							 .due = watch->due,
							 .holder = watch->holder,
							 .type = watch->type });
}

void log_task_tables(const struct hooks *hooks)
{
	const struct lock_watch *watches = hooks_table(hooks, "lock_watches");

	if (!event_log_is_written(hooks->log))
		return;
	for (size_t i = 0; i < hooks_nr_waiters(hooks); i++)
		log_waiter(hooks, i);
	for (uint32_t i = 0; watches && i < NR_LOCK_WATCHES; i++)
		log_watch(hooks, &watches[i], i);
}

void log_snapshot(const struct hooks *hooks, const struct logged_snapshot *snapshot,
		  const struct task_record *tasks, size_t nr)
{
	if (!event_log_is_written(hooks->log) || !hooks->symbols)
		return;
	event_log_write(hooks->log, RECORD_SNAPSHOT, snapshot);
	for (const struct task_record *task = tasks; task < tasks + nr; task++) {
		struct task_record copy = *task;

		/* The iterator reuses one record, so unused members hold an earlier task's data. */
		memset(copy.frames + copy.nr_frames, 0,
		       sizeof(copy.frames) - copy.nr_frames * sizeof(__u64));
		if (!copy.nr_frames)
			memset(copy.words, 0, sizeof(copy.words));
		event_log_write(hooks->log, RECORD_TASK, &copy);
		log_functions(hooks, copy.frames, copy.nr_frames);
	}
	/* A drain that takes such a snapshot then looks up the open waits of its tasks. */
	if (snapshot->scope == SNAPSHOT_NAMES)
		log_task_tables(hooks);
}

void log_slow_wait(const struct hooks *hooks, const struct slow_entry *entry)
{
	if (!event_log_is_written(hooks->log))
		return;
	event_log_write(hooks->log, RECORD_SLOW_WAIT,
			&(struct logged_slow_wait){ .total = entry->total,
						    .start = entry->start,
						    .failed = entry->failed,
						    .user_stack = entry->user_stack,
						    .row = entry->row,
						    .facts = entry->facts,
						    .stack = frames_of(&entry->stack) });
	log_functions(hooks, entry->stack.frames, entry->stack.nr_frames);
}

/* Freeing clears part of the entry, so log its next contents even if they equal the last ones. */
void log_freed_id(const struct hooks *hooks, enum id_pool pool, uint32_t id)
{
	event_log_write(hooks->log, RECORD_FREED, &(struct logged_id){ .pool = pool, .id = id });
	event_log_forget(hooks->log, pool == POOL_STACKS ? RECORD_STACK : RECORD_ROW, id);
}

void log_step(const struct hooks *hooks, enum record_kind step)
{
	event_log_write(hooks->log, step, &(struct logged_step){});
}

void log_task(const struct hooks *hooks, struct logged_task *seen)
{
	if (event_log_is_written(hooks->log))
		log_functions(hooks, seen->task.frames, seen->task.nr_frames);
	event_log_fact(hooks->log, RECORD_ONE_TASK, seen);
}
