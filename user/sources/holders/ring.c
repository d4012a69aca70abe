// SPDX-License-Identifier: BSD-2-Clause
#include "sources/holders/ring.h"

#include "base/heap.h"
#include "base/units.h"

/* Of two CPUs that race to take a sample, the loser may have read the clock first. */
#define SAMPLE_LEAD (5 * NS_PER_US)

struct drain {
	struct ring_reader *reader;
	struct heap heads; /* the rings that have an event, by its time */
	uint64_t nr_discarded;
};

void ring_reader_init(struct ring_reader *reader, const struct hooks *hooks,
		      holder_event_handler *handle, void *context)
{
	*reader = (struct ring_reader){
		.rings = hooks_table(hooks, "holder_rings"),
		.events = hooks_table(hooks, "holder_events"),
		.pause = hooks_table(hooks, "ring_pause"),
		.nr_rings = hooks->nr_cpus,
		.ring_size = hooks->settings.holders.nr_entries,
		.handle = handle,
		.context = context,
	};
}

void ring_reader_free(struct ring_reader *reader)
{
	vec_free(&reader->skipped);
}

static struct holder_event *slot_at(const struct ring_reader *reader,
				    const struct holder_ring *ring, uint64_t position)
{
	size_t size = reader->ring_size;

	return &reader->events[(ring - reader->rings) * size + (position & (size - 1))];
}

/* Pairs with the release in ring_commit(). */
static bool is_committed(const struct holder_event *slot)
{
	uint32_t kind = __atomic_load_n(&slot->kind, __ATOMIC_ACQUIRE);

	return kind != HOLDER_NONE && kind != HOLDER_RESERVED;
}

static bool holds_event(const struct holder_event *slot, uint64_t position)
{
	return is_committed(slot) && slot->position == position;
}

/* Pairs with the compare-and-swap in take_slot(). */
static struct holder_event take_event(struct holder_event *slot)
{
	struct holder_event event = *slot;

	__atomic_store_n(&slot->kind, HOLDER_NONE, __ATOMIC_RELEASE);
	return event;
}

/* The first committed event, or NULL. */
static struct holder_event *first_event(const struct ring_reader *reader,
					const struct holder_ring *ring)
{
	uint64_t position = ring->tail;

	do {
		if (holds_event(slot_at(reader, ring, position), position))
			return slot_at(reader, ring, position);
	} while (++position < __atomic_load_n(&ring->head, __ATOMIC_RELAXED));
	return NULL;
}

static void queue_ring(struct drain *drain, struct holder_ring *ring)
{
	const struct holder_event *event = first_event(drain->reader, ring);

	if (event)
		heap_push(&drain->heads,
			  event->time - (event->kind == HOLDER_SAMPLE ? SAMPLE_LEAD : 0), ring);
}

static bool is_awaited(const struct ring_reader *reader, const struct holder_ring *ring,
		       uint64_t position)
{
	vec_for_each(skipped, &reader->skipped)
		if (skipped->ring == ring && skipped->position == position)
			return true;
	return false;
}

static void skip_slot(struct drain *drain, struct holder_ring *ring, uint64_t position)
{
	struct ring_reader *reader = drain->reader;
	struct holder_event *slot = slot_at(reader, ring, position);

	/* Discard an event whose writer stalled for over a lap before marking the slot reserved. */
	if (is_committed(slot) && slot->position != position &&
	    !is_awaited(reader, ring, slot->position)) {
		take_event(slot);
		drain->nr_discarded++;
	}
	vec_push(&reader->skipped, (struct skipped_slot){ .ring = ring, .position = position });
}

static bool next_event(struct drain *drain, uint64_t until, struct holder_event *event)
{
	struct holder_ring *ring;

	if (!drain->heads.nr || heap_least(&drain->heads) > until)
		return false;
	ring = heap_pop(&drain->heads);
	*event = take_event(first_event(drain->reader, ring));
	for (uint64_t position = ring->tail; position < event->position; position++)
		skip_slot(drain, ring, position);
	/* Pairs with the check for room in ring_reserve(). */
	__atomic_store_n(&ring->tail, event->position + 1, __ATOMIC_RELEASE);
	queue_ring(drain, ring);
	return true;
}

/* A position whose writer found the slot busy is never filled, so each is awaited for one lap. */
static void deliver_late_events(struct ring_reader *reader)
{
	uint64_t lap = reader->ring_size;
	size_t kept = 0;

	vec_for_each(skipped, &reader->skipped) {
		struct holder_event *slot = slot_at(reader, skipped->ring, skipped->position);
		bool is_reserved =
			__atomic_load_n(&slot->kind, __ATOMIC_ACQUIRE) == HOLDER_RESERVED;

		if (holds_event(slot, skipped->position)) {
			const struct holder_event event = take_event(slot);

			reader->handle(reader->context, &event);
		} else if (skipped->ring->tail <= skipped->position + lap ||
			   (is_reserved && (slot->position == skipped->position ||
					    slot->position + lap == skipped->position))) {
			reader->skipped.items[kept++] = *skipped;
		}
	}
	reader->skipped.nr = kept;
}

/* The hooks name each task only once, so those events are kept. */
static void discard_and_resume(struct drain *drain)
{
	struct ring_reader *reader = drain->reader;
	struct holder_event event;

	while (next_event(drain, UINT64_MAX, &event)) {
		if (event.kind == HOLDER_THREAD_NAME || event.kind == HOLDER_PROCESS_NAME)
			reader->handle(reader->context, &event);
		else
			drain->nr_discarded++;
	}
	reader->handle(reader->context, NULL);
	__atomic_store_n(&reader->pause->since, 0, __ATOMIC_RELEASE);
}

uint64_t rings_drain(struct ring_reader *reader, uint64_t until)
{
	uint64_t paused = __atomic_load_n(&reader->pause->since, __ATOMIC_ACQUIRE);
	struct drain drain = { .reader = reader };
	struct holder_event event;

	deliver_late_events(reader);
	for (unsigned int cpu = 0; cpu < reader->nr_rings; cpu++)
		queue_ring(&drain, &reader->rings[cpu]);
	while (next_event(&drain, paused ?: until, &event))
		reader->handle(reader->context, &event);
	if (paused)
		discard_and_resume(&drain);
	vec_free(&drain.heads);
	return drain.nr_discarded;
}

uint64_t rings_dropped(const struct hooks *hooks)
{
	const struct holder_ring *rings = hooks_table(hooks, "holder_rings");
	uint64_t sum = 0;

	if (!rings)
		return 0;
	for (unsigned int cpu = 0; cpu < hooks->nr_cpus; cpu++)
		sum += __atomic_load_n(&rings[cpu].dropped, __ATOMIC_RELAXED);
	return event_log_number(hooks->log, RECORD_DROPPED_EVENTS, 0, sum);
}
