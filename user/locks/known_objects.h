/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Long-lived kernel objects that contain locks but have neither a symbol nor their own slab cache.
 * They are found by following pointers from a task.
 */
#pragma once

#include "locks/slabs.h"
#include "symbols/kernel/symtab.h"

struct known_object {
	uint64_t address;
	struct type type;
	const char *name;     /* of its structure or variable */
	const char *instance; /* may be NULL */
};

struct known_objects *known_objects_new(struct memory_view *view, const struct slabs *slabs,
					const struct symtab *table);
void known_objects_free(struct known_objects *objects);

/* Invalidates the cached file systems: some may have been mounted or unmounted. */
void known_objects_expire(struct known_objects *objects);

/* Finds the known object that contains @address. Its strings live as long as @objects. */
bool known_objects_find(struct known_objects *objects, uint64_t address,
			struct known_object *found);

/* Whether @address is per-CPU data. If so, @link is its address in the symbol table, or 0. */
bool known_objects_percpu(struct known_objects *objects, uint64_t address, uint64_t *link,
			  const char **instance);
