/* SPDX-License-Identifier: BSD-2-Clause */
/* Writing a query's result. A writer leaves I/O errors in the stream for its caller to find. */
#pragma once

#include <stdio.h>

#include "analysis/diff.h"
#include "output/options.h"

typedef void report_writer(FILE *out, const struct result *result,
			   const struct report_options *options);

typedef void diff_writer(FILE *out, const struct diff *diff, const struct report_options *options);

report_writer write_table, write_separated, write_csv, write_json, write_folded, write_pprof,
	write_html, write_chrome_trace, write_metrics;
diff_writer write_diff_table, write_diff_csv, write_diff_json, write_diff_html;

enum format_trait {
	FOR_MACHINES = 1 << 0,
	IS_BINARY = 1 << 1,
	TELLS_LOSSES = 1 << 2, /* it reports bad waits itself, unless quiet */
	LISTS_SLOWEST = 1 << 3,
	NEEDS_SLOWEST = 1 << 4, /* it shows nothing else */
	NEEDS_STACKS = 1 << 5,	/* the holders' stacks, if grouped by holder */
	NEEDS_ALL_KEYS = 1 << 6,
	HAS_INTERVALS = 1 << 7,
	IS_CUMULATIVE = 1 << 8,	 /* each report replaces the previous one */
	SHOWS_HANDOVER = 1 << 9, /* as a row of its own */
	SHOWS_SLEEPS = 1 << 10,	 /* deadlocks and unclassified sleeps */
	EXPLAINS = 1 << 11,
};

struct format {
	const char *name;
	const char *extensions[3];
	report_writer *write;
	diff_writer *write_diff;
	uint32_t traits;
	uint32_t keys; /* extra keys to group by, if the profile has them */
};

/* These return NULL if there is no such format. */
const struct format *format_at(size_t index);
const struct format *format_named(const char *name);
const struct format *format_of_file(const char *path);

/* The format of -x. */
const struct format *format_separated(void);

/* Writes the report, and warns on stderr of anything important that the format cannot express. */
void report_write(FILE *out, const struct format *format, const struct result *result,
		  const struct report_options *options);
