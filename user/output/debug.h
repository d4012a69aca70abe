/* SPDX-License-Identifier: BSD-2-Clause */
/* The debug section: how far the rows can be trusted. */
#pragma once

#include <stdio.h>

#include "output/options.h"

/* Each writes nothing if all went well, unless the report is verbose. */
void write_debug_section(FILE *out, const struct profile *profile,
			 const struct report_options *options);
void write_debug_lines(FILE *out, const struct profile *profile,
		       const struct report_options *options); /* for -x */

double bad_percent(const struct profile *profile);
double cache_hit_percent(const uint64_t *costs);
