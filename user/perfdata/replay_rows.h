/* SPDX-License-Identifier: BSD-2-Clause */
/* Naming a recording's waits, and adding them up. replay.c finds them. */
#pragma once

#include "perfdata/event.h"

struct replay_rows *replay_rows_new(struct profile *profile, const struct replay_source *source,
				    const struct reading *reading);
void replay_rows_free(struct replay_rows *rows);

/* Takes every event but an end: for the tasks' names, and as signs of holders. */
void replay_rows_note(struct replay_rows *rows, const struct event *event, bool is_nested);

/* @flags are a journal entry's. Returns false if the wait is too short to count. */
bool replay_rows_add(struct replay_rows *rows, const struct event *begin, const struct span *span,
		     uint8_t flags);

/* Call before the unfinished waits are added. */
void replay_rows_stop(struct replay_rows *rows, uint64_t now);

/* Moves the rows to the profile. */
void replay_rows_finish(struct replay_rows *rows);
