// SPDX-License-Identifier: BSD-2-Clause
#include "capture/user_stacks/user_files.h"

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "symbols/user/demangle.h"
#include "symbols/user/elf_file.h"
#include "symbols/user/untrusted.h"

#define MAX_PERF_MAP (64 << 20)
#define ANONYMOUS    "[anonymous]"

struct known_file {
	struct elf_file *elf; /* NULL until a process has given access to it */
	int failed_pid;

	/* Only for anonymous code: */
	struct functions functions;
	char *perf_map;
	off_t perf_map_size;
	uint64_t checked_in;
};

struct user_files {
	const struct user_file *seen;
	struct known_file known[NR_USER_FILES];
	uint64_t generation;
	bool with_lines;
};

struct user_files *user_files_new(const struct hooks *hooks, bool with_lines)
{
	struct user_files *files = xcalloc(1, sizeof(*files));

	files->seen = hooks->user_files;
	files->generation = 1;
	files->with_lines = with_lines;
	return files;
}

void user_files_free(struct user_files *files)
{
	for (size_t i = 0; i < NR_USER_FILES; i++) {
		elf_file_free(files->known[i].elf);
		vec_free(&files->known[i].functions);
		free(files->known[i].perf_map);
	}
	free(files);
}

void user_files_expire(struct user_files *files)
{
	files->generation++;
}

static const char *path_of(const struct user_file *file, char buffer[USER_PATH_LENGTH + 1])
{
	char *start = buffer + USER_PATH_LENGTH;

	*start = '\0';
	for (size_t at = 0, length; at < file->size && at < USER_PATH_LENGTH; at += length + 1) {
		length = strnlen(file->names + at, USER_PATH_LENGTH - at - 1);
		start -= length + 1;
		*start = '/';
		memcpy(start + 1, file->names + at, length);
	}
	return start;
}

/* The name may have been given to another file since. The device is not comparable on all file systems. */
static int if_same_file(int fd, const struct stat *status, const struct user_file *file)
{
	if (fd < 0 || status->st_ino == file->inode)
		return fd;
	close(fd);
	return -1;
}

/* Only the mapping leads to a file that was deleted, and only the path outlives the process. */
static struct elf_file *open_file(const struct user_file *file, const struct user_mapping *mapping,
				  int pid)
{
	int roots[] = { pid > 0 ? open_root(pid) : -1, open_root(0) }, fd;
	char buffer[USER_PATH_LENGTH + 1], link[80];
	const char *path = path_of(file, buffer);
	struct elf_file *elf;
	struct stat status;

	snprintf(link, sizeof(link), "/proc/%d/map_files/%llx-%llx", pid, mapping->start,
		 mapping->end);
	fd = if_same_file(open_proc_link(link, &status), &status, file);
	for (size_t i = 0; fd < 0 && i < ARRAY_SIZE(roots); i++)
		fd = if_same_file(open_in_root(roots[i], path, &status), &status, file);
	elf = elf_file_new(fd, path, roots[0]);
	for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
		if (roots[i] >= 0)
			close(roots[i]);
	return elf;
}

static uint32_t file_of(uint64_t frame)
{
	return (frame >> FRAME_FILE_SHIFT) % NR_USER_FILES;
}

/* How far the frame's instruction lies before its address. */
static unsigned int distance_of(uint64_t frame)
{
	return !(frame & FRAME_IS_EXACT);
}

struct unwind_rule user_files_rule(struct user_files *files, uint64_t frame,
				   const struct user_mapping *mapping, int pid)
{
	struct known_file *known = &files->known[file_of(frame)];

	if (!known->elf && known->failed_pid != pid) {
		known->elf = open_file(&files->seen[file_of(frame)], mapping, pid);
		known->failed_pid = pid;
	}
	if (!known->elf)
		return (struct unwind_rule){ UNWIND_NO_FILE };
	return elf_file_rule(known->elf, elf_file_address(known->elf, frame & USER_ADDRESS_MASK) -
						 distance_of(frame));
}

/* Anyone can write to /tmp, so the map must belong to the process's user or to root. */
static int open_perf_map(const struct user_file *file, struct stat *status)
{
	int root = file->pid > 0 ? open_root(file->pid) : -1, fd;
	char path[32];

	if (root < 0 && file->pid == file->own_pid)
		root = open_root(0);
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", file->own_pid);
	fd = open_in_root(root, path, status);
	if (root >= 0)
		close(root);
	if (fd < 0 || !status->st_uid || status->st_uid == file->uid)
		return fd;
	close(fd);
	return -1;
}

static void update_perf_map(struct known_file *known, const struct user_file *file)
{
	struct stat status;
	int fd = open_perf_map(file, &status);
	char *text = fd >= 0 && status.st_size != known->perf_map_size ?
			     read_fd(fd, MAX_PERF_MAP, NULL) :
			     NULL;

	if (fd >= 0)
		close(fd);
	if (!text)
		return;
	free(known->perf_map);
	known->perf_map = text;
	known->perf_map_size = status.st_size;
	known->functions.nr = 0;
	functions_add_perf_map(&known->functions, text);
	functions_sort(&known->functions);
}

static bool find_function(struct user_files *files, uint32_t id, uint64_t address,
			  struct function *function)
{
	struct known_file *known = &files->known[id];
	const struct function *found;

	if (known->elf)
		return elf_file_function(known->elf, address, function);
	if (!files->seen[id].inode && known->checked_in != files->generation)
		update_perf_map(known, &files->seen[id]);
	known->checked_in = files->generation;
	found = functions_find(&known->functions, address);
	if (found)
		*function = *found;
	return found;
}

const struct frame *user_files_name(struct user_files *files, struct profile *profile,
				    uint64_t word)
{
	const struct user_file *seen = &files->seen[file_of(word)];
	struct elf_file *elf = files->known[file_of(word)].elf;
	char buffer[USER_PATH_LENGTH + 1], *name = NULL;
	const struct object_file file = { seen->inode ? path_of(seen, buffer) : ANONYMOUS,
					  elf ? elf_file_build_id(elf) : NULL };
	struct frame frame = { word & USER_ADDRESS_MASK, .module = basename(file.path),
			       .file = &file };
	const struct frame *named;
	struct function function;

	if (elf)
		frame.address = elf_file_address(elf, frame.address);
	if (find_function(files, file_of(word), frame.address - distance_of(word), &function)) {
		frame.function = name = demangle(function.name);
		frame.offset = frame.address - function.address;
	}
	named = profile_frame(profile, &frame);
	if (elf && files->with_lines)
		profile_set_source(named, elf_file_source(elf, profile,
							  frame.address - distance_of(word), name));
	free(name);
	return named;
}
