// SPDX-License-Identifier: BSD-2-Clause
#include "cli/command.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND	127
#define EXIT_SIGNALLED	128

static _Noreturn void run_child(int gate, char *const *argv, const sigset_t *mask,
				bool stdout_to_stderr)
{
	char go;
	int error;

	/* If lockstat dies first, the command never runs. */
	if (read(gate, &go, 1) != 1)
		_exit(EXIT_LOCKSTAT);
	if (stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	sigprocmask(SIG_SETMASK, mask, NULL);
	execvp(argv[0], argv);
	error = errno;
	send(gate, &error, sizeof(error), MSG_NOSIGNAL);
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int command_prepare(struct command *command, char *const *argv, const sigset_t *mask,
		    bool stdout_to_stderr)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return fail(-errno, "cannot start %s: %m. Raise the limit on open files", argv[0]);
	/* If SIGCHLD was inherited as ignored, the kernel would discard the exit status. */
	signal(SIGCHLD, SIG_DFL);
	*command = (struct command){ .pid = fork(), .gate = ends[0], .name = argv[0] };
	if (!command->pid) {
		close(ends[0]);
		run_child(ends[1], argv, mask, stdout_to_stderr);
	}
	close(ends[1]);
	if (command->pid > 0)
		return 0;
	close(ends[0]);
	return fail(-errno, "cannot start %s: %m. Raise the limit on processes", argv[0]);
}

static bool reap(struct command *command, int options)
{
	int status;

	if (!command->ended && waitpid(command->pid, &status, options) == command->pid) {
		command->ended = true;
		command->status = WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) :
							WEXITSTATUS(status);
	}
	return command->ended;
}

int command_release(struct command *command)
{
	int error = 0;

	/* A successful exec closes the other end. */
	if (send(command->gate, "", 1, MSG_NOSIGNAL) == 1)
		recv(command->gate, &error, sizeof(error), MSG_WAITALL);
	close(command->gate);
	command->gate = -1;
	if (!error)
		return 0;
	reap(command, 0);
	return fail(-error, "cannot run '%s': %s. %s", command->name, strerror(error),
		    error == ENOENT ? "Check its name and PATH" : "Check that it is executable");
}

void command_abandon(struct command *command)
{
	if (command->gate < 0)
		return;
	close(command->gate);
	command->gate = -1;
	reap(command, 0);
}

bool command_has_ended(struct command *command)
{
	return reap(command, WNOHANG);
}
