/* SPDX-License-Identifier: BSD-2-Clause */
/* The command that lockstat runs. It is forked early, and held back until tracing has started. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct command {
	pid_t pid;
	int gate; /* a socket: a byte starts the command; an errno comes back if exec fails */
	const char *name;
	bool ended;
	int status; /* valid once @ended; encoded like the shell's $? */
};

/* Forks the command, which waits for command_release(). It will run with the signal mask @mask. */
int command_prepare(struct command *command, char *const *argv, const sigset_t *mask,
		    bool stdout_to_stderr);

/* Lets the command exec. If that fails, raises an error and sets its status to 126 or 127. */
int command_release(struct command *command);

/* Ends a command that was never released. */
void command_abandon(struct command *command);

/* Does not block. */
bool command_has_ended(struct command *command);
