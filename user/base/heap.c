// SPDX-License-Identifier: BSD-2-Clause
#include "base/heap.h"

static bool is_before(const struct heap_item *a, const struct heap_item *b)
{
	return a->key != b->key ? a->key < b->key : a->serial < b->serial;
}

void heap_push(struct heap *heap, uint64_t key, void *value)
{
	const struct heap_item item = { .key = key, .serial = heap->pushes++, .value = value };
	size_t at = heap->nr;

	vec_push(heap, item);
	for (; at && is_before(&item, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = item;
}

static inline void sift_down(struct heap *heap, struct heap_item item)
{
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < heap->nr; at = child) {
		child += child + 1 < heap->nr &&
			 is_before(&heap->items[child + 1], &heap->items[child]);
		if (!is_before(&heap->items[child], &item))
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = item;
}

void *heap_pop(struct heap *heap)
{
	void *least = heap->items[0].value;

	sift_down(heap, heap->items[--heap->nr]);
	return least;
}

void heap_replace(struct heap *heap, uint64_t key, void *value)
{
	struct heap_item item = { .key = key, .serial = heap->items[0].serial, .value = value };

	sift_down(heap, item);
}
