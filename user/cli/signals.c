// SPDX-License-Identifier: BSD-2-Clause
#include "cli/signals.h"

#include "base/units.h"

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

void signals_block(sigset_t *before)
{
	sigset_t set;

	awaited_signals(&set);
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &set, before);
}

siginfo_t signals_wait_until(uint64_t deadline)
{
	uint64_t now = monotonic_ns(), left = deadline > now ? deadline - now : 0;
	struct timespec timeout = { .tv_sec = left / NS_PER_SEC, .tv_nsec = left % NS_PER_SEC };
	siginfo_t info;
	sigset_t set;

	awaited_signals(&set);
	if (sigtimedwait(&set, &info, &timeout) < 0 || info.si_signo == SIGCHLD)
		return (siginfo_t){};
	return info;
}

void signals_allow(bool allow)
{
	sigset_t set;

	awaited_signals(&set);
	while (allow && sigtimedwait(&set, NULL, &(struct timespec){}) > 0)
		;
	pthread_sigmask(allow ? SIG_UNBLOCK : SIG_BLOCK, &set, NULL);
}

void signals_wake(pthread_t thread)
{
	pthread_kill(thread, SIGCHLD);
}
