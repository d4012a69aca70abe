/* SPDX-License-Identifier: BSD-2-Clause */
/* Decoding a recording's records into the events that the replay needs. */
#pragma once

#include "perfdata/sample.h"

/* Initialize the first three members, and zero the rest. */
struct decoder {
	struct profile *profile;
	const struct reading *reading;
	struct replay_source source;
	struct map stacks;
	struct raw_stack *recent[61];
	struct trace_sites sites;
	struct arena arena;
};

void decoder_free(struct decoder *decoder);

/* Returns 1 for an event, 0 for a record that gives none, and -EINVAL for a malformed one. */
int decode_event(struct decoder *decoder, const struct record *record, const struct sample *sample,
		 struct event *event);
