/* SPDX-License-Identifier: BSD-2-Clause */
/* Writing the hooks' tables and events to their event log. These do nothing unless it is being written. */
#pragma once

#include "hooks/tables.h"

struct logged_frames frames_of(const struct stack_entry *entry);
/* The reverse. Frames beyond the @room that @entry has are left out. */
void store_frames(struct stack_entry *entry, const struct logged_frames *frames, uint32_t room);

/* The symbols that tell why a task sleeps. Others are logged with the first stack that has them. */
void log_first_symbols(const struct hooks *hooks);

/* These log the entries that have changed. The tables of tasks take a millisecond to go through. */
void log_rows_and_stacks(const struct hooks *hooks);
void log_task_tables(const struct hooks *hooks);

void log_snapshot(const struct hooks *hooks, const struct logged_snapshot *snapshot,
		  const struct task_record *tasks, size_t nr);
void log_slow_wait(const struct hooks *hooks, const struct slow_entry *entry);
void log_freed_id(const struct hooks *hooks, enum id_pool pool, uint32_t id);

/* Ends the records of a step. */
void log_step(const struct hooks *hooks, enum record_kind step);
