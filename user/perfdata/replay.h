/* SPDX-License-Identifier: BSD-2-Clause */
/* Turning a recording's events, sorted by time, into a profile. */
#pragma once

#include "perfdata/event.h"

/* All three arguments must outlive the replay. Rows are grouped by the profile's keys. */
struct replay *replay_new(struct profile *profile, const struct replay_source *source,
			  const struct reading *reading);
void replay_event(struct replay *replay, const struct event *event);

/* For an event dropped from the full queue: its wait is counted, but not measured. */
void replay_skip(struct replay *replay, const struct event *event);

/* Ends the open waits, at the last event or before a gap, and completes the profile. */
void replay_finish(struct replay *replay);
void replay_free(struct replay *replay);
