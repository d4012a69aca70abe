// SPDX-License-Identifier: BSD-2-Clause
#include "base/thread.h"

#include <signal.h>
#include <string.h>

#include "base/error.h"

int thread_start(pthread_t *thread, void *(*run)(void *), void *context, const char *purpose)
{
	sigset_t all, before;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	err = pthread_create(thread, NULL, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (err)
		return fail(-err, "cannot start %s: %s. Raise the limit on threads (ulimit -u)",
			    purpose, strerror(err));
	return 0;
}
