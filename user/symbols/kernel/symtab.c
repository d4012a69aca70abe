// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/kernel/symtab.h"

#include <sys/param.h>

#include "base/text.h"

#define PAGE_BYTES	  4096
#define MAX_VARIABLE_SIZE (1 << 24)
#define MAX_FUNCTION_SIZE (1 << 20)

static const char *const marker_names[NR_MARKERS] = {
	[MARK_TEXT_START] = "_stext",
	[MARK_TEXT_END] = "_etext",
	[MARK_LOCK_START] = "__lock_text_start",
	[MARK_LOCK_END] = "__lock_text_end",
	[MARK_SCHED_START] = "__sched_text_start",
	[MARK_SCHED_END] = "__sched_text_end",
	[MARK_ENTRY_START] = "__entry_text_start",
	[MARK_ENTRY_END] = "__entry_text_end",
	[MARK_DATA_START] = "_sdata",
	[MARK_DATA_END] = "_edata",
	[MARK_PERCPU_START] = "__per_cpu_start",
	[MARK_PERCPU_END] = "__per_cpu_end",
	[MARK_IMAGE_END] = "_end",
	[MARK_IMAGE_START] = "_text",
};

static bool is_padding_or_marker(const struct symbol *symbol)
{
	const char *name = symbol->name;
	static const char *const ends[] = { "_text",	  "_stext", "_etext", "_sinittext",
					    "_einittext", "_sdata", "_edata", "_end" };

	if (name[0] != '_')
		return false;
	if (starts_with(name, "__cfi_") || starts_with(name, "__pfx_"))
		return true;
	if (name[1] == '_' && symbol->is_text)
		return ends_with(name, "_text_start") || ends_with(name, "_text_end");
	if (name[1] == '_')
		return starts_with(name, "__start_") || starts_with(name, "__stop_") ||
		       starts_with(name, "__end_") || ends_with(name, "_start") ||
		       ends_with(name, "_end") || ends_with(name, "_begin") ||
		       ends_with(name, "_stop") || !strcmp(name, "__brk_base");
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		if (!strcmp(name, ends[i]))
			return true;
	return false;
}

void symtab_add_boundary(struct symtab *table, uint64_t address)
{
	vec_push(&table->symbols, (struct symbol){ .address = address });
}

void symtab_add(struct symtab *table, const struct symbol *symbol)
{
	bool is_wanted = symbol->module || !table->only_modules;
	struct symbol copy = *symbol;

	/* arm64's mapping symbols and the assembler's local labels lie within functions. */
	if (symbol->name[0] == '$' || symbol->name[0] == '.')
		return;
	if (is_padding_or_marker(symbol)) {
		for (int i = 0; i < NR_MARKERS && !symbol->module; i++)
			if (!strcmp(symbol->name, marker_names[i]))
				table->markers[i] = symbol->address;
		if (is_wanted)
			symtab_add_boundary(table, symbol->address);
		return;
	}
	if (!is_wanted)
		return;
	copy.name = arena_strdup(&table->names, symbol->name);
	copy.module = arena_strdup(&table->names, symbol->module);
	vec_push(&table->symbols, copy);
}

void symtab_relocate(struct symtab *table, uint64_t offset)
{
	size_t kept = 0;

	if (!offset)
		return;
	vec_for_each(symbol, &table->symbols) {
		symbol->address += offset;
		if (!symbol->module)
			table->symbols.items[kept++] = *symbol;
	}
	table->symbols.nr = kept;
	for (int i = 0; i < NR_MARKERS; i++)
		if (table->markers[i])
			table->markers[i] += offset;
}

static int compare_addresses(const void *a, const void *b)
{
	return order_of(((const struct symbol *)a)->address, ((const struct symbol *)b)->address);
}

/* The kernel's own symbols are already sorted, so sort only the modules' and merge them in. */
static void sort(struct symtab *table)
{
	struct symbol *all = table->symbols.items, *rest;
	size_t sorted = 1, nr_rest, at = table->symbols.nr;

	while (sorted < at && all[sorted - 1].address <= all[sorted].address)
		sorted++;
	if (sorted >= at)
		return;
	nr_rest = at - sorted;
	rest = memcpy(xcalloc(nr_rest, sizeof(*rest)), all + sorted, nr_rest * sizeof(*rest));
	qsort(rest, nr_rest, sizeof(*rest), compare_addresses);
	while (nr_rest) {
		if (sorted && all[sorted - 1].address > rest[nr_rest - 1].address)
			all[--at] = all[--sorted];
		else
			all[--at] = rest[--nr_rest];
	}
	free(rest);
}

