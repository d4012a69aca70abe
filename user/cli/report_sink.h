/* SPDX-License-Identifier: BSD-2-Clause */
/* Takes a profile from any source and writes its report, and with --save the profile itself. */
#pragma once

#include "base/replacement.h"
#include "cli/destination.h"
#include "cli/options.h"

struct report_sink {
	const struct options *options;
	struct destination destination;
	struct replacement saved;
	struct merger *intervals; /* for @saved, with -I */
	struct report_options report;
	struct line_finder *lines; /* NULL without --lines */
	bool replaces;		   /* each report replaces the output file */
	int textfile_error;	   /* the result of the last attempt to replace it */
};

/* Opens the files early, so a bad path does not waste a trace. Close it even if this fails. */
int report_sink_open(struct report_sink *sink, const struct options *options);
void report_sink_close(struct report_sink *sink);

/*
 * Writes the report and the --save file, even if one of them fails. After an interval's profile the
 * output stays open for more reports. With -I it leaves saving to report_sink_keep().
 */
int report_sink_write(struct report_sink *sink, const struct query *query, struct profile *profile);

/* An interval_consumer that saves the sum of all intervals. It may run on another thread. */
int report_sink_keep(void *sink, struct profile *interval);
