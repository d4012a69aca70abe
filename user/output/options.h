/* SPDX-License-Identifier: BSD-2-Clause */
/* How a report is to be written. */
#pragma once

#include "analysis/query.h"

/* The part of a command line that gives the same input again. */
struct target_text {
	const char *options; /* each with a space after it */
	const char *command; /* may be NULL */
	bool is_file;
};

struct report_options {
	struct field_list fields; /* the columns; JSON always has all fields */
	const char *separator;	  /* for perf's CSV dialect */
	struct metrics *metrics;  /* the totals of earlier intervals; may be NULL */
	size_t notes_told;	  /* how many notes earlier intervals have already printed */
	struct target_text target;
	const char *command_line; /* that asks for this report */
	bool explains;
	bool labels_are_identifiers; /* in pprof: with an underscore for a dash */
	bool rows_only;		     /* in JSON, with the slowest waits */
	bool in_intervals, follows_another;
	bool quiet, verbose, histograms, lines;
};
