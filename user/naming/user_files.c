// SPDX-License-Identifier: BSD-2-Clause
#include "naming/user_files.h"

#include <stdio.h>
#include <unistd.h>

#include "naming/logged_names.h"
#include "runtimes/runtimes.h"
#include "symbols/user/frames.h"
#include "symbols/user/perf_map.h"
#include "base/untrusted.h"

struct known_file {
	struct elf_file *elf; /* NULL until a process has given access to it */
	const struct managed_ops *runtime;
	bool is_recognised; /* whether @runtime has been looked for */
	int failed_pid;
	int last_pid;			  /* the process through which it was last opened */
	struct user_mapping last_mapping; /* in that process */
	uint64_t kept_in;		  /* the sweep for which its id was last kept */

	/* Only for anonymous code: */
	struct perf_map perf_map;
	uint64_t checked_in;
};

/* A frame whose source lines have not been looked up yet. */
struct unplaced_frame {
	const struct frame *frame;
	uint64_t word;
};

struct user_files {
	struct event_log *log;
	struct user_file *seen;
	uint32_t nr_slots;
	struct known_file known[NR_USER_FILES];
	uint64_t generation, sweep;
	bool with_lines;
	vec(struct unplaced_frame) unplaced;
};

struct user_files *user_files_new(const struct hooks *hooks, bool with_lines)
{
	struct user_files *files = xcalloc(1, sizeof(*files));

	files->log = hooks->log;
	files->seen = hooks_table(hooks, "user_files");
	files->nr_slots = hooks->settings.user.nr_files;
	files->generation = files->sweep = 1;
	files->with_lines = with_lines;
	return files;
}

static void close_file(struct known_file *known)
{
	elf_file_free(known->elf);
	perf_map_free(&known->perf_map);
	*known = (struct known_file){ .last_pid = known->last_pid,
				      .last_mapping = known->last_mapping,
				      .kept_in = known->kept_in };
}

void user_files_free(struct user_files *files)
{
	for (size_t i = 0; i < NR_USER_FILES; i++)
		close_file(&files->known[i]);
	vec_free(&files->unplaced);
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

/*
 * Returns @fd, or closes it if the path now leads to another file. Only the inode number is
 * compared, since some file systems report a different device to stat().
 */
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
	fd = if_same_file(open_regular_file(link, &status), &status, file);
	for (size_t i = 0; fd < 0 && i < ARRAY_SIZE(roots); i++)
		fd = if_same_file(open_in_root(roots[i], path, &status), &status, file);
	elf = elf_file_new(fd, path, roots[0]);
	for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
		if (roots[i] >= 0)
			close(roots[i]);
	return elf;
}

void user_files_keep_id(struct user_files *files, uint64_t frame)
{
	files->known[frame_file(frame)].kept_in = files->sweep;
}

bool user_files_is_unlisted(const struct user_files *files, uint64_t frame)
{
	return files->seen[frame_file(frame)].hash == FILE_UNLISTED;
}

/* The release pairs with the compare-and-swap in user_file_id(), in bpf/user_stacks/mappings.h. */
static void free_slot(struct user_file *file)
{
	file->inode = file->size = 0;
	file->layout = LAYOUT_UNKNOWN;
	file->has_runtime = file->is_searched = false;
	__atomic_store_n(&file->hash, 0, __ATOMIC_RELEASE);
}

bool user_files_sweep(struct user_files *files)
{
	bool has_freed = false;

	for (size_t i = 0; i < NR_USER_FILES; i++) {
		struct known_file *known = &files->known[i];
		struct user_file *seen = &files->seen[i];

		if (!seen->hash || __atomic_exchange_n(&seen->is_in_use, false, __ATOMIC_RELAXED))
			continue;
		close_file(known);
		if (seen->hash != FILE_UNLISTED) {
			__atomic_store_n(&seen->hash, FILE_UNLISTED, __ATOMIC_RELAXED);
		} else if (known->kept_in != files->sweep) {
			*known = (struct known_file){};
			free_slot(seen);
			has_freed = true;
		}
	}
	files->sweep++;
	return has_freed;
}

static struct user_place place_of(const struct user_files *files, uint64_t frame)
{
	const struct known_file *known = &files->known[frame_file(frame)];
	bool is_anonymous = !files->seen[frame_file(frame)].inode;

	return (struct user_place){ .elf = known->elf,
				    .functions = is_anonymous ? &known->perf_map.functions : NULL,
				    .offset = frame & USER_ADDRESS_MASK,
				    .is_exact = frame & FRAME_IS_EXACT };
}

