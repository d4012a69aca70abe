/* SPDX-License-Identifier: BSD-2-Clause */
/* A finding in words, for the terminal, JSON and HTML alike. */
#pragma once

#include <stdio.h>

#include "analysis/services.h"
#include "output/options.h"

enum finding_line {
	LINE_LOCK,
	LINE_WAITERS,
	LINE_TAKEN_IN,
	LINE_HELD_BY,
	LINE_CAUSE,
	LINE_QUERY,
	LINE_ADVICE,
	LINE_GAIN,
	LINE_COMMAND,
	NR_FINDING_LINES,
};

/* Not escaped, and perhaps empty. The caller frees it. */
char *finding_text(const struct finding *finding, enum finding_line line,
		   const struct report_options *options);

const char *finding_line_title(enum finding_line line);

/* As in "look_up (cache.c:12)": the application's own function in @stack. Not escaped. */
void write_own_place(FILE *out, const struct stack *stack);

/* A line on a service whose level is major or unknown. As for finding_text(). */
char *service_text(const struct service *service);
