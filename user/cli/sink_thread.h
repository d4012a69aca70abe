/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs a consumer of a trace's intervals on its own thread, so that it cannot delay the others. */
#pragma once

#include "capture/interval_queue.h"

/* Takes ownership of @profile. It is still called after a failure; only the first is reported. */
typedef int interval_consumer(void *context, struct profile *profile);

/* Feeds @consume from @queue, which must outlive the thread. */
struct sink_thread *sink_thread_start(struct interval_queue *queue, interval_consumer *consume,
				      void *context);

/* Closes the queue, waits until it is empty, and frees @sink. */
int sink_thread_finish(struct sink_thread *sink);
