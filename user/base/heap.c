// SPDX-License-Identifier: BSD-2-Clause
#include "base/heap.h"

static bool is_before(const struct heap_item *a, const struct heap_item *b)
{
	return a->key != b->key ? a->key < b->key : a->serial < b->serial;
}

void heap_push(struct heap *heap, uint64_t key, void *value)
{
	const struct heap_item item = { key, heap->pushes++, value };
	size_t at = heap->nr;

	vec_push(heap, item);
	for (; at && is_before(&item, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = item;
}

void *heap_pop(struct heap *heap)
{
	const struct heap_item last = heap->items[--heap->nr];
	void *least = heap->items[0].value;
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < heap->nr; at = child) {
		child += child + 1 < heap->nr &&
			 is_before(&heap->items[child + 1], &heap->items[child]);
		if (!is_before(&heap->items[child], &last))
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = last;
	return least;
}
