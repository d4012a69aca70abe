/* SPDX-License-Identifier: BSD-2-Clause */
/* What a recording's events can tell waits apart by. */
#pragma once

#include "perfdata/event.h"

/* Gives @profile those of the @wanted keys that the file @name has. Fails if it can have no waits. */
int perf_keys_find(struct profile *profile, const struct perf_header *header, uint32_t wanted,
		   const char *name);
