/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Sorting a recording's events by time. Each CPU's events are already sorted, but perf writes the
 * CPUs' buffers in turn. So the queue only has to merge a few long sorted runs.
 */
#pragma once

#include "base/heap.h"
#include "perfdata/event.h"

/* A zeroed struct is an empty queue. */
struct event_queue {
	size_t nr;
	struct heap runs;     /* by the time of their first events */
	struct queued *last;  /* the one pushed last, while it is queued */
	struct queued *extra; /* the free list */
	struct arena arena;
};

/* Returns a slot for the next event. Fill it in, then queue it with event_queue_push(). */
struct event *event_queue_room(struct event_queue *queue);
void event_queue_push(struct event_queue *queue);

/* Pushes a copy. */
void event_queue_add(struct event_queue *queue, const struct event *event);

/* Removes the earliest event, or returns NULL if it is after @until. Valid until the next call. */
const struct event *event_queue_pop(struct event_queue *queue, uint64_t until);

void event_queue_free(struct event_queue *queue);
