// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/memory_view.h"

#include <bpf/btf.h>
#include <glob.h>
#include <string.h>

#define MAX_PATH_LENGTH 192

void view_free(struct memory_view *view)
{
	vec_for_each(btf, &view->modules)
		btf__free(*btf);
	vec_free(&view->modules);
	map_free(&view->types);
	map_free(&view->offsets);
	map_free(&view->paths);
	arena_free(&view->arena);
}

static void read_modules(struct memory_view *view)
{
	glob_t files = {};

	view->modules_read = true;
	glob("/sys/kernel/btf/*", 0, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		struct btf *btf;

		if (!strcmp(files.gl_pathv[i], "/sys/kernel/btf/vmlinux"))
			continue;
		btf = btf__parse_raw_split(files.gl_pathv[i], (struct btf *)view->btf);
		if (btf)
			vec_push(&view->modules, btf);
	}
	globfree(&files);
}

/* libbpf's own lookup would search all of vmlinux's BTF again for each module. */
static struct type module_type(const struct memory_view *view, const char *structure)
{
	vec_for_each(btf, &view->modules) {
		for (__u32 id = btf__type_cnt(view->btf); id < btf__type_cnt(*btf); id++) {
			const struct btf_type *type = btf__type_by_id(*btf, id);

			if (btf_is_struct(type) &&
			    !strcmp(btf__name_by_offset(*btf, type->name_off), structure))
				return (struct type){ .btf = *btf, .id = id };
		}
	}
	return (struct type){ .btf = view->btf };
}

struct type view_type(struct memory_view *view, const char *structure)
{
	struct type **known = (struct type **)map_at(&view->types, structure, strlen(structure));

	if (*known)
		return **known;
	*known = arena_alloc(&view->arena, sizeof(**known));
	**known = type_named(view->btf, structure);
	if (!(*known)->id && !view->modules_read)
		read_modules(view);
	if (!(*known)->id)
		**known = module_type(view, structure);
	return **known;
}

struct member {
	long offset;
	struct type type;
};

static const struct member *find_member(struct memory_view *view, const char *member)
{
	struct member **known = (struct member **)map_at(&view->offsets, member, strlen(member));
	size_t length = strcspn(member, ".");

	if (!*known) {
		struct type outer = view_type(view, arena_strndup(&view->arena, member, length));

		*known = arena_alloc(&view->arena, sizeof(**known));
		(*known)->type.btf = view->btf;
		(*known)->offset = type_member(outer, member + length + 1, &(*known)->type);
	}
	return *known;
}

long view_offset(struct memory_view *view, const char *member)
{
	return find_member(view, member)->offset;
}

struct type view_member_type(struct memory_view *view, const char *member)
{
	return find_member(view, member)->type;
}

const char *view_lock_path(struct memory_view *view, struct type type, uint64_t offset,
			   uint8_t lock_type)
{
	const uint64_t key[] = { (uintptr_t)type.btf, type.id, offset, lock_type };
	char path[MAX_PATH_LENGTH], ***known;

	if (!type.id || offset >= (uint64_t)type_size(type))
		return NULL;
	known = (char ***)map_at(&view->paths, key, sizeof(key));
	if (!*known) {
		*known = arena_alloc(&view->arena, sizeof(**known));
		if (type_lock_path(type, offset, lock_type, path, sizeof(path)))
			**known = arena_strdup(&view->arena, path);
	}
	return **known;
}

uint64_t view_read(struct memory_view *view, uint64_t address, const char *member)
{
	long offset = view_offset(view, member);

	return address && offset >= 0 ? view->peek(view->context, address + offset) : 0;
}

char *view_string(struct memory_view *view, uint64_t address, char *buffer, size_t size)
{
	uint64_t word = 0;
	size_t at = 0;

	/* Aligned reads, so that none crosses a page boundary unless the string does. */
	for (; at + 1 < size; at++, address++) {
		if (!at || !(address % sizeof(word)))
			word = view->peek(view->context, address - address % sizeof(word));
		buffer[at] = (char)(word >> 8 * (address % sizeof(word)));
		if (!buffer[at])
			break;
	}
	buffer[at] = '\0';
	return buffer;
}

uint64_t view_next(struct memory_view *view, uint64_t element, const char *member)
{
	uint64_t link = view_read(view, element, member);

	return link ? link - view_offset(view, member) : 0;
}
