// SPDX-License-Identifier: BSD-2-Clause
#include "cli/watch.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"

#define POLL_INTERVAL NS_PER_SEC
#define COMMAND_GRACE (3 * NS_PER_SEC)

static void awaited_signals(sigset_t *set)
{
	struct sigaction hangup;

	sigemptyset(set);
	sigaddset(set, SIGINT);
	sigaddset(set, SIGTERM);
	sigaddset(set, SIGCHLD);
	/* Respect nohup. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(set, SIGHUP);
}

void watch_block_signals(sigset_t *before)
{
	sigset_t set;

	awaited_signals(&set);
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &set, before);
}

/* Returns at @deadline or on a signal, which it returns if it is a request to stop. */
static siginfo_t sleep_until(uint64_t deadline)
{
	uint64_t now = monotonic_ns(), left = deadline > now ? deadline - now : 0;
	struct timespec timeout = { (time_t)(left / NS_PER_SEC), (long)(left % NS_PER_SEC) };
	siginfo_t info;
	sigset_t set;

	awaited_signals(&set);
	if (sigtimedwait(&set, &info, &timeout) < 0 || info.si_signo == SIGCHLD)
		return (siginfo_t){};
	return info;
}

void watch_allow_stops(bool allow)
{
	sigset_t set;

	awaited_signals(&set);
	while (allow && sigtimedwait(&set, NULL, &(struct timespec){}) > 0)
		;
	sigprocmask(allow ? SIG_UNBLOCK : SIG_BLOCK, &set, NULL);
}

static bool is_alive(pid_t pid)
{
	/* Unlike kill(), a pidfd sees through a zombie. Only a process has one. */
	struct pollfd process = { (int)syscall(SYS_pidfd_open, pid, 0), POLLIN, 0 };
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

static bool has_run_out(const struct watch *watch)
{
	if (watch->command)
		return command_has_ended(watch->command);
	return !watch->options->duration && targets_have_ended(capture_targets(watch->capture));
}

bool watch_is_stopped(void)
{
	return sleep_until(0).si_signo;
}

static uint64_t next_multiple(uint64_t start, uint64_t period, uint64_t now)
{
	return period ? now + period - (now - start) % period : UINT64_MAX;
}

int watch(struct watch *watch)
{
	const struct options *options = watch->options;
	bool status =
		!options->report.quiet && !options->interval && text_is_terminal(STDERR_FILENO);
	uint64_t start = monotonic_ns(), next_poll = start, now = start;
	uint64_t end = options->duration ? start + options->duration : UINT64_MAX;
	uint64_t next_report = next_multiple(start, options->interval, now);
	int err = 0;

	while (!err && !watch->stop.si_signo && now < end && !has_run_out(watch)) {
		uint64_t patience = capture_keep_up(watch->capture);

		if (now >= next_report) {
			err = watch->on_interval(watch->context);
			next_report = next_multiple(start, options->interval, monotonic_ns());
			next_poll = next_multiple(start, POLL_INTERVAL, now);
		} else if (now >= next_poll) {
			uint64_t waits = now > start ? capture_poll(watch->capture) : 0;

			/*
			 * The cursor goes back to the margin, for the command's output to
			 * overwrite.
			 */
			if (status)
				fprintf(stderr,
					TEXT_CLEAR_LINE "tracing: %llu s, %" PRIu64
							" waits. Ctrl-C stops.\r",
					(now - start) / NS_PER_SEC, waits);
			next_poll = next_multiple(start, POLL_INTERVAL, now);
		}
		watch->stop = sleep_until(
			err ? 0 : MIN(MIN(next_poll, next_report), MIN(end, now + patience)));
		now = monotonic_ns();
	}
	if (status)
		fputs(TEXT_CLEAR_LINE, stderr);
	return err;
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
	       !sleep_until(deadline).si_signo)
		;
	if (!command->ended)
		log_warning("%s has not ended, and is left running as pid %d", command->name,
			    command->pid);
	/* It is not the command's failure that -d cut it short. */
	return command->ended && stop->si_signo ? command->status : 0;
}
