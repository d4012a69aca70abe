// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/source_lines.h"

#include <dwarf.h>

#include "base/text.h"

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

/* Walks outwards through the inlined calls, each of which has its call site in the outer one. */
const struct source *find_source(struct profile *profile, Dwarf_Die *unit, uint64_t address,
				 const char *function)
{
	Dwarf_Die *innermost = NULL, *scopes = NULL;
	Dwarf_Line *entry = dwarf_getsrc_die(unit, address);
	Dwarf_Files *files = NULL;
	struct source *source;
	const char *path;
	int nr = 0, line;

	path = entry ? dwarf_linesrc(entry, NULL, NULL) : NULL;
	if (!path || dwarf_lineno(entry, &line))
		return NULL;
	/*
	 * dwarf_getscopes() follows an inlined function to its definition, whereas
	 * dwarf_getscopes_die() gives the scopes around the call site.
	 */
	if (dwarf_getscopes(unit, address, &innermost) > 0)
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
		source->lines[source->nr++] =
			(struct source_line){ profile_string(profile, function ?: "?"),
					      profile_string(profile, within_tree(unit, path)),
					      line };
	free(innermost);
	free(scopes);
	return source->nr ? source : NULL;
}
