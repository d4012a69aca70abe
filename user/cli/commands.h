/* SPDX-License-Identifier: BSD-2-Clause */
/* What lockstat can be asked to do. Each returns the exit status. */
#pragma once

#include "cli/options.h"

/* Traces the running kernel and writes one report. Completes @options from what it finds. */
int run_trace(struct options *options);

/* Reports on a file, or on the sum of several. */
int run_report(struct options *options);

int run_diff(struct options *options);
int run_top(struct options *options);
int run_serve(struct options *options);

/* Says what this kernel and these privileges allow. */
int run_doctor(struct options *options);
