/* SPDX-License-Identifier: BSD-2-Clause */
/* Turning a recording's events, in the order of their times, into a profile. */
#pragma once

#include "perfdata/event.h"

/* All three must outlive it. The profile's keys say what to tell apart. */
struct replay *replay_new(struct profile *profile, const struct replay_source *source,
			  const struct reading *reading);
void replay_event(struct replay *replay, const struct event *event);

/* For an event that there is no room to sort: its wait is only counted. */
void replay_skip(struct replay *replay, const struct event *event);

/* Ends the waits that are still open, at the last event or before a gap, and completes the profile. */
void replay_finish(struct replay *replay);
void replay_free(struct replay *replay);
