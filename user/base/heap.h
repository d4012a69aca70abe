/* SPDX-License-Identifier: BSD-2-Clause */
/* A min-heap of pointers. Items with equal keys are popped in the order they were pushed. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

/* All zeroes is an empty heap, and vec_free() frees one. */
struct heap {
	struct heap_item {
		uint64_t key, serial;
		void *value;
	} * items;
	size_t nr, room;
	uint64_t pushes;
};

void heap_push(struct heap *heap, uint64_t key, void *value);

/* The remaining functions need a heap that is not empty. */
void *heap_pop(struct heap *heap);

/* Replaces the top item's key and value. It keeps its push order among equal keys. */
void heap_replace(struct heap *heap, uint64_t key, void *value);

static inline uint64_t heap_least(const struct heap *heap)
{
	return heap->items[0].key;
}
