/* SPDX-License-Identifier: BSD-2-Clause */
/* A consumer of a trace's intervals on a thread of its own, so that it holds up no other. */
#pragma once

#include "capture/interval_queue.h"

/* Takes ownership of @profile. Only the first error is passed on, and more profiles follow it. */
typedef int interval_consumer(void *context, struct profile *profile);

/* Feeds @consume from @queue, which must outlive the thread. */
struct sink_thread *sink_thread_start(struct interval_queue *queue, interval_consumer *consume,
				      void *context);

/* Closes the queue, waits until it is empty, and frees @sink. */
int sink_thread_finish(struct sink_thread *sink);
