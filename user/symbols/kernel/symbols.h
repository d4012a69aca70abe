/* SPDX-License-Identifier: BSD-2-Clause */
/* Names for the addresses of one boot of one kernel. */
#pragma once

#include "kernel/build_id.h"
#include "profile/filter.h"
#include "symbols/kernel/symtab.h"
#include "symbols/kernel/vmlinux.h"

/* The KASLR offset is always a multiple of this. */
#define KASLR_ALIGNMENT 0x10000

struct symbol_sources {
	const char *vmlinux, *kallsyms; /* NULL for the running kernel's /proc/kallsyms */
	bool optional;			/* hidden addresses give an empty table, not an error */
};

struct symbols *symbols_new(const struct symbol_sources *sources,
			    const struct kernel_identity *kernel);
/* Adds the symbols of the file named in @sources, at the addresses that the file gives. */
int symbols_read_file(struct symtab *table, const struct symbol_sources *sources,
		      const struct build_id *wanted);

/* For a recording. Takes ownership of @table: relocated but not finished, and possibly empty. */
struct symbols *symbols_of(struct symtab *table);

/* Adds a BPF function from a recording. It hides any added earlier at the same address. */
void symbols_add(struct symbols *symbols, const struct symbol *symbol);

void symbols_free(struct symbols *symbols);

/* The kernel's own symbols, and the modules' as they were at the start. */
const struct symtab *symbols_table(const struct symbols *symbols);

/* Invalidates module and BPF symbols, which may have changed. They are reread when needed. */
void symbols_expire(struct symbols *symbols);

/* Valid until the next symbols_find(), symbols_find_data() or symbols_name_stack(). */
const struct symbol *symbols_find(struct symbols *symbols, uint64_t address);

/* The variable that contains @address, or NULL. Valid for as long as symbols_find()'s result. */
const struct symbol *symbols_find_data(struct symbols *symbols, uint64_t address);

#define DEFAULT_FRAMES 16

struct stack_shape {
	uint32_t max_frames; /* counted from the first that is shown */
	bool keep_all;	     /* show the tracing and locking frames too */
	bool of_release;     /* it starts in an unlock, or in the wake-up that follows one */
	bool of_sleep;	     /* it starts in the scheduler */
};

/* Names return addresses, innermost first. Returns NULL if no caller is among them. */
const struct stack *symbols_name_stack(struct symbols *symbols, struct profile *profile,
				       const __u64 *addresses, uint32_t nr,
				       const struct stack_shape *shape);
