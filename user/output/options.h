/* SPDX-License-Identifier: BSD-2-Clause */
/* How a report is to be written. */
#pragma once

#include "analysis/query.h"

struct report_options {
	struct field_list fields; /* the columns, but for JSON, which has all */
	const char *separator;	  /* for perf's CSV dialect */
	struct metrics *metrics;  /* what the metrics of earlier intervals add up to; may be NULL */
	size_t notes_told; /* by the reports of earlier intervals, which people need not read again */
	bool in_intervals, follows_another;
	bool quiet, verbose, histograms, lines;
};
