/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading files for the command line's query, and saying clearly what they do not have. */
#pragma once

#include "cli/options.h"

/* What is read of a file, if it has that. */
uint32_t load_keys(const struct options *options);

/* Fails if the file lacks a key that the query needs. */
struct profile *load_profile(const struct options *options, const char *path);

/*
 * The query of @options, with -L, -p and -G resolved against @profiles, to which its strings may
 * point. Warns of a -G that matches nothing. Free its filter even if this fails.
 */
int load_query(const struct options *options, struct profile *const *profiles, size_t nr,
	       struct query *query);
