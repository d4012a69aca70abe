/* SPDX-License-Identifier: BSD-2-Clause */
/* Logging the hooks' tables and events. log_*() do nothing unless a log is written. */
#pragma once

#include "hooks/tables.h"

struct logged_frames frames_of(const struct stack_entry *entry);
/* The reverse of frames_of(). Stores at most @room frames. */
void store_frames(struct stack_entry *entry, const struct logged_frames *frames, uint32_t room);

/* Logs the scheduler's text symbols. Others are logged with the first stack that has them. */
void log_first_symbols(const struct hooks *hooks);

/* These log the entries that have changed. Scanning the task tables takes about a millisecond. */
void log_rows_and_stacks(const struct hooks *hooks);
void log_task_tables(const struct hooks *hooks);

void log_snapshot(const struct hooks *hooks, const struct logged_snapshot *snapshot,
		  const struct task_record *tasks, size_t nr);
void log_slow_wait(const struct hooks *hooks, const struct slow_entry *entry);
void log_freed_id(const struct hooks *hooks, enum id_pool pool, uint32_t id);

/* Ends the records of a step. */
void log_step(const struct hooks *hooks, enum record_kind step);

/* Like event_log_fact(). */
void log_task(const struct hooks *hooks, struct logged_task *seen);
