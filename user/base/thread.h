/* SPDX-License-Identifier: BSD-2-Clause */
/* Threads that leave all signals to the main thread. */
#pragma once

#include <pthread.h>

/* The thread has the caller's capabilities. @purpose completes "cannot start" in the error. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *context, const char *purpose);
