/* SPDX-License-Identifier: BSD-2-Clause */
/* Naming a lock from its address. A name is given only when there is proof of it. */
#pragma once

#include "bpf/abi/maps.h"
#include "locks/hash_tables.h"
#include "symbols/kernel/symbols.h"

struct lock_namer {
	struct memory_view view;
	struct symbols *symbols;
	struct slabs *slabs;
	struct known_objects *objects;
	struct lock_tables *tables;
};

/* Takes ownership of @view. @symbols must outlive the namer. */
struct lock_namer *lock_namer_new(const struct memory_view *view, struct symbols *symbols);
void lock_namer_free(struct lock_namer *namer);

/* Invalidates what is cached about slab caches, file systems and network namespaces. */
void lock_namer_expire(struct lock_namer *namer);

/* Gives the hooks the page layout and slab caches that they need to fill in struct lock_facts. */
void lock_namer_configure(const struct lock_namer *namer, struct control *control);

/* @stack is the waiter's, and may be NULL. */
const struct lock *name_lock(struct lock_namer *namer, struct profile *profile, uint64_t address,
			     uint8_t type, const struct lock_facts *facts,
			     const struct stack *stack);

/* The struct type of a global variable, if it is known. */
struct type global_type(struct lock_namer *namer, const struct symbol *symbol);

/* Short names, including perf's, that replace the member path from BTF: { path, name }. */
extern const char *const short_lock_names[][2];
extern const size_t nr_short_lock_names;