static bool in_one_module(const struct symbol *a, const struct symbol *b)
{
	return b && b->module && !strcmp(a->module, b->module);
}

/*
 * A function extends to the next symbol only within the kernel's text or within one module.
 * Elsewhere its end is unknown, so it is assumed to be at most one page long.
 */
static uint32_t function_size(const struct symtab *table, const struct symbol *symbol,
			      const struct symbol *next)
{
	uint64_t gap = next ? next->address - symbol->address : PAGE_BYTES;
	bool contiguous;

	if (!symbol->module)
		contiguous = symtab_within(table, MARK_TEXT_START, symbol->address);
	else
		contiguous = (next && !next->name) || (in_one_module(symbol, next) &&
						       strcmp(symbol->module, BPF_MODULE) != 0);
	return gap < PAGE_BYTES || (contiguous && gap < MAX_FUNCTION_SIZE) ? gap : PAGE_BYTES;
}

/*
 * kallsyms lists all variables or none, so within the image or a module's page, each variable
 * extends to the next symbol.
 */
static uint32_t variable_size(const struct symtab *table, const struct symbol *symbol,
			      const struct symbol *next)
{
	uint64_t in_page = PAGE_BYTES - symbol->address % PAGE_BYTES;
	uint64_t gap = next ? next->address - symbol->address : UINT64_MAX;
	bool percpu = symtab_is_percpu(table, symbol), in_image;

	if (symbol->module && in_one_module(symbol, next) && gap < PAGE_BYTES)
		return gap;
	if (symbol->module)
		return percpu ? 0 : MIN(gap, in_page);
	if (gap >= MAX_VARIABLE_SIZE)
		return 0;
	in_image = symbol->address >= table->markers[MARK_TEXT_START] &&
		   symbol->address + gap <= table->markers[MARK_IMAGE_END];
	return percpu || in_image ? gap : 0;
}

/* Debian's 7.3 kernel marks .data executable, so its variables are listed as functions. */
static void correct_type(const struct symtab *table, struct symbol *symbol)
{
	if (!symbol->is_text || !table->markers[MARK_DATA_START] ||
	    !symtab_within(table, MARK_DATA_START, symbol->address))
		return;
	symbol->is_text = false;
	if (is_padding_or_marker(symbol))
		symbol->name = NULL;
}

void symtab_finish(struct symtab *table)
{
	struct symbol *all = table->symbols.items;
	const struct symbol *next = NULL;
	size_t kept = 0;

	sort(table);
	for (size_t i = table->symbols.nr; i-- > 0;) {
		if (i + 1 < table->symbols.nr && all[i + 1].address != all[i].address)
			next = &all[i + 1];
		correct_type(table, &all[i]);
		if (!all[i].name || all[i].size)
			continue;
		if (all[i].is_text)
			all[i].size = function_size(table, &all[i], next);
		else
			all[i].size = variable_size(table, &all[i], next);
	}
	for (size_t i = 0; i < table->symbols.nr; i++)
		if (all[i].name)
			all[kept++] = all[i];
	table->symbols.nr = kept;
}

void symtab_free(struct symtab *table)
{
	vec_free(&table->symbols);
	arena_free(&table->names);
	*table = (struct symtab){};
}

const struct symbol *symtab_find(const struct symtab *table, uint64_t address)
{
	const struct symbol *all = table->symbols.items, *found = NULL;
	size_t low = 0, high = table->symbols.nr;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	/* Of several names for one address, take the one with the fewest leading underscores. */
	for (size_t i = low; i-- > 0 && all[i].address == all[low - 1].address;)
		if (address - all[i].address < (all[i].size ?: 1) &&
		    (!found || strspn(all[i].name, "_") <= strspn(found->name, "_")))
			found = &all[i];
	return found;
}

const struct symbol *symtab_named(const struct symtab *table, const char *name,
				  const struct symbol *after)
{
	for (size_t i = after ? after - table->symbols.items + 1 : 0; i < table->symbols.nr; i++) {
		const struct symbol *symbol = &table->symbols.items[i];

		if (symbol->name && !strcmp(symbol->name, name))
			return symbol;
	}
	return NULL;
}

uint64_t symtab_address_of(const struct symtab *table, const char *name)
{
	const struct symbol *symbol;

	for (int i = 0; i < NR_MARKERS; i++)
		if (!strcmp(name, marker_names[i]))
			return table->markers[i];
	symbol = symtab_named(table, name, NULL);
	return symbol ? symbol->address : 0;
}
