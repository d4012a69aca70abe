/* SPDX-License-Identifier: BSD-2-Clause */
/* The signals that ask lockstat to stop. They are blocked, and received synchronously. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Also blocks SIGPIPE and SIGXFSZ, so that a closed pipe or an oversized file is a write error that
 * can be reported. Call it before any thread is started. @before receives the old mask.
 */
void signals_block(sigset_t *before);

/*
 * Waits for a stop signal and returns it. Returns with si_signo 0 at @deadline, when a child has
 * exited, or on signals_wake().
 */
siginfo_t signals_wait_until(uint64_t deadline);
void signals_wake(pthread_t thread);

/*
 * While allowed, the signals kill lockstat at once, so that the user can interrupt a slow report.
 * Pending ones are discarded first.
 */
void signals_allow(bool allow);
