/* SPDX-License-Identifier: BSD-2-Clause */
/* Everything needed to trace the running kernel, set up from the options. */
#pragma once

#include <sys/types.h>

#include "capture/capture.h"
#include "cli/options.h"
#include "cli/recorder/recorder.h"
#include "cli/sink_thread.h"

struct session {
	const struct options *options;
	/* Copied from the options, with lock names resolved for this kernel: */
	struct capture_config config;
	struct query query;

	struct kernel *kernel;
	struct symbols *symbols;
	struct lock_namer *namer; /* NULL if no lock is to be named */
	struct capture *capture;
	struct collector *collector;
	struct interval_queue *queue; /* holds the profiles to report on */
	struct recorder *recorder;    /* NULL without --trigger */

	struct collector_config collecting; /* owns the queues */
	vec(struct sink_thread *) sinks;
};

/*
 * Starts tracing, and adds the process @command to the targets unless it is 0. Close the session
 * even if this fails. Raises the limit on open files, so fork the command first, or it will
 * inherit the higher limit.
 */
int session_open(struct session *session, const struct options *options, pid_t command);

/* Gives @consume a copy of each interval. Call it before session_collect(). */
int session_add_sink(struct session *session, interval_consumer *consume, void *context);

/* Starts the threads. Capabilities are per thread, so drop them before calling this. */
int session_collect(struct session *session);

/* Stops collecting, and waits for the sinks. Fails if a sink has failed. */
int session_stop(struct session *session);

/* Stops tracing and unloads the hooks. The queue's profiles can still be taken. */
void session_detach(struct session *session);

void session_close(struct session *session);
