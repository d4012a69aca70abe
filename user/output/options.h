/* SPDX-License-Identifier: BSD-2-Clause */
/* How a report is to be written. */
#pragma once

#include "analysis/query.h"

struct report_options {
	struct field_list fields; /* the columns; JSON always has all fields */
	const char *separator;	  /* for perf's CSV dialect */
	struct metrics *metrics;  /* the totals of earlier intervals; may be NULL */
	size_t notes_told;	  /* how many notes earlier intervals have already printed */
	bool in_intervals, follows_another;
	bool quiet, verbose, histograms, lines;
};
