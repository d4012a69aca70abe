/* SPDX-License-Identifier: BSD-2-Clause */
/* What becomes of a profile, from whichever source: its report, and with --save its file. */
#pragma once

#include "base/replacement.h"
#include "cli/destination.h"
#include "cli/options.h"

struct report_sink {
	const struct options *options;
	struct destination destination;
	struct replacement saved;
	struct report_options report;
	struct line_finder *lines; /* NULL without --lines */
	bool replaces;		   /* the output file, with each report */
	int textfile_error;	   /* of the last time that it was to be replaced */
};

/* Opens the files, so that a bad path costs no trace. Close it even if this fails. */
int report_sink_open(struct report_sink *sink, const struct options *options);
void report_sink_close(struct report_sink *sink);

/* Writes both, even if one fails. More reports follow that of an interval. */
int report_sink_write(struct report_sink *sink, const struct query *query, struct profile *profile);
