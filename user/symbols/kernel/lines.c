// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/kernel/lines.h"

#include "base/log.h"
#include "symbols/kernel/debug_files.h"
#include "symbols/source_lines.h"

struct source_file {
	struct debug_file debug;
	uint64_t slide; /* for the kernel: from an address in the file to one in memory */
	bool has_slide;
	struct build_id build_id; /* of a module in the running kernel */
};

struct line_finder {
	struct profile *profile; /* the current one */
	const char *vmlinux;
	bool is_live;
	struct map by_module;
	vec(struct source_file *) files;
};

/* The function's address in the file, or 0 unless there is exactly one of that name. */
static uint64_t address_in(Dwfl_Module *module, const char *function)
{
	uint64_t found = 0;

	for (int i = 0, nr = dwfl_module_getsymtab(module); i < nr; i++) {
		GElf_Addr address;
		GElf_Sym symbol;
		const char *name =
			dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);

		if (!name || GELF_ST_TYPE(symbol.st_info) != STT_FUNC ||
		    strcmp(name, function) != 0)
			continue;
		if (found && found != address)
			return 0;
		found = address;
	}
	return found;
}

static void open_file(struct line_finder *finder, struct source_file *file, const char *module)
{
	const struct run *run = finder->profile->runs.items;
	struct build_id wanted;

	if (finder->profile->runs.nr > 1) {
		if (!module)
			log_warning(
				"--lines: a merged profile has only the lines that its parts were saved with");
	} else if (!module || finder->is_live) {
		wanted = module ? file->build_id : build_id_from_text(run->build_id);
		debug_file_open(&file->debug, module, run->kernel, &wanted,
				module ? NULL : finder->vmlinux);
	}
}

/* In a long run, a module can be replaced by another build of it. */
static struct source_file *file_of(struct line_finder *finder, const char *module)
{
	const char *key = module ?: "";
	struct source_file **file =
		(struct source_file **)map_at(&finder->by_module, key, strlen(key));
	struct build_id id = {};

	if (module && finder->is_live)
		id = running_build_id(module);
	if (*file && (!*id.text || !strcmp(id.text, (*file)->build_id.text)))
		return *file;
	*file = xcalloc(1, sizeof(**file));
	(*file)->build_id = id;
	vec_push(&finder->files, *file);
	open_file(finder, *file, module);
	return *file;
}

void line_finder_add_source(struct line_finder *finder, struct profile *profile,
			    const struct frame *frame)
{
	struct source_file *file;
	uint64_t address;
	Dwarf_Addr bias;
	Dwarf_Die *unit;

	if (frame->source || !frame->function || frame_is_user(frame) ||
	    (frame->module && !strcmp(frame->module, BPF_MODULE)))
		return;
	finder->profile = profile;
	file = file_of(finder, frame->module);
	if (!file->debug.module)
		return;
	/* A module's sections are loaded separately, so it has no single slide: use its symbols. */
	if (file->has_slide) {
		address = frame->address - frame->offset - file->slide;
	} else {
		address = address_in(file->debug.module, frame->function);
		file->slide = frame->address - frame->offset - address;
		file->has_slide = address && !frame->module;
	}
	if (!address)
		return;
	/* The call is the instruction before the return address. */
	address += frame->offset - !!frame->offset;
	unit = address ? dwfl_module_addrdie(file->debug.module, address, &bias) : NULL;
	if (unit)
		profile_set_source(frame,
				   find_source(profile, unit, address - bias, frame->function));
}

struct line_finder *line_finder_new(const char *vmlinux, bool is_live)
{
	struct line_finder *finder = xcalloc(1, sizeof(*finder));

	finder->vmlinux = vmlinux;
	finder->is_live = is_live;
	return finder;
}

void line_finder_free(struct line_finder *finder)
{
	if (!finder)
		return;
	vec_for_each(file, &finder->files) {
		debug_file_close(&(*file)->debug);
		free(*file);
	}
	vec_free(&finder->files);
	map_free(&finder->by_module);
	free(finder);
}
