/* SPDX-License-Identifier: BSD-2-Clause */
/* Slab caches: how to find an address's, and what structures they hold. */
#pragma once

#include "bpf/abi/objects.h"
#include "kernel/memory_view.h"

struct slab_cache {
	uint64_t address;
	uint32_t object_size;
	uint32_t checked;	 /* when it was last seen to be there */
	vec(const char *) names; /* more than one if caches were merged */
	const char *all_names;	 /* joined by spaces */
};

struct slabs *slabs_new(struct memory_view *view);
void slabs_free(struct slabs *slabs);

/* Says that caches may have come and gone. */
void slabs_expire(struct slabs *slabs);

/* Its origin is 0 if it could not be found out. */
const struct page_layout *slabs_layout(const struct slabs *slabs);

/* Whether @address lies within the kernel's array of struct page. */
bool slabs_is_page(const struct slabs *slabs, uint64_t address, uint64_t nr_pages);

/* The cache that an address lies in at present, or 0. */
uint64_t slabs_cache_of(const struct slabs *slabs, uint64_t address);

/* NULL if there is no cache at @address. */
const struct slab_cache *slabs_cache(struct slabs *slabs, uint64_t address);

/* Each cache that there was at the start. Returns NULL after the last. */
const struct slab_cache *slabs_nth(const struct slabs *slabs, size_t n);

/* Which objects the hooks should look into. */
enum object_kind slab_cache_kind(const struct slab_cache *cache);

/*
 * The structure that the cache of that name holds, if it is known and fits. Its name is in @name.
 */
struct type slabs_structure(struct slabs *slabs, const struct slab_cache *cache,
			    const char *cache_name, const char **name);
