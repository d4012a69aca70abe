/* SPDX-License-Identifier: BSD-2-Clause */
/* Writing a query's result. A writer leaves I/O errors in the stream for its caller to find. */
#pragma once

#include <stdio.h>

#include "profile/query.h"

struct report_options {
	struct field_list fields; /* the columns, but for JSON, which has all */
	const char *separator;	  /* for perf's CSV dialect */
	bool quiet, verbose, histograms, lines;
};

typedef void report_writer(FILE *out, const struct result *result,
			   const struct report_options *options);

report_writer write_table, write_separated, write_csv, write_json;

struct format {
	const char *name, *extension;
	report_writer *write;
	bool for_machines;
	bool has_losses; /* it tells of bad waits itself, unless it is quiet */
};

/* These return NULL if there is no such format. */
const struct format *format_named(const char *name);
const struct format *format_of_file(const char *path);

/* That of -x. */
const struct format *format_separated(void);

/* Writes the report, and says on stderr what the user must know and the format cannot hold. */
void report_write(FILE *out, const struct format *format, const struct result *result,
		  const struct report_options *options);
