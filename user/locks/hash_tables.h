/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's hash tables that have a lock for each bucket. */
#pragma once

#include "locks/known_objects.h"
#include "profile/subject.h"

struct lock_tables *lock_tables_new(struct memory_view *view);
void lock_tables_free(struct lock_tables *tables);

/* Invalidates the cached tables: network namespaces may have been created or destroyed. */
void lock_tables_expire(struct lock_tables *tables);

/* The next three find the bucket that contains @address. This one searches the network tables. */
bool lock_tables_find(struct lock_tables *tables, uint64_t address, struct known_object *bucket);

/* Searches the global array @variable. */
bool lock_tables_find_in(struct lock_tables *tables, const struct symbol *variable,
			 uint64_t address, struct known_object *bucket);

/* Identifies the table by the function that takes the lock, if no known pointer leads to it. */
bool lock_tables_find_by_caller(struct lock_tables *tables, const struct stack *stack,
				uint64_t address, struct known_object *bucket);

/* If @name starts with a table's name, returns the bucket type and sets @rest to the remainder. */
struct type lock_tables_named(struct lock_tables *tables, const char *name, const char **rest);
