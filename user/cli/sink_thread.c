// SPDX-License-Identifier: BSD-2-Clause
#include "cli/sink_thread.h"

#include "base/error.h"
#include "base/thread.h"

struct sink_thread {
	struct interval_queue *queue;
	interval_consumer *consume;
	void *context;
	pthread_t thread;
	struct error error;
};

static void *consume_all(void *self)
{
	struct sink_thread *sink = self;

	for (struct profile *profile; (profile = interval_queue_wait(sink->queue));)
		if (sink->consume(sink->context, profile) && !sink->error.code)
			sink->error = error_take();
	return NULL;
}

struct sink_thread *sink_thread_start(struct interval_queue *queue, interval_consumer *consume,
				      void *context)
{
	struct sink_thread *sink = xcalloc(1, sizeof(*sink));

	*sink = (struct sink_thread){ .queue = queue, .consume = consume, .context = context };
	if (!thread_start(&sink->thread, consume_all, sink, "saving"))
		return sink;
	free(sink);
	return NULL;
}

int sink_thread_finish(struct sink_thread *sink)
{
	int err;

	interval_queue_close(sink->queue);
	pthread_join(sink->thread, NULL);
	err = error_pass_on(&sink->error);
	free(sink);
	return err;
}
