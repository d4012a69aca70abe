/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An event log, open either for writing or for a replay. A NULL log means that events are neither
 * logged nor replayed.
 *
 * Most facts pass through one call that serves both modes. When writing, it logs the live value and
 * returns it. In a replay, it ignores the live value and returns the logged one. If a step read
 * different values, the replay gets them in the same order.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/macros.h"
#include "bpf/abi/event_log.h"

struct event_log *event_log_create(const char *path);
struct event_log *event_log_open(const char *path);
void event_log_free(struct event_log *log);

bool event_log_is_written(const struct event_log *log);
bool event_log_is_replayed(const struct event_log *log);

/* These do nothing unless the log is being written. @record has the type of its @kind. */
void event_log_write(struct event_log *log, enum record_kind kind, const void *record);
/* Writes @record only if it differs from the last one of its kind and id. Returns true if so. */
bool event_log_update(struct event_log *log, enum record_kind kind, const void *record);
/* Makes the next event_log_update() of this kind and id write its record, even if unchanged. */
void event_log_forget(struct event_log *log, enum record_kind kind, uint64_t id);
int event_log_flush(struct event_log *log);

/* Logs @record. A replay instead overwrites it with the logged one of its id, or returns false. */
bool event_log_fact(struct event_log *log, enum record_kind kind, void *record);
uint64_t event_log_number(struct event_log *log, enum record_kind kind, uint64_t id, uint64_t live);
/* NULL means that there is no name. In a replay, the result is valid until it is read again. */
const char *event_log_name(struct event_log *log, enum record_kind kind, uint64_t id,
			   const char *live);

/* A replay returns the current step's clock readings in order, and then repeats the last one. */
uint64_t event_log_clock(struct event_log *log, uint64_t live);

/*
 * Reads up to the next table entry, event or step, and returns its kind. Returns NR_RECORD_KINDS at
 * the end of the file.
 */
int event_log_next(struct event_log *log, union record *record);
/* Goes back to the first line, and forgets all facts. */
void event_log_rewind(struct event_log *log);

/* Raises an error that says what is wrong with the line that was read last. */
__printf(2, 3) int event_log_refuse(const struct event_log *log, const char *format, ...);

/* Copies @text into a string member of a record. @text may be NULL. */
#define set_logged_text(member, text) snprintf(member, sizeof(member), "%s", (text) ?: "")

/* Returns a string member of a record, or NULL if it is empty. */
static inline const char *logged_text(const char *member)
{
	return *member ? member : NULL;
}
