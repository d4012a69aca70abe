/* SPDX-License-Identifier: BSD-2-Clause */
/* Options for reading a recording or a saved profile. */
#pragma once

#include "symbols/kernel/symbols.h"

/* A saved profile is always read in full: only @max_frames and @min_wait apply to it. */
struct reading {
	uint32_t keys;	     /* to group rows by, if the file has them */
	uint32_t max_frames; /* 0 means all for a saved profile, the default for a recording */
	int stack_skip;	     /* -1 to drop tracing and locking frames by their symbols */
	uint64_t min_wait;
	size_t nr_slowest;
	const struct filter *filter; /* the slowest waits must match it */
	struct symbol_sources symbols;
	bool by_second; /* also sum the waits in one-second intervals */
	bool force;	/* read another user's recording */

	/* Called periodically with the bytes read. @size is the total, or 0. May be NULL. */
	void (*progress)(uint64_t position, uint64_t size);
};
