/* SPDX-License-Identifier: BSD-2-Clause */
/* How a report is to be written. */
#pragma once

#include "analysis/query.h"

/* The arguments that select the same target or file again, for the commands that findings suggest. */
struct target_text {
	const char *options; /* each with a space after it */
	const char *command; /* may be NULL */
	bool is_file;
};

struct report_options {
	struct field_list fields; /* the columns; JSON always has all fields */
	bool has_default_fields;
	const char *separator;	 /* for perf's CSV dialect */
	struct metrics *metrics; /* the totals of earlier intervals; may be NULL */
	size_t notes_told;	 /* how many notes earlier intervals have already printed */
	struct target_text target;
	const char *command_line; /* the one that produced this report */
	bool explains;
	bool labels_are_identifiers; /* in pprof: with an underscore for a dash */
	bool rows_only;		     /* in JSON: omit the sections after the slowest waits */
	bool in_intervals, follows_another;
	bool quiet, verbose, histograms, lines;
};
