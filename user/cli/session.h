/* SPDX-License-Identifier: BSD-2-Clause */
/* All that tracing the running kernel takes, set up from the command line. */
#pragma once

#include "capture/capture.h"
#include "cli/options.h"

struct session {
	struct kernel *kernel;
	struct symbols *symbols;
	struct lock_namer *namer; /* NULL if no lock is to be named */
	struct capture *capture;
};

/*
 * Starts tracing, and completes @options from what it finds. Close it even if this fails. It raises
 * the limit on open files, so fork a command first.
 */
int session_open(struct session *session, struct options *options);
void session_close(struct session *session);
