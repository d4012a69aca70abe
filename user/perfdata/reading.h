/* SPDX-License-Identifier: BSD-2-Clause */
/* What is wanted of a file. */
#pragma once

#include "symbols/kernel/symbols.h"

/* A saved profile is read whole, and only @max_frames and @min_wait are looked at. */
struct reading {
	uint32_t keys;	     /* to tell rows apart by, as far as the file has them */
	uint32_t max_frames; /* 0 for all of a saved profile, and the default of a recording */
	int stack_skip;	     /* -1 to drop frames by what they are */
	uint64_t min_wait;
	size_t nr_slowest;
	const struct filter *filter; /* which the slowest waits must pass */
	struct symbol_sources symbols;
	bool force; /* read another user's recording */

	/* Is told now and then how far it has got, of @size bytes if that is not 0. May be NULL. */
	void (*progress)(uint64_t position, uint64_t size);
};
