/* SPDX-License-Identifier: BSD-2-Clause */
/* Naming a lock from where it lies. A name is given only where something proves it. */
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

/* Takes over @view. @symbols must outlive the namer. */
struct lock_namer *lock_namer_new(const struct memory_view *view, struct symbols *symbols);
void lock_namer_free(struct lock_namer *namer);

/* Says that time has passed, so that caches and file systems may have come and gone. */
void lock_namer_expire(struct lock_namer *namer);

/* Tells the hooks how to gather a lock's facts. */
void lock_namer_configure(const struct lock_namer *namer, struct control *control);

/* @stack is the waiter's, and may be NULL. */
const struct lock *name_lock(struct lock_namer *namer, struct profile *profile, uint64_t address,
			     uint8_t type, const struct lock_facts *facts,
			     const struct stack *stack);

/* The structure that a variable is known to be, if any. */
struct type global_type(struct lock_namer *namer, const struct symbol *symbol);

/* The names that are shorter than the path that BTF gives, perf's among them: { path, name }. */
extern const char *const short_lock_names[][2];
extern const size_t nr_short_lock_names;
