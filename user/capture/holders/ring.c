// SPDX-License-Identifier: BSD-2-Clause
#include "capture/holders/ring.h"

#include "base/heap.h"

struct reader {
	struct hooks *hooks;
	struct heap heads; /* the rings that have an entry, by its time */
};

static struct holder_event *first_entry(const struct hooks *hooks, const struct holder_ring *ring)
{
	size_t size = hooks->settings.holders.nr_entries;

	return &hooks->holder_events[(ring - hooks->holder_rings) * size +
				     (ring->tail & (size - 1))];
}

static void queue_ring(struct reader *reader, struct holder_ring *ring)
{
	const struct holder_event *entry = first_entry(reader->hooks, ring);

	if (__atomic_load_n(&entry->kind, __ATOMIC_ACQUIRE) != HOLDER_NONE)
		heap_push(&reader->heads, entry->time, ring);
}

static bool next_entry(struct reader *reader, uint64_t until, struct holder_event *entry)
{
	struct holder_event *slot;
	struct holder_ring *ring;

	if (!reader->heads.nr || heap_least(&reader->heads) > until)
		return false;
	ring = heap_pop(&reader->heads);
	slot = first_entry(reader->hooks, ring);
	*entry = *slot;
	slot->kind = HOLDER_NONE;
	__atomic_store_n(&ring->tail, ring->tail + 1, __ATOMIC_RELEASE);
	queue_ring(reader, ring);
	return true;
}

/* The hooks say only once who a task is, so that much is kept. */
static uint64_t start_afresh(struct reader *reader, struct blame *blame)
{
	struct holder_event entry;
	uint64_t skipped = 0;

	while (next_entry(reader, UINT64_MAX, &entry)) {
		if (entry.kind == HOLDER_THREAD_NAME || entry.kind == HOLDER_PROCESS_NAME)
			blame_follow(blame, &entry);
		else
			skipped++;
	}
	blame_forget(blame);
	__atomic_store_n(&reader->hooks->ring_pause->since, 0, __ATOMIC_RELEASE);
	return skipped;
}

uint64_t rings_drain(struct hooks *hooks, struct blame *blame, uint64_t until)
{
	uint64_t paused = __atomic_load_n(&hooks->ring_pause->since, __ATOMIC_ACQUIRE), skipped;
	struct reader reader = { .hooks = hooks };
	struct holder_event entry;

	for (unsigned int cpu = 0; cpu < hooks->nr_cpus; cpu++)
		queue_ring(&reader, &hooks->holder_rings[cpu]);
	while (next_entry(&reader, paused ?: until, &entry)) {
		if (entry.kind == HOLDER_WAIT_END && entry.row != NO_ROW_YET &&
		    hooks->settings.holders.sites)
			entry.stack = hooks->rows[entry.row].stack;
		blame_follow(blame, &entry);
	}
	skipped = paused ? start_afresh(&reader, blame) : 0;
	vec_free(&reader.heads);
	return skipped;
}

uint64_t rings_dropped(const struct hooks *hooks)
{
	uint64_t sum = 0;

	for (unsigned int cpu = 0; cpu < hooks->nr_cpus; cpu++)
		sum += __atomic_load_n(&hooks->holder_rings[cpu].dropped, __ATOMIC_RELAXED);
	return sum;
}
