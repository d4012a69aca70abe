/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding the symbols of the kernel that a recording was made on. */
#pragma once

#include "perfdata/event.h"
#include "perfdata/records.h"

/* Where the kernel and its modules were loaded in the recording. A zeroed struct is empty. */
struct kernel_layout {
	const char *anchor; /* the symbol whose address is known */
	uint64_t anchor_address;
	uint64_t end; /* of the kernel's map; 0 if unknown */
	vec(struct symbol) modules;
	struct arena arena;
};

/* Updates @layout from a PERF_RECORD_MMAP or PERF_RECORD_MMAP2. */
void kernel_layout_add(struct kernel_layout *layout, struct perf_header *header,
		       const struct record *record);
void kernel_layout_free(struct kernel_layout *layout);

/*
 * Returns 1 if a sample comes before the kernel's map, as with --overwrite and --tail-synthesize.
 * Goes back to the first record.
 */
int kernel_layout_comes_last(struct perf_records *records);

/* Fails only if a file in @sources is unusable. If no symbols are found, adds a note. */
struct symbols *perf_symbols_find(const struct kernel_layout *layout,
				  const struct perf_header *header,
				  const struct symbol_sources *sources, struct profile *profile);

/*
 * Fails if @symbols came from a file in @sources, and most of the recording's @sites are outside
 * that file's tracing and locking functions.
 */
int perf_symbols_check(const struct symbols *symbols, const struct perf_header *header,
		       const struct symbol_sources *sources, const struct trace_sites *sites);
