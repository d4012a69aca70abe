// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/symbols.h"

#include <limits.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/kernel/kallsyms.h"
#include "symbols/kernel/roles.h"

#define KERNEL_MAP  "[kernel.kallsyms]"
#define MAX_MODULES 4096

#define MISFIT "%s does not fit the recording's kernel: "
#define GIVE_ITS_LIST \
	". Give the whole /proc/kallsyms, System.map or vmlinux of the kernel that was recorded"

/* "/lib/modules/.../snd-pcm.ko.xz" and "[snd_pcm]" are both snd_pcm. */
static const char *module_name(struct arena *arena, const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *file = slash ? slash + 1 : path + (*path == '[');
	char *name = arena_strndup(arena, file, strcspn(file, ".]"));

	for (char *dash; (dash = strchr(name, '-'));)
		*dash = '_';
	return name;
}

void kernel_layout_add(struct kernel_layout *layout, struct perf_header *header,
		       const struct record *record)
{
	struct mmap_record map;

	if (record_cpu_mode(record) != PERF_RECORD_MISC_KERNEL)
		return;
	record_read_mmap(record, &map);
	if (starts_with(map.path, KERNEL_MAP) && !layout->anchor) {
		layout->anchor = arena_strdup(&layout->arena, map.path + strlen(KERNEL_MAP));
		layout->anchor_address = map.offset;
		layout->end = map.start && map.size ? map.start + map.size : 0;
		if (map.build_id.at)
			build_id_from_bytes(&header->build_id, map.build_id.at, map.build_id.left);
	} else if (layout->modules.nr < MAX_MODULES) {
		vec_push(&layout->modules,
			 (struct symbol){ .address = map.start,
					  .size = map.size,
					  .module = module_name(&layout->arena, map.path) });
	}
}

int kernel_layout_comes_last(struct perf_records *records)
{
	struct record record;
	int err, found;

	while ((found = perf_records_next(records, &record)) > 0 &&
	       record.type != PERF_RECORD_SAMPLE)
		if ((record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2) &&
		    record_cpu_mode(&record) == PERF_RECORD_MISC_KERNEL)
			return perf_records_rewind(records);
	if (found < 0)
		return found;
	err = perf_records_rewind(records);
	return err ? err : found;
}

void kernel_layout_free(struct kernel_layout *layout)
{
	vec_free(&layout->modules);
	arena_free(&layout->arena);
}

/* Finds the KASLR offset of the recorded kernel from @table. Fails if no valid offset fits. */
static bool find_slide(const struct symtab *table, const struct kernel_layout *layout,
		       uint64_t *slide)
{
	uint64_t address = layout->anchor ? symtab_address_of(table, layout->anchor) : 0;

	*slide = layout->anchor_address - address;
	return address && layout->anchor_address && !(*slide % KASLR_ALIGNMENT);
}

/*
 * perf ends the kernel's map at _etext or, in newer versions, at _edata. Where it finds neither,
 * the map reaches beyond the image, and its size cannot be checked.
 */
static bool size_fits(const struct symtab *table, const struct kernel_layout *layout,
		      uint64_t slide)
{
	uint64_t end = layout->end - slide, text_end = table->markers[MARK_TEXT_END];

	if (!layout->end || !text_end || end == text_end)
		return true;
	if (end < text_end)
		return false;
	if (end > table->markers[MARK_IMAGE_END] || !symtab_has_data(table))
		return true;
	/* The table keeps the address of _edata, but not its name. */
	vec_for_each(symbol, &table->symbols)
		if (symbol->address == end)
			return true;
	return false;
}

/* vmlinux_read() has compared the build IDs, so no further check is needed. */
static bool is_proven(const struct perf_header *header, const struct symbol_sources *sources)
{
	return sources->vmlinux && *header->build_id.text;
}

static bool was_loaded(const struct kernel_layout *layout, const struct symbol *symbol)
{
	vec_for_each(module, &layout->modules)
		if (!strcmp(module->module, symbol->module) &&
		    (!symbol->is_text || symbol->address - module->address < module->size))
			return true;
	return false;
}

/* Relocates @table, and drops the modules and BPF programs that the recording does not have. */
static void fit_to_layout(struct symtab *table, const struct kernel_layout *layout, uint64_t slide)
{
	symtab_relocate(table, slide);
	vec_for_each(symbol, &table->symbols)
		if (symbol->module && !was_loaded(layout, symbol))
			symbol->name = NULL;
}

