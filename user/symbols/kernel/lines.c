// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/kernel/lines.h"

#include <dwarf.h>

#include "base/log.h"
#include "base/text.h"
#include "symbols/kernel/debug_files.h"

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
	struct source_file **file = (struct source_file **)map_at(&finder->by_module, module ?: "",
								  strlen(module ?: ""));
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

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

/* Strips the kernel's build directory, leaving a path relative to the source tree. */
static const char *within_tree(Dwarf_Die *unit, const char *path)
{
	Dwarf_Attribute attribute;
	const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

	if (folder && starts_with(path, folder) && path[strlen(folder)] == '/')
		path += strlen(folder) + 1;
	while (starts_with(path, "./"))
		path += strlen("./");
	return path;
}

/* Walks outwards through the inlined calls, each of which has its call site in the outer one. */
static const struct source *find_source(struct profile *profile, Dwfl_Module *module,
					uint64_t address, const char *function)
{
	Dwarf_Die *innermost = NULL, *scopes = NULL, *unit;
	Dwfl_Line *entry = dwfl_module_getsrc(module, address);
	Dwarf_Files *files = NULL;
	struct source *source;
	const char *path;
	Dwarf_Addr bias;
	int nr = 0, line;

	path = entry ? dwfl_lineinfo(entry, NULL, &line, NULL, NULL, NULL) : NULL;
	unit = dwfl_module_addrdie(module, address, &bias);
	if (!path || !unit)
		return NULL;
	/*
	 * dwarf_getscopes() follows an inlined function to its definition, whereas
	 * dwarf_getscopes_die() gives the scopes around the call site.
	 */
	if (dwarf_getscopes(unit, address - bias, &innermost) > 0)
		nr = dwarf_getscopes_die(innermost, &scopes);
	dwarf_getsrcfiles(unit, &files, NULL);

	source = arena_alloc(&profile->arena,
			     sizeof(*source) + (nr > 0 ? nr : 1) * sizeof(*source->lines));
	for (int i = 0; i < nr && path; i++) {
		int tag = dwarf_tag(&scopes[i]);

		if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
			continue;
		source->lines[source->nr++] = (struct source_line){
			profile_string(profile, dwarf_diename(&scopes[i]) ?: "?"),
			profile_string(profile, within_tree(unit, path)), line
		};
		if (tag == DW_TAG_subprogram)
			break;
		path = dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
		line = (int)number_of(&scopes[i], DW_AT_call_line);
	}
	/* Assembly has lines, but no scopes. */
	if (!source->nr && path)
		source->lines[source->nr++] = (struct source_line){
			function, profile_string(profile, within_tree(unit, path)), line
		};
	free(innermost);
	free(scopes);
	return source->nr ? source : NULL;
}

void line_finder_add_source(struct line_finder *finder, struct profile *profile,
			    const struct frame *frame)
{
	struct source_file *file;
	uint64_t address;

	if (frame->source || !frame->function ||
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
	/* The call is the instruction before the return address. */
	if (address)
		profile_set_source(frame, find_source(finder->profile, file->debug.module,
						      address + frame->offset - !!frame->offset,
						      frame->function));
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
