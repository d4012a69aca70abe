/* SPDX-License-Identifier: BSD-2-Clause */
/* The command line, parsed. */
#pragma once

#include "capture/config.h"
#include "output/report.h"
#include "symbols/symbols.h"

struct options {
	struct capture_config capture;
	struct query query;
	struct report_options report;
	struct symbol_sources symbols;
	struct string_list locks; /* the values of -L, which only symbols can resolve */

	const struct format *format;
	const char *output; /* NULL for stdout */
	uint64_t duration;  /* 0 for no limit */
	char **command;	    /* NULL if there is none */
	bool all_cpus;
	bool owners, threads; /* -o, and -t, which adds nothing to it */
	unsigned int verbosity;
	bool help, version;

	struct arena arena;
};

/* The options point into @argv. Free them even if parsing fails. */
int options_parse(struct options *options, int argc, char **argv);
void options_free(struct options *options);

/* Whether the command is what is traced, and does not only set the duration. */
bool options_trace_command(const struct options *options);
