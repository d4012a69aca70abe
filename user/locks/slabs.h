/* SPDX-License-Identifier: BSD-2-Clause */
/* Slab caches: which one an address belongs to, and which structures they hold. */
#pragma once

#include "bpf/abi/objects.h"
#include "kernel/memory_view.h"

struct slab_cache {
	uint64_t address;
	uint32_t object_size;
	uint32_t checked;	 /* the count of slabs_expire() calls when it was last validated */
	vec(const char *) names; /* more than one if caches were merged */
	const char *all_names;	 /* joined by spaces */
};

struct slabs *slabs_new(struct memory_view *view);
void slabs_free(struct slabs *slabs);

/* Invalidates the cached descriptions: slab caches may have been created or destroyed. */
void slabs_expire(struct slabs *slabs);

/* The layout's origin is 0 if it could not be determined. */
const struct page_layout *slabs_layout(const struct slabs *slabs);

/* Whether @address lies within the kernel's array of struct page. */
bool slabs_is_page(const struct slabs *slabs, uint64_t address, uint64_t nr_pages);

/* The address of the kmem_cache that @address currently belongs to, or 0. */
uint64_t slabs_cache_of(const struct slabs *slabs, uint64_t address);

/* NULL if there is no cache at @address. */
const struct slab_cache *slabs_cache(struct slabs *slabs, uint64_t address);

/* Iterates over the caches seen so far, including all that existed at startup. NULL at the end. */
const struct slab_cache *slabs_nth(const struct slabs *slabs, size_t n);

/* The kind of object in @cache, if it is one whose details the hooks should read. */
enum object_kind slab_cache_kind(const struct slab_cache *cache);

/*
 * The struct type held by @cache under the alias @cache_name, if it is known and fits the object
 * size. Sets @name to the struct's name.
 */
struct type slabs_structure(struct slabs *slabs, const struct slab_cache *cache,
			    const char *cache_name, const char **name);
