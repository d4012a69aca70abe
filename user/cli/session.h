/* SPDX-License-Identifier: BSD-2-Clause */
/* All that tracing the running kernel takes, set up from the options. */
#pragma once

#include <sys/types.h>

#include "capture/capture.h"
#include "cli/options.h"

struct session {
	const struct options *options;
	/* Those of the options, with the names of locks resolved for this kernel: */
	struct capture_config config;
	struct query query;

	struct kernel *kernel;
	struct symbols *symbols;
	struct lock_namer *namer; /* NULL if no lock is to be named */
	struct capture *capture;
	struct collector *collector;
};

/*
 * Starts tracing, also of the process @command unless that is 0. Close it even if this fails. It
 * raises the limit on open files, so fork a command first.
 */
int session_open(struct session *session, const struct options *options, pid_t command);

/* Starts the collector. Capabilities belong to a thread, so drop any before. */
int session_collect(struct session *session);

/* Stops tracing and unloads the hooks. The collector's profiles can still be taken. */
void session_detach(struct session *session);

void session_close(struct session *session);
