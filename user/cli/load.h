/* SPDX-License-Identifier: BSD-2-Clause */
/* Loads files for the command line's query, and reports what a file lacks to answer it. */
#pragma once

#include "cli/options.h"

/* The keys to read from a file, if it has them. */
uint32_t load_keys(const struct options *options);

/* Fails if the file lacks a key that the query needs. */
struct profile *load_profile(const struct options *options, const char *path);

/*
 * Fills @query from @options, with -L, -p and -G resolved against @profiles. Its strings may point
 * into @profiles. Warns if a -G matches nothing. Free its filter even if this fails.
 */
int load_query(const struct options *options, struct profile *const *profiles, size_t nr,
	       struct query *query);
