/* SPDX-License-Identifier: BSD-2-Clause */
/* Waits for a trace to end: its duration passes, its command or targets exit, or a signal comes. */
#pragma once

#include "cli/command.h"
#include "cli/interval_writer.h"

/*
 * Shows the status line while waiting. Also returns if @writer has ended. @writer and @command may
 * be NULL. Returns the stop signal; si_signo is 0 if there was none.
 */
siginfo_t watch(const struct session *session, struct command *command,
		const struct interval_writer *writer);

/* Asks a command that is still running to end, and returns the status for lockstat to exit with. */
int watch_end_command(struct command *command, const siginfo_t *stop);
