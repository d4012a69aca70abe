/* SPDX-License-Identifier: BSD-2-Clause */
/* When the rounds of polled.h take place, and which threads each one finds. */
#pragma once

#include "naming/notified.h"
#include "sources/source.h"

/* All zeroes before the first. */
struct rounds {
	uint64_t last, next, last_sighting;
	uint64_t began, mean_cost;
};

/* Runs a round if one is due. Returns the time that it stands for, or 0 if there is none. */
uint64_t round_begin(struct rounds *rounds, const struct capture_context *context, uint64_t now,
		     struct sightings *found);

/* Sets the time of the next, by what this one has cost. */
void round_end(struct rounds *rounds, const struct capture_context *context, uint64_t now);
