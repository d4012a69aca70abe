// SPDX-License-Identifier: BSD-2-Clause
#include "base/map.h"

#include <string.h>

#include "bpf/abi/hash.h"

struct map_entry {
	void *value;
	uint32_t hash, size;
	char key[];
};

static __always_inline uint32_t hash_bytes(const char *bytes, size_t size)
{
	uint64_t hash = size;

	for (size_t at = 0; at < size; at += sizeof(hash)) {
		uint64_t word = 0;

		if (size - at >= sizeof(word))
			memcpy(&word, bytes + at, sizeof(word));
		else
			memcpy(&word, bytes + at, size - at);
		hash = (hash ^ word) * HASH_MULTIPLIER;
		hash ^= hash >> 32;
	}
	return hash;
}

static __always_inline struct map_entry **find_slot(const struct map *map, uint32_t hash,
						    const void *key, size_t size)
{
	for (size_t at = hash;; at++) {
		struct map_entry **slot = &map->slots[at & (map->nr_slots - 1)];

		if (!*slot || ((*slot)->hash == hash && (*slot)->size == size &&
			       !memcmp((*slot)->key, key, size)))
			return slot;
	}
}

static void grow(struct map *map)
{
	struct map_entry **old = map->slots;
	size_t nr_old = map->nr_slots;

	map->nr_slots = nr_old ? 2 * nr_old : 16;
	map->slots = xcalloc(map->nr_slots, sizeof(void *));
	for (size_t i = 0; i < nr_old; i++)
		if (old[i])
			*find_slot(map, old[i]->hash, old[i]->key, old[i]->size) = old[i];
	free(old);
}

static __always_inline struct map_entry *enter(struct map *map, const void *key, size_t size)
{
	uint32_t hash = hash_bytes(key, size);
	struct map_entry **slot;

	if (2 * map->nr >= map->nr_slots)
		grow(map);
	slot = find_slot(map, hash, key, size);
	if (!*slot) {
		*slot = arena_alloc(&map->entries, sizeof(**slot) + size);
		(*slot)->hash = hash;
		(*slot)->size = size;
		memcpy((*slot)->key, key, size);
		map->nr++;
	}
	return *slot;
}

void **map_at(struct map *map, const void *key, size_t size)
{
	return &enter(map, key, size)->value;
}

/* With a constant size, hashing and comparing take only a few instructions. */
void **map_at_number(struct map *map, uint64_t key)
{
	return &enter(map, &key, sizeof(key))->value;
}

void **map_at_pair(struct map *map, uint64_t first, uint64_t second)
{
	const uint64_t key[] = { first, second };

	return &enter(map, key, sizeof(key))->value;
}

const void *map_intern(struct map *map, const void *key, size_t size)
{
	return enter(map, key, size)->key;
}

const char *map_intern_string(struct map *map, const char *text)
{
	return map_intern(map, text, strlen(text) + 1);
}

static __always_inline void *get(const struct map *map, const void *key, size_t size)
{
	const struct map_entry *entry;

	if (!map->nr)
		return NULL;
	entry = *find_slot(map, hash_bytes(key, size), key, size);
	return entry ? entry->value : NULL;
}

void *map_get(const struct map *map, const void *key, size_t size)
{
	return get(map, key, size);
}

void *map_get_number(const struct map *map, uint64_t key)
{
	return get(map, &key, sizeof(key));
}

void *map_get_pair(const struct map *map, uint64_t first, uint64_t second)
{
	const uint64_t key[] = { first, second };

	return map_get(map, key, sizeof(key));
}

void map_free(struct map *map)
{
	free(map->slots);
	arena_free(&map->entries);
	*map = (struct map){};
}
