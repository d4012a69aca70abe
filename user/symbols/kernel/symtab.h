/* SPDX-License-Identifier: BSD-2-Clause */
/* A table of kernel symbols, from whichever source. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

/* A function's role when searching a stack for the lock's caller; see roles.h. */
enum role {
	ROLE_CALLER,
	ROLE_TRACING,
	ROLE_LOCKING,
	ROLE_WRAPPER,
};

/* The module name that kallsyms shows for a BPF program. */
#define BPF_MODULE "bpf"

struct symbol {
	uint64_t address;
	const char *name;
	const char *module; /* NULL for the kernel itself */
	uint32_t size;	    /* 0 if the source does not say */
	bool is_text;
	uint8_t role;
};

/* Section boundaries from the linker script, which tell what kind of code is between them. */
enum marker {
	MARK_TEXT_START,
	MARK_TEXT_END,
	MARK_LOCK_START,
	MARK_LOCK_END,
	MARK_SCHED_START,
	MARK_SCHED_END,
	MARK_ENTRY_START,
	MARK_ENTRY_END,
	MARK_DATA_START,
	MARK_DATA_END,
	MARK_PERCPU_START,
	MARK_PERCPU_END,
	MARK_IMAGE_END,
	MARK_IMAGE_START,
	NR_MARKERS,
};

/* A zeroed struct is an empty table. Add symbols, call symtab_finish(), then look up. */
struct symtab {
	vec(struct symbol) symbols; /* by address */
	uint64_t markers[NR_MARKERS];
	struct arena names;
	bool only_modules; /* ignore the kernel's own symbols, except the markers */
};

/* Copies the strings. Markers are recorded, and padding only ends the previous symbol. */
void symtab_add(struct symtab *table, const struct symbol *symbol);

/* Records that the symbol before @address ends there. */
void symtab_add_boundary(struct symtab *table, uint64_t address);

/* Moves the kernel's own symbols by @offset. Unless that is 0, drops those of modules. */
void symtab_relocate(struct symtab *table, uint64_t offset);

/* Sorts, and extends each symbol without a size to the next symbol, where that is valid. */
void symtab_finish(struct symtab *table);
void symtab_free(struct symtab *table);

/* The symbol that contains @address, or NULL. Data of unknown size matches only its first byte. */
const struct symbol *symtab_find(const struct symtab *table, uint64_t address);

/* The first symbol of that name after @after, which may be NULL. */
const struct symbol *symtab_named(const struct symtab *table, const char *name,
				  const struct symbol *after);

/* The address of a symbol or a marker, or 0. */
uint64_t symtab_address_of(const struct symtab *table, const char *name);

/* A kernel without CONFIG_KALLSYMS_ALL lists only functions. */
static inline bool symtab_has_data(const struct symtab *table)
{
	return symtab_named(table, "tasklist_lock", NULL);
}

/* Whether @address lies between the marker @start and the one after it. */
static inline bool symtab_within(const struct symtab *table, enum marker start, uint64_t address)
{
	return address >= table->markers[start] && address < table->markers[start + 1];
}

/* Modules keep their per-CPU variables just beyond the kernel's. */
static inline bool symtab_is_percpu(const struct symtab *table, const struct symbol *symbol)
{
	return table->markers[MARK_PERCPU_END] &&
	       symbol->address >= table->markers[MARK_PERCPU_START] &&
	       symbol->address < table->markers[MARK_PERCPU_END] + (symbol->module ? 1 << 16 : 0);
}
