// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/processes.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"
#include "symbols/user/perf_map.h"
#include "symbols/user/untrusted.h"

#define IDENTITY_SIZE 24
#define MAX_BUILD_ID  20

/* A lookup gives up beyond so many, so that no recording can make it slow. */
#define MAX_MAPPINGS 4096

struct recorded_file {
	struct object_file file;
	uint64_t inode;
	int32_t pid; /* only for generated code */
	bool was_opened;
	struct elf_file *elf;
	struct perf_map perf_map;
};

/* A process is its latest mapping. A child shares its parent's list. */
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
		*file = arena_alloc(&processes->arena, sizeof(**file));
		**file = (struct recorded_file){
			.file = { path, *build_id ? build_id :
						    map_get(&processes->header->user_build_ids,
							    path, strlen(path)) },
			.inode = wanted->inode,
			.pid = wanted->pid
		};
		vec_push(&processes->all_files, *file);
	}
	return *file;
}

bool processes_decode_mapping(struct processes *processes, const struct record *record,
			      struct event *event)
{
	struct bytes body = record->body, identity = {};
	struct recorded_mapping mapping = {};
	struct recorded_file file = {};
	struct build_id id = {};

	event->kind = EVENT_MMAP;
	event->pid = (int32_t)bytes_u64(&body);
	mapping.start = bytes_u64(&body);
	mapping.size = bytes_u64(&body);
	mapping.offset = bytes_u64(&body);
	if (record->type == PERF_RECORD_MMAP2) {
		identity = bytes_take(&body, IDENTITY_SIZE);
		bytes_u64(&body); /* protection and flags */
	}
	file.file = (struct object_file){ bytes_string(&body), id.text };
	if (body.is_short || (record->misc & PERF_RECORD_MISC_MMAP_DATA) ||
	    (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
		return false;
	if (identity.left && (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
		build_id_from_bytes(&id, identity.at + sizeof(uint32_t),
				    MIN(identity.at[0], MAX_BUILD_ID));
	else
		file.inode = bytes_number_at(identity, sizeof(uint64_t), sizeof(uint64_t));
	if (*file.file.path != '/' || starts_with(file.file.path, "//anon")) {
		file = (struct recorded_file){ .file = { ANONYMOUS_CODE, "" }, .pid = event->pid };
		mapping.offset = mapping.start;
	}
	mapping.file = find_file(processes, &file);
	event->mapping =
		memcpy(arena_alloc(&processes->arena, sizeof(mapping)), &mapping, sizeof(mapping));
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
	else
		file->elf = file->file.build_id ? elf_file_find(&file->file) :
						  open_by_inode(file, root);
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
		*place = (struct user_place){ .file = file->file,
					      .elf = file->elf,
					      .functions =
						      file->pid ? &file->perf_map.functions : NULL,
					      .offset = regs->pc - mapping->start + mapping->offset,
					      .is_exact = regs->is_exact };
		return true;
	}
	return false;
}
