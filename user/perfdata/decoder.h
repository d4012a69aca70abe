/* SPDX-License-Identifier: BSD-2-Clause */
/* Decoding a recording's records into the events that the replay needs. */
#pragma once

#include "perfdata/processes.h"
#include "perfdata/sample.h"

/* Initialize the first four members, and zero the rest. */
struct decoder {
	struct profile *profile;
	const struct reading *reading;
	struct replay_source source;
	struct processes processes;
	struct map stacks, with_user_parts;
	struct raw_stack *recent[61];
	struct trace_sites sites;
	struct arena arena;
};

void decoder_free(struct decoder *decoder);

/* Returns 1 for an event, 0 for a record that gives none, and -EINVAL for a malformed one. */
int decode_event(struct decoder *decoder, const struct record *record, const struct sample *sample,
		 struct event *event);

/*
 * Call for each event, in time order. Returns a copy of @event whose stack includes the user
 * frames, and frees the event's @user_chain.
 */
struct event decoder_complete(struct decoder *decoder, const struct event *event);
