/* SPDX-License-Identifier: BSD-2-Clause */
/* The tables in which libjvm describes its own structures and flags, for debuggers. */
#pragma once

#include "base/map.h"
#include "runtimes/process.h"
#include "runtimes/runtime.h"

struct vm_tables {
	struct process_memory *memory;
	struct map fields; /* by "Type::name" */
	struct map sizes;  /* by type */
	struct map flags;  /* their addresses, by name */
	bool lacks_entry;  /* set by a failed lookup of something that is required */
};

/* Returns false if the library has no such tables. Free them in any case. */
bool vm_tables_read(struct vm_tables *tables, struct process_memory *memory,
		    const struct program *library, uint64_t bias);
void vm_tables_free(struct vm_tables *tables);

/* Structures get renamed, so these take all the names that one has had. */
#define vm_field(tables, ...)	       vm_find_field(tables, ANY_OF(__VA_ARGS__), true)
#define vm_optional_field(tables, ...) vm_find_field(tables, ANY_OF(__VA_ARGS__), false)
#define vm_address(tables, ...)	       vm_find_address(tables, ANY_OF(__VA_ARGS__))
#define vm_value(tables, ...)	       vm_find_value(tables, ANY_OF(__VA_ARGS__))

struct managed_field vm_find_field(struct vm_tables *tables, const char *const *names,
				   bool is_required);
/* Of a static field. */
uint64_t vm_find_address(struct vm_tables *tables, const char *const *names);
uint64_t vm_find_value(struct vm_tables *tables, const char *const *names);

uint32_t vm_size_of(struct vm_tables *tables, const char *type);

/* A boolean flag's value, or @if_absent. */
bool vm_flag(struct vm_tables *tables, const char *name, bool if_absent);
