// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/kernel/symbols.h"

#include <string.h>
#include <sys/param.h>

#include "base/error.h"
#include "bpf/abi/maps.h"
#include "symbols/kernel/kallsyms.h"
#include "symbols/kernel/loaded.h"
#include "symbols/kernel/roles.h"

/* Tracing frames are always among the first few. */
#define MAX_TRACING_FRAMES 8

struct symbols {
	struct symtab base;
	struct loaded *loaded;	     /* NULL unless the kernel is the running one */
	vec(struct symbol) recorded; /* their names are in @base's arena */
	struct map frames;	     /* return address to struct named_frame */
	struct arena arena;
};

struct named_frame {
	const struct profile *profile;
	const struct frame *frame;
	enum role role;
};

static int relocate_kernel(struct symtab *table, const char *path, uint64_t anchor)
{
	const struct symbol *symbol = symtab_named(table, ANCHOR_FUNCTION, NULL);

	if (!symbol || (anchor - symbol->address) % KASLR_ALIGNMENT)
		return fail(-EINVAL,
			    "%s does not fit this kernel: " ANCHOR_FUNCTION
			    " is %s. Give the whole symbol list of the same build",
			    path, symbol ? "at another address" : "missing");
	symtab_relocate(table, anchor - symbol->address);
	return 0;
}

int symbols_read_file(struct symtab *table, const struct symbol_sources *sources,
		      const struct build_id *wanted)
{
	int err;

	if (sources->vmlinux)
		return vmlinux_read(table, sources->vmlinux, wanted);
	err = kallsyms_read(table, sources->kallsyms);
	if (err == -EPERM)
		return fail(
			err,
			"all addresses in %s are zero. Copy /proc/kallsyms as root, with kernel.kptr_restrict below 2",
			sources->kallsyms);
	return err;
}

static int read_base(struct symtab *table, const struct symbol_sources *sources,
		     const struct kernel_identity *kernel)
{
	const char *path = sources->vmlinux ?: sources->kallsyms;
	int err;

	if (path) {
		err = symbols_read_file(table, sources, &kernel->build_id);
		if (err)
			return err;
		return relocate_kernel(table, path, kernel->anchor);
	}
	err = kallsyms_read(table, PROC_KALLSYMS);
	if (err == -EPERM && sources->optional)
		return 0;
	if (err == -EPERM)
		return fail(
			err,
			"cannot name callers: /proc/kallsyms hides its addresses. Run as root or with CAP_SYSLOG and with kernel.kptr_restrict below 2, or give --vmlinux");
	return err;
}

struct symbols *symbols_new(const struct symbol_sources *sources,
			    const struct kernel_identity *kernel)
{
	struct symbols *symbols = xcalloc(1, sizeof(*symbols));

	if (sources->vmlinux || !sources->kallsyms)
		symbols->loaded = loaded_new(!sources->vmlinux);
	if (read_base(&symbols->base, sources, kernel)) {
		symbols_free(symbols);
		return NULL;
	}
	symtab_finish(&symbols->base);
	assign_roles(&symbols->base);
	return symbols;
}

struct symbols *symbols_of(struct symtab *table)
{
	struct symbols *symbols = xcalloc(1, sizeof(*symbols));

	symbols->base = *table;
	*table = (struct symtab){};
	symtab_finish(&symbols->base);
	assign_roles(&symbols->base);
	return symbols;
}

void symbols_add(struct symbols *symbols, const struct symbol *symbol)
{
	struct symbol copy = *symbol;

	copy.name = arena_strdup(&symbols->base.names, symbol->name);
	vec_push(&symbols->recorded, copy);
	map_free(&symbols->frames);
	arena_free(&symbols->arena);
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	loaded_free(symbols->loaded);
	vec_free(&symbols->recorded);
	symtab_free(&symbols->base);
	map_free(&symbols->frames);
	arena_free(&symbols->arena);
	free(symbols);
}

const struct symtab *symbols_table(const struct symbols *symbols)
{
	return &symbols->base;
}

void symbols_expire(struct symbols *symbols)
{
	if (symbols->loaded)
		loaded_expire(symbols->loaded);
	map_free(&symbols->frames);
	arena_free(&symbols->arena);
}

