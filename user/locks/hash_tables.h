/* SPDX-License-Identifier: BSD-2-Clause */
/* The kernel's hash tables that have a lock for each bucket. */
#pragma once

#include "locks/known_objects.h"
#include "profile/subject.h"

struct lock_tables *lock_tables_new(struct memory_view *view);
void lock_tables_free(struct lock_tables *tables);

/* Says that network namespaces may have come and gone. */
void lock_tables_expire(struct lock_tables *tables);

/* These three find the bucket that holds @address. This one follows the networking's pointers. */
bool lock_tables_find(struct lock_tables *tables, uint64_t address, struct known_object *bucket);

/* In the global array @variable. */
bool lock_tables_find_in(struct lock_tables *tables, const struct symbol *variable,
			 uint64_t address, struct known_object *bucket);

/* By the function that takes the lock, for tables that nothing reachable points to. */
bool lock_tables_find_by_caller(struct lock_tables *tables, const struct stack *stack,
				uint64_t address, struct known_object *bucket);

/* The bucket's type if @name starts with a table's name, and then @rest is what follows. */
struct type lock_tables_named(struct lock_tables *tables, const char *name, const char **rest);
