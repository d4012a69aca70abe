/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Putting a recording's events in the order of time. Each CPU's are in order already, but its
 * buffer is written in turns with the others'. So the queue only has to merge a few long runs.
 */
#pragma once

#include "base/heap.h"
#include "perfdata/event.h"

/* All zeroes is an empty queue. */
struct event_queue {
	size_t nr;
	struct heap runs; /* by the time of their first events */
	struct queued *last, *extra;
	struct arena arena;
};

/* Room for the next event. It is in the queue only after event_queue_push(). */
struct event *event_queue_room(struct event_queue *queue);
void event_queue_push(struct event_queue *queue);

/* Pushes a copy. */
void event_queue_add(struct event_queue *queue, const struct event *event);

/* The earliest event, or NULL if that is after @until. It lasts until the next call. */
const struct event *event_queue_pop(struct event_queue *queue, uint64_t until);

void event_queue_free(struct event_queue *queue);
