/* SPDX-License-Identifier: BSD-2-Clause */
/* The subcommands. Each returns the exit status. */
#pragma once

#include "cli/options.h"

/* Traces the running kernel and writes one report, or with -I one per interval. */
int run_trace(const struct options *options);

/* Like run_trace(), but takes the events from an event log. */
int run_replay(const struct options *options);

/* Reports on a file, or on the sum of several. */
int run_report(const struct options *options);

int run_diff(const struct options *options);
int run_top(const struct options *options);
int run_serve(const struct options *options);

/* Says what this kernel and these privileges allow. */
int run_doctor(const struct options *options);
