/* SPDX-License-Identifier: BSD-2-Clause */
/* Allocation that exits on failure, dynamic arrays, and arenas. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

/* Returns @pointer. If it is NULL, exits with an out-of-memory message. */
__attribute__((returns_nonnull)) void *must(void *pointer);

#define xcalloc(count, size) must(calloc((count) ?: 1, size))

/* A dynamic array. All zeroes is an empty one; a push may move the items. */
#define vec(type)                \
	struct {                 \
		type *items;     \
		size_t nr, room; \
	}

void *vec_grow(void *items, size_t *room, size_t size);

#define vec_push(v, ...)                                                                    \
	do {                                                                                \
		if ((v)->nr == (v)->room)                                                   \
			(v)->items = vec_grow((v)->items, &(v)->room, sizeof(*(v)->items)); \
		(v)->items[(v)->nr] = (__VA_ARGS__);                                        \
		(v)->nr++;                                                                  \
	} while (0)

#define vec_end(vec) ((vec)->nr ? (vec)->items + (vec)->nr : (vec)->items)

#define vec_for_each(item, v) \
	for (typeof(*(v)->items) *item = (v)->items; item && item < (v)->items + (v)->nr; item++)

#define vec_sort(v, compare)                                                      \
	do {                                                                      \
		if ((v)->nr)                                                      \
			qsort((v)->items, (v)->nr, sizeof(*(v)->items), compare); \
	} while (0)

/* Removes the first item. */
#define vec_shift(v) memmove((v)->items, (v)->items + 1, --(v)->nr * sizeof(*(v)->items))

#define vec_free(v) (free((v)->items), (v)->items = NULL, (v)->nr = (v)->room = 0)

/* Initializes @to with a copy of the items of @from. Its old items are not freed. */
#define vec_copy(to, from)                      \
	do {                                    \
		*(to) = (typeof(*(to))){};      \
		vec_for_each(copied_, from)     \
			vec_push(to, *copied_); \
	} while (0)

/* Many small objects that are freed together. All zeroes is an empty arena. */
struct arena {
	struct arena_block *block;
	size_t used;
};

void *arena_alloc(struct arena *arena, size_t size); /* zeroed */
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_strdup(struct arena *arena, const char *text); /* NULL stays NULL */
__printf(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);
void arena_free(struct arena *arena);
