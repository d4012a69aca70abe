/* SPDX-License-Identifier: BSD-2-Clause */
/* The signals that ask lockstat to stop. They are blocked, and taken where that suits. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Also blocks SIGPIPE, so that a closed pipe is an error that can be reported. Call it before any
 * thread is started. @before is the mask as it was.
 */
void signals_block(sigset_t *before);

/*
 * Returns at @deadline, when a child has ended, or on signals_wake(), and then si_signo is 0. Or
 * returns the signal that has asked for a stop.
 */
siginfo_t signals_wait_until(uint64_t deadline);
void signals_wake(pthread_t thread);

/*
 * While they are allowed, they end lockstat at once, so that a user who is tired of waiting for the
 * report has a way out. Those that are pending are discarded first.
 */
void signals_allow(bool allow);
