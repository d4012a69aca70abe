/* SPDX-License-Identifier: BSD-2-Clause */
/* Waiting while the trace runs: for the time, the command, the targets or a signal. */
#pragma once

#include "capture/capture.h"
#include "cli/command.h"
#include "cli/options.h"

/*
 * Holds back the signals that watch() waits for, and SIGPIPE, so that a closed pipe is an error
 * that can be reported. @before is the mask as it was.
 */
void watch_block_signals(sigset_t *before);

struct watch {
	const struct options *options;
	struct capture *capture;
	struct command *command;	   /* may be NULL */
	int (*on_interval)(void *context); /* not for the last, which ends with the trace */
	void *context;
	siginfo_t stop; /* the signal that asked for the stop; si_signo is 0 if there was none */
};

/* Polls the capture until it is time to stop, or an interval's report fails. */
int watch(struct watch *watch);

/* For a loop of one's own: whether one of those signals has asked for a stop. */
bool watch_is_stopped(void);

/*
 * While they are allowed, requests to stop end lockstat at once, so that one who is tired of
 * waiting for the report has a way out. Those that came before are spent.
 */
void watch_allow_stops(bool allow);

/* Asks a command that is still running to end, and returns the status for lockstat to exit with. */
int watch_end_command(struct command *command, const siginfo_t *stop);