/* As user_file_id(), in bpf/user_stacks/mappings.h. */
uint32_t user_files_process(struct user_files *files, const struct user_copy *copy, bool may_add)
{
	for (uint32_t i = 0; i < FILE_PROBES; i++) {
		uint32_t id = file_slot(copy->process.hash, i, files->nr_slots);
		struct user_file *file = &files->seen[id];
		__u64 known = __atomic_load_n(&file->hash, __ATOMIC_ACQUIRE);

		if (!known && !may_add)
			break;
		if (!known &&
		    __atomic_compare_exchange_n(&file->hash, &known, copy->process.hash, false,
						__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
			file->pid = copy->process.pid;
			file->own_pid = copy->process.own_pid;
			file->uid = copy->process.uid;
			file->is_in_use = true;
			return id;
		}
		if (known == copy->process.hash)
			return id;
	}
	return 0;
}

struct elf_file *user_files_open(struct user_files *files, const struct user_mapping *mapping,
				 int pid)
{
	struct known_file *known = &files->known[mapping->file % NR_USER_FILES];

	if (!known->elf && known->failed_pid != pid) {
		known->elf = open_file(&files->seen[mapping->file % NR_USER_FILES], mapping, pid);
		known->failed_pid = known->last_pid = pid;
		known->last_mapping = *mapping;
	}
	return known->elf;
}

const struct managed_ops *user_files_runtime(struct user_files *files,
					     const struct user_mapping *mapping, int pid)
{
	struct known_file *known = &files->known[mapping->file % NR_USER_FILES];

	if (!known->is_recognised && !mapping->is_anonymous &&
	    user_files_open(files, mapping, pid)) {
		const struct program program = elf_file_as_program(known->elf);

		known->runtime = runtimes_managed_by(&program);
		known->is_recognised = true;
	}
	return known->runtime;
}

struct unwind_rule user_files_rule(struct user_files *files, uint64_t frame,
				   const struct user_mapping *mapping, int pid)
{
	struct user_place place;

	user_files_open(files, mapping, pid);
	place = place_of(files, frame);
	return user_rule_at(&place);
}

struct elf_file *user_files_elf(struct user_files *files, uint64_t frame)
{
	const struct user_file *seen = &files->seen[frame_file(frame)];
	struct known_file *known = &files->known[frame_file(frame)];

	if (!known->elf && !known->failed_pid && seen->inode) {
		known->elf = open_file(seen, &known->last_mapping, known->last_pid ?: seen->pid);
		known->failed_pid = -1;
	}
	return known->elf;
}

static void update_perf_map(struct known_file *known, const struct user_file *file)
{
	int root = file->pid > 0 ? open_root(file->pid) : -1;

	if (root < 0 && file->pid == file->own_pid)
		root = open_root(0);
	perf_map_update(&known->perf_map, root, file->own_pid, file->uid);
	if (root >= 0)
		close(root);
}

static const struct frame *name_in_file(struct user_files *files, struct profile *profile,
					uint64_t frame)
{
	const struct user_file *seen = &files->seen[frame_file(frame)];
	struct known_file *known = &files->known[frame_file(frame)];
	struct user_place place = place_of(files, frame);
	char buffer[USER_PATH_LENGTH + 1];

	place.elf = user_files_elf(files, frame);
	if (!seen->inode && known->checked_in != files->generation)
		update_perf_map(known, seen);
	known->checked_in = files->generation;
	place.file.path = seen->inode ? path_of(seen, buffer) : ANONYMOUS_CODE;
	place.file.build_id = known->elf ? elf_file_build_id(known->elf) : NULL;
	return user_frame_at(profile, &place, false);
}

const struct frame *user_files_name(struct user_files *files, struct profile *profile,
				    uint64_t frame)
{
	bool is_replay = event_log_is_replayed(files->log);
	const struct frame *live = is_replay ? NULL : name_in_file(files, profile, frame);
	const struct frame *named = logged_frame(files->log, profile, frame, live);

	if (files->with_lines && !named->source &&
	    (is_replay || files->known[frame_file(frame)].elf))
		vec_push(&files->unplaced,
			 (struct unplaced_frame){ .frame = named, .word = frame });
	return named;
}

void user_files_add_lines(struct user_files *files, struct profile *profile)
{
	vec_for_each(unplaced, &files->unplaced) {
		struct user_place place = place_of(files, unplaced->word);

		place.file = *unplaced->frame->file;
		if (place.elf)
			user_frame_at(profile, &place, true);
		logged_lines(files->log, profile, unplaced->word, unplaced->frame);
	}
	files->unplaced.nr = 0;
}