static const struct symbol *find(struct symbols *symbols, uint64_t address, bool is_code)
{
	const struct symbol *symbol = symtab_find(&symbols->base, address);

	for (size_t i = symbols->recorded.nr; !symbol && i-- > 0;)
		if (address - symbols->recorded.items[i].address < symbols->recorded.items[i].size)
			return &symbols->recorded.items[i];
	if ((symbol && !symbol->module) || !symbols->loaded || !symbols->base.symbols.nr ||
	    symtab_within(&symbols->base, MARK_TEXT_START, address))
		return symbol;
	return loaded_find(symbols->loaded, address, is_code, symbol);
}

const struct symbol *symbols_find(struct symbols *symbols, uint64_t address)
{
	return find(symbols, address, true);
}

const struct symbol *symbols_find_data(struct symbols *symbols, uint64_t address)
{
	const struct symbol *symbol = find(symbols, address, false);

	return symbol && !symbol->is_text ? symbol : NULL;
}

/* The hooks know roles only for the modules that were loaded at startup, so do the same here. */
static enum role find_role(const struct symbols *symbols, const struct symbol *symbol)
{
	const struct symbol *first =
		symbol && symbol->module ? symtab_find(&symbols->base, symbol->address) : NULL;

	return role_of(first && !strcmp(first->name, symbol->name) ? first : symbol);
}

static const struct named_frame *name_frame(struct symbols *symbols, struct profile *profile,
					    uint64_t address)
{
	struct named_frame **named =
		(struct named_frame **)map_at_number(&symbols->frames, address);
	struct frame frame = { .address = address };
	const struct symbol *symbol;

	if (*named && (*named)->profile == profile)
		return *named;
	/*
	 * Try address - 1 first: a call that does not return can be the last instruction of its
	 * function. But an interrupted IP is not a return address, and can be the first
	 * instruction.
	 */
	symbol = symbols_find(symbols, address - 1);
	if (!symbol)
		symbol = symbols_find(symbols, address);
	if (symbol && symbol->is_text)
		frame = (struct frame){ .address = address,
					.offset = address - symbol->address,
					.function = symbol->name,
					.module = symbol->module };
	*named = arena_alloc(&symbols->arena, sizeof(**named));
	(*named)->profile = profile;
	(*named)->frame = profile_frame(profile, &frame);
	(*named)->role = find_role(symbols, symbol);
	return *named;
}

/* Counts the tracing frames. Uses @base only: resolving a BPF frame would reread kallsyms. */
static uint32_t count_tracing_frames(const struct symbols *symbols, const __u64 *addresses,
				     uint32_t nr)
{
	nr = MIN(nr, MAX_TRACING_FRAMES);
	while (nr && role_of(symtab_find(&symbols->base, addresses[nr - 1] - 1)) != ROLE_TRACING)
		nr--;
	return nr;
}

const struct stack *symbols_name_stack(struct symbols *symbols, struct profile *profile,
				       const __u64 *addresses, uint32_t nr,
				       const struct stack_shape *shape)
{
	uint32_t first = count_tracing_frames(symbols, addresses, nr), caller = first, shown;
	const struct frame *frames[MAX_FRAMES];

	nr = MIN(nr, MAX_FRAMES);
	for (uint32_t i = shape->keep_all ? 0 : first; i < nr; i++) {
		const struct named_frame *named = name_frame(symbols, profile, addresses[i]);

		frames[i] = named->frame;
		if (i == caller &&
		    (named->role == ROLE_LOCKING || named->role == ROLE_WRAPPER ||
		     (shape->of_release && is_part_of_release(frames[i]->function)) ||
		     (shape->of_sleep && is_part_of_sleep(frames[i]->function))))
			caller++;
	}
	if (shape->keep_all) {
		nr = MIN(nr, shape->max_frames);
		return nr ? profile_stack(profile, frames, nr, 0, MIN(caller, nr - 1)) : NULL;
	}
	if (caller == nr)
		return NULL;
	shown = caller - first;
	return profile_stack(profile, frames + first, shown + MIN(nr - caller, shape->max_frames),
			     shown, shown);
}