static int read_given(struct symtab *table, const struct kernel_layout *layout,
		      const struct perf_header *header, const struct symbol_sources *sources)
{
	const char *path = sources->vmlinux ?: sources->kallsyms;
	const struct build_id running = running_build_id(NULL);
	uint64_t slide = 0;
	int err;

	if (*header->build_id.text && *running.text && is_same_file(path, PROC_KALLSYMS) &&
	    strcmp(header->build_id.text, running.text) != 0)
		return fail(-EINVAL,
			    MISFIT
			    "that has the build ID %s, and the running kernel %s" GIVE_ITS_LIST,
			    path, header->build_id.text, running.text);
	err = symbols_read_file(table, sources, &header->build_id);
	if (err)
		return err;
	if (layout->anchor_address && !find_slide(table, layout, &slide))
		return fail(-EINVAL, MISFIT "%s is missing or at another address" GIVE_ITS_LIST,
			    path, layout->anchor);
	if (layout->anchor_address && !is_proven(header, sources) &&
	    !size_fits(table, layout, slide))
		return fail(-EINVAL, MISFIT "their text differs in size" GIVE_ITS_LIST, path);
	fit_to_layout(table, layout, slide);
	return 0;
}

static bool try_list(struct symtab *table, const struct kernel_layout *layout, const char *path,
		     bool may_slide)
{
	uint64_t slide;

	if (!access(path, R_OK) && !kallsyms_read(table, path) &&
	    find_slide(table, layout, &slide) && (may_slide || !slide)) {
		fit_to_layout(table, layout, slide);
		return true;
	}
	symtab_free(table);
	return false;
}

static bool try_running(struct symtab *table, const struct kernel_layout *layout,
			const struct perf_header *header, struct profile *profile)
{
	struct utsname system;

	if (*header->build_id.text)
		return !strcmp(header->build_id.text, running_build_id(NULL).text) &&
		       try_list(table, layout, PROC_KALLSYMS, false);
	/* What perf writes to a pipe has no build ID. */
	if (uname(&system) || strcmp(header->host ?: "", system.nodename) != 0 ||
	    strcmp(header->release ?: "", system.release) != 0 ||
	    !try_list(table, layout, PROC_KALLSYMS, false))
		return false;
	profile_note(
		profile, NOTE_HINT,
		"the recording has no build ID. Names are the running kernel's, which has the same host, release and load address");
	return true;
}

static bool try_cache(struct symtab *table, const struct kernel_layout *layout,
		      const struct build_id *id)
{
	char base[PATH_MAX / 2], path[PATH_MAX];
	uint64_t slide;

	if (!*id->text)
		return false;
	perf_cache_folder(id, base, sizeof(base));
	snprintf(path, sizeof(path), "%s/kallsyms", base);
	if (try_list(table, layout, path, true))
		return true;
	snprintf(path, sizeof(path), "%s/elf", base);
	if (!access(path, R_OK) && !vmlinux_read(table, path, id) &&
	    find_slide(table, layout, &slide)) {
		fit_to_layout(table, layout, slide);
		return true;
	}
	symtab_free(table);
	return false;
}

struct symbols *perf_symbols_find(const struct kernel_layout *layout,
				  const struct perf_header *header,
				  const struct symbol_sources *sources, struct profile *profile)
{
	struct symtab table = {};

	if (sources->vmlinux || sources->kallsyms) {
		if (read_given(&table, layout, header, sources)) {
			symtab_free(&table);
			return NULL;
		}
	} else if (!try_running(&table, layout, header, profile) &&
		   !try_cache(&table, layout, &header->build_id)) {
		profile_note(
			profile, NOTE_LIMIT,
			"no symbols are known to fit the recording's kernel, so frames are addresses, and a caller is only the innermost one. Give --kallsyms or --vmlinux, or see whole stacks with -v");
	}
	/* A candidate file may have been unreadable. That is only a warning. */
	errors_print(LOG_WARNING);
	return symbols_of(&table);
}

int perf_symbols_check(const struct symbols *symbols, const struct perf_header *header,
		       const struct symbol_sources *sources, const struct trace_sites *sites)
{
	const char *path = sources->vmlinux ?: sources->kallsyms;
	const struct symtab *table = symbols_table(symbols);
	size_t misfits = 0;

	if (!path || is_proven(header, sources))
		return 0;
	/* Check two frames, since the first may be a tracing helper that roles.c does not know. */
	for (size_t i = 0; i < sites->nr; i++)
		misfits += role_of(symtab_find(table, sites->frames[i][0] - 1)) == ROLE_CALLER &&
			   role_of(symtab_find(table, sites->frames[i][1] - 1)) == ROLE_CALLER;
	if (2 * misfits <= sites->nr)
		return 0;
	return fail(-EINVAL,
		    MISFIT
		    "by this list, its waits begin outside the locking functions" GIVE_ITS_LIST,
		    path);
}
