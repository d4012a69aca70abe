// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/processes.h"

#include <unistd.h>

#include "base/text.h"
#include "symbols/user/perf_map.h"
#include "base/untrusted.h"

/* A lookup gives up after this many mappings, so that no recording can make it slow. */
#define MAX_MAPPINGS 4096

struct recorded_file {
	struct object_file file;
	uint64_t inode;
	int32_t pid; /* only for generated code */
	bool was_opened;
	struct elf_file *elf;
	struct perf_map perf_map;
};

/* A process's mappings are a list, newest first. A forked child shares its parent's list. */
struct recorded_mapping {
	uint64_t start, size, offset;
	struct recorded_file *file;
	const struct recorded_mapping *earlier;
};

void processes_free(struct processes *processes)
{
	vec_for_each(file, &processes->all_files) {
		elf_file_free((*file)->elf);
		perf_map_free(&(*file)->perf_map);
	}
	vec_free(&processes->all_files);
	map_free(&processes->by_pid);
	map_free(&processes->files);
	arena_free(&processes->arena);
}

static struct recorded_file *find_file(struct processes *processes,
				       const struct recorded_file *wanted)
{
	const char *path = map_intern_string(&processes->files, wanted->file.path);
	const char *build_id = map_intern_string(&processes->files, wanted->file.build_id);
	const uint64_t key[] = { (uintptr_t)path, (uintptr_t)build_id, wanted->inode, wanted->pid };
	struct recorded_file **file =
		(struct recorded_file **)map_at(&processes->files, key, sizeof(key));

	if (!*file) {
		if (!*build_id)
			build_id = map_get(&processes->header->user_build_ids, path, strlen(path));
		*file = arena_alloc(&processes->arena, sizeof(**file));
		(*file)->file = (struct object_file){ .path = path, .build_id = build_id };
		(*file)->inode = wanted->inode;
		(*file)->pid = wanted->pid;
		vec_push(&processes->all_files, *file);
	}
	return *file;
}

bool processes_decode_mapping(struct processes *processes, const struct record *record,
			      struct event *event)
{
	struct recorded_file file = {};
	struct mmap_record map;
	struct build_id id = {};

	if (!record_read_mmap(record, &map) || (record->misc & PERF_RECORD_MISC_MMAP_DATA) ||
	    record_cpu_mode(record) != PERF_RECORD_MISC_USER)
		return false;
	if (map.build_id.at)
		build_id_from_bytes(&id, map.build_id.at, map.build_id.left);
	if (*map.path != '/' || starts_with(map.path, "//anon")) {
		file.file = (struct object_file){ .path = ANONYMOUS_CODE, .build_id = "" };
		file.pid = map.pid;
		map.offset = map.start;
	} else {
		file.file = (struct object_file){ .path = map.path, .build_id = id.text };
		file.inode = map.inode;
	}
	event->kind = EVENT_MMAP;
	event->pid = map.pid;
	event->mapping = arena_alloc(&processes->arena, sizeof(*event->mapping));
	*event->mapping = (struct recorded_mapping){ .start = map.start,
						     .size = map.size,
						     .offset = map.offset,
						     .file = find_file(processes, &file) };
	return true;
}

void processes_follow(struct processes *processes, const struct event *event)
{
	void **process = map_at_number(&processes->by_pid, (uint32_t)event->pid);

	if (event->kind == EVENT_MMAP) {
		event->mapping->earlier = *process;
		*process = event->mapping;
	} else if (event->kind == EVENT_COMM && event->value) {
		*process = NULL;
	} else if (event->kind == EVENT_FORK && event->time && event->pid == event->tid) {
		*process = map_get_number(&processes->by_pid, event->id);
	}
}

/* Without a build ID, only the inode tells that the path still leads to the same file. */
static struct elf_file *open_by_inode(const struct recorded_file *file, int root)
{
	struct stat status;
	int fd = open_in_root(root, file->file.path, &status);

	if (fd < 0 || status.st_ino == file->inode)
		return elf_file_new(fd, file->file.path, -1);
	close(fd);
	return NULL;
}

static void open_file(struct recorded_file *file)
{
	int root = open_root(0);

	file->was_opened = true;
	if (file->pid)
		perf_map_update(&file->perf_map, root, file->pid, geteuid());
	else if (file->file.build_id)
		file->elf = elf_file_find(&file->file);
	else
		file->elf = open_by_inode(file, root);
	if (file->elf)
		file->file.build_id = elf_file_build_id(file->elf);
	if (root >= 0)
		close(root);
}

bool processes_find(struct processes *processes, int32_t pid, const struct user_regs *regs,
		    struct user_place *place)
{
	const struct recorded_mapping *mapping = map_get_number(&processes->by_pid, (uint32_t)pid);

	for (int i = 0; mapping && i < MAX_MAPPINGS; mapping = mapping->earlier, i++) {
		struct recorded_file *file = mapping->file;

		if (user_code_address(regs) - mapping->start >= mapping->size)
			continue;
		if (!file->was_opened)
			open_file(file);
		*place = (struct user_place){
			.file = file->file,
			.elf = file->elf,
			.functions = file->pid ? &file->perf_map.functions : NULL,
			.offset = regs->pc - mapping->start + mapping->offset,
			.is_exact = regs->is_exact,
		};
		return true;
	}
	return false;
}
