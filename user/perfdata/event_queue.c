// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/event_queue.h"

struct queued {
	struct event event;
	struct queued *next;
};

struct event *event_queue_room(struct event_queue *queue)
{
	if (!queue->extra)
		queue->extra = arena_alloc(&queue->arena, sizeof(*queue->extra));
	return &queue->extra->event;
}

void event_queue_push(struct event_queue *queue)
{
	struct queued *added = queue->extra;

	queue->extra = added->next;
	__builtin_prefetch(queue->extra);
	added->next = NULL;
	if (queue->last && queue->last->event.time <= added->event.time)
		queue->last->next = added;
	else
		heap_push(&queue->runs, added->event.time, added);
	queue->last = added;
	queue->nr++;
}

void event_queue_add(struct event_queue *queue, const struct event *event)
{
	*event_queue_room(queue) = *event;
	event_queue_push(queue);
}

const struct event *event_queue_pop(struct event_queue *queue, uint64_t until)
{
	struct queued *first;

	if (!queue->nr || heap_least(&queue->runs) > until)
		return NULL;
	first = queue->runs.items[0].value;
	if (first->next) {
		__builtin_prefetch(first->next->next);
		heap_replace(&queue->runs, first->next->event.time, first->next);
	} else {
		heap_pop(&queue->runs);
	}
	if (first == queue->last)
		queue->last = NULL;
	first->next = queue->extra;
	queue->extra = first;
	queue->nr--;
	return &first->event;
}

void event_queue_free(struct event_queue *queue)
{
	vec_free(&queue->runs);
	arena_free(&queue->arena);
}
