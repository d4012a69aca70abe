// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/source_lines.h"

#include <dwarf.h>

#include "base/text.h"

#define MAX_SCOPES 256

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

/* Strips the build directory, leaving a path relative to the source tree. */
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

static bool can_enclose_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
	       tag == DW_TAG_enumeration_type;
}

/*
 * Fills @scopes with the scopes in @parent that contain @address, innermost first, and returns how
 * many. dwarf_getscopes() does not look into namespaces, where rustc and clang define functions.
 */
static int find_scopes(Dwarf_Die *parent, uint64_t address, Dwarf_Die *scopes, int room)
{
	Dwarf_Die die;
	int nr = 0;

	for (int end = !room || dwarf_child(parent, &die); !end && !nr;
	     end = dwarf_siblingof(&die, &die)) {
		if (dwarf_haspc(&die, address) > 0) {
			nr = find_scopes(&die, address, scopes, room - 1);
			scopes[nr] = die;
			return nr + 1;
		}
		if (can_enclose_functions(dwarf_tag(&die)))
			nr = find_scopes(&die, address, scopes, room - 1);
	}
	return nr;
}

static struct source_line make_line(struct profile *profile, const char *function, const char *path,
				    int line)
{
	return (struct source_line){ .function = profile_string(profile, function ?: "?"),
				     .file = profile_string(profile, path),
				     .line = line };
}

/* Walks outwards through the inlined calls. Each one gives the file and line within its caller. */
const struct source *find_source(struct profile *profile, Dwarf_Die *unit, uint64_t address,
				 const char *function)
{
	Dwarf_Die scopes[MAX_SCOPES];
	Dwarf_Line *entry = dwarf_getsrc_die(unit, address);
	Dwarf_Files *files = NULL;
	struct source *source;
	const char *path;
	int nr, line;

	path = entry ? dwarf_linesrc(entry, NULL, NULL) : NULL;
	if (!path || dwarf_lineno(entry, &line))
		return NULL;
	nr = find_scopes(unit, address, scopes, MAX_SCOPES);
	dwarf_getsrcfiles(unit, &files, NULL);

	source = arena_alloc(&profile->arena,
			     sizeof(*source) + (nr > 0 ? nr : 1) * sizeof(*source->lines));
	for (int i = 0; i < nr && path; i++) {
		int tag = dwarf_tag(&scopes[i]);

		if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
			continue;
		source->lines[source->nr++] = make_line(profile, dwarf_diename(&scopes[i]),
							within_tree(unit, path), line);
		if (tag == DW_TAG_subprogram)
			break;
		path = dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
		line = (int)number_of(&scopes[i], DW_AT_call_line);
	}
	/* Assembly has lines, but no scopes. */
	if (!source->nr && path)
		source->lines[source->nr++] =
			make_line(profile, function, within_tree(unit, path), line);
	return source->nr ? source : NULL;
}
