/* SPDX-License-Identifier: BSD-2-Clause */
/* The keys by which a recording's waits can be grouped. */
#pragma once

#include "perfdata/event.h"

/*
 * Sets @profile's keys to those in @wanted that the recording has. Fails if its events cannot
 * describe any wait. @name is the file's name, for messages.
 */
int perf_keys_find(struct profile *profile, const struct perf_header *header, uint32_t wanted,
		   const char *name);
