/* SPDX-License-Identifier: BSD-2-Clause */
/* The command that lockstat runs. It is forked early, and held back until tracing has started. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct command {
	pid_t pid;
	int gate; /* a socket: a byte lets it run, and an errno comes back if it cannot */
	const char *name;
	bool ended;
	int status; /* once it has ended, as a shell gives it */
};

/* @mask is the signal mask to run it with. */
int command_prepare(struct command *command, char *const *argv, const sigset_t *mask,
		    bool stdout_to_stderr);

/* If it cannot be run, that is reported, and it has ended with status 126 or 127. */
int command_release(struct command *command);

/* Ends a command that was never released. */
void command_abandon(struct command *command);

/* Does not block. */
bool command_has_ended(struct command *command);
