// SPDX-License-Identifier: BSD-2-Clause
#include "cli/watch.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/signals.h"

#define COMMAND_GRACE (3 * NS_PER_SEC)

/* The status line is updated this long after each second, once the collector has its counts. */
#define STATUS_LAG (50 * NS_PER_MS)

static bool is_alive(pid_t pid)
{
	/* Unlike kill(), a pidfd shows a zombie as exited. Only a thread group leader has one. */
	struct pollfd process = { .fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN };
	bool ended;

	if (process.fd < 0)
		return !kill(pid, 0) || errno != ESRCH;
	ended = poll(&process, 1, 0) > 0;
	close(process.fd);
	return !ended;
}

static bool targets_have_ended(const struct number_list *targets)
{
	vec_for_each(id, targets)
		if (is_alive((pid_t)*id))
			return false;
	return targets->nr;
}

static bool has_run_out(const struct session *session, struct command *command)
{
	if (command)
		return command_has_ended(command);
	return !session->options->given->duration &&
	       targets_have_ended(capture_targets(session->capture));
}

siginfo_t watch(const struct session *session, struct command *command,
		const struct interval_writer *writer)
{
	const struct options *options = session->options;
	bool shows_status =
		!options->report.quiet && !options->interval && text_is_terminal(STDERR_FILENO);
	uint64_t start = monotonic_ns(), now = start;
	uint64_t end = options->duration ? start + options->duration : UINT64_MAX;
	uint64_t period = MIN(options->interval ?: NS_PER_SEC, NS_PER_SEC);
	siginfo_t stop = {};

	while (!stop.si_signo && now < end && !has_run_out(session, command) &&
	       !(writer && interval_writer_has_ended(writer))) {
		uint64_t next = now + period - (now - start) % period;

		/* The cursor returns to column 0, so the command's output overwrites the line. */
		if (shows_status)
			fprintf(stderr,
				TEXT_CLEAR_LINE "tracing: %llu s, %" PRIu64
						" waits. Ctrl-C stops.\r",
				(now - start) / NS_PER_SEC, collector_nr_waits(session->collector));
		stop = signals_wait_until(MIN(end, next + (shows_status ? STATUS_LAG : 0)));
		now = monotonic_ns();
	}
	if (shows_status)
		fputs(TEXT_CLEAR_LINE, stderr);
	return stop;
}

int watch_end_command(struct command *command, const siginfo_t *stop)
{
	uint64_t deadline = monotonic_ns() + COMMAND_GRACE;

	if (command_has_ended(command))
		return command->status;
	/* The terminal has sent its Ctrl-C to the command too. */
	if (!stop->si_signo || stop->si_code != SI_KERNEL)
		kill(command->pid, stop->si_signo ?: SIGTERM);
	while (!command_has_ended(command) && monotonic_ns() < deadline &&
	       !signals_wait_until(deadline).si_signo)
		;
	if (!command->ended)
		log_warning("%s has not ended, and is left running as pid %d", command->name,
			    command->pid);
	/* A command that -d cut short has not failed. */
	return command->ended && stop->si_signo ? command->status : 0;
}
