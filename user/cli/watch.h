/* SPDX-License-Identifier: BSD-2-Clause */
/* Waiting for a trace to end: by its time, its command, its targets or a signal. */
#pragma once

#include "cli/command.h"
#include "cli/interval_writer.h"

/*
 * Shows the status line meanwhile. Also returns if @writer has failed. That and @command may be NULL.
 * Returns the signal that asked for the stop; si_signo is 0 if there was none.
 */
siginfo_t watch(const struct session *session, struct command *command,
		const struct interval_writer *writer);

/* Asks a command that is still running to end, and returns the status for lockstat to exit with. */
int watch_end_command(struct command *command, const siginfo_t *stop);
