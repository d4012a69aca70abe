/* SPDX-License-Identifier: BSD-2-Clause */
/* Naming a recording's waits and adding them up. replay.c pairs the events into waits. */
#pragma once

#include "perfdata/event.h"

struct replay_rows *replay_rows_new(struct profile *profile, const struct replay_source *source,
				    const struct reading *reading);
void replay_rows_free(struct replay_rows *rows);

/* Takes every event except a wait's end, to track task names and to emit holder events. */
void replay_rows_note(struct replay_rows *rows, const struct event *event, bool is_nested);

/* Adds a wait to its row, unless it is shorter than --min-wait. @flags are END_ flags. */
void replay_rows_add(struct replay_rows *rows, const struct event *begin, const struct span *span,
		     uint8_t flags);

/* Call it with the time of each event, before that event is passed on. */
void replay_rows_advance(struct replay_rows *rows, uint64_t now);

/* Call before the unfinished waits are added. */
void replay_rows_stop(struct replay_rows *rows, uint64_t now);

/* Moves the rows to the profile. */
void replay_rows_finish(struct replay_rows *rows, uint64_t now);
