/* SPDX-License-Identifier: BSD-2-Clause */
/* A hash table from byte strings to pointers. It copies the keys and does not own the values. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

/* All zeroes is an empty map. */
struct map {
	struct map_entry **slots;
	size_t nr, nr_slots;
	struct arena entries;
};

/* Returns the slot for the key's value, which holds NULL for a new key. Valid until map_free(). */
void **map_at(struct map *map, const void *key, size_t size);
void **map_at_number(struct map *map, uint64_t key);
void **map_at_pair(struct map *map, uint64_t first, uint64_t second);
void *map_get(const struct map *map, const void *key, size_t size);
void *map_get_number(const struct map *map, uint64_t key);
void *map_get_pair(const struct map *map, uint64_t first, uint64_t second);
void map_free(struct map *map);

/* Returns the map's copy of the key, so equal keys share one address. Valid until map_free(). */
const void *map_intern(struct map *map, const void *key, size_t size);
const char *map_intern_string(struct map *map, const char *text);
