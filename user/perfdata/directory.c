// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/directory.h"

#include <dirent.h>
#include <libgen.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "bpf/abi/maps.h"
#include "perfdata/unpacker.h"

#define PREFIX		  "data."
#define MAX_WINDOWS	  (2ULL << 30) /* bytes; all files are decompressed at once */
#define RECORDS_PER_BATCH 256

#define COPY_ALL "Copy the whole folder that perf record --threads wrote, and name that"

/* Returns the highest file number plus one, so that a missing lower number is noticed. */
static uint64_t count_files(const char *folder)
{
	DIR *entries = opendir(folder);
	uint64_t nr = 0, number;

	for (const struct dirent *entry; entries && (entry = readdir(entries));)
		if (starts_with(entry->d_name, PREFIX) &&
		    parse_number(entry->d_name + strlen(PREFIX), 10, MAX_CPUS - 1, &number))
			nr = MAX(nr, number + 1);
	if (entries)
		closedir(entries);
	return nr;
}

static int open_file(struct perf_directory *directory, struct perf_header *header, const char *path,
		     bool force)
{
	struct data_file *file;
	struct stat status;
	int err;

	/* Opening a FIFO would block. */
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return fail(-ENOENT, "%s is missing, or no regular file. " COPY_ALL, path);
	file = arena_alloc(&directory->arena, sizeof(*file));
	vec_push(&directory->files, file);
	file->records = (struct perf_records){ .header = header, .input = &file->input };
	err = input_open(&file->input, path);
	directory->size += file->input.size;
	if (err || force)
		return err;
	return input_check_owner(&file->input);
}

int perf_directory_open(struct perf_directory *directory, struct perf_header *header,
			const struct input *input, bool force)
{
	char path[PATH_MAX];
	const char *folder = input->path && realpath(input->path, path) ? dirname(path) : NULL;
	uint64_t nr = folder ? count_files(folder) : 0;
	int err = 0;

	if (!nr)
		return fail(
			-ENOENT,
			"%s is only the header of a recording, whose events are in files named data.0 and so on. " COPY_ALL,
			input->name);
	for (size_t i = 0; i < nr && !err; i++)
		err = open_file(directory, header,
				arena_printf(&directory->arena, "%s/" PREFIX "%zu", folder, i),
				force);
	return err;
}

void perf_directory_free(struct perf_directory *directory)
{
	vec_for_each(file, &directory->files) {
		perf_records_free(&(*file)->records);
		input_close(&(*file)->input);
	}
	vec_free(&directory->files);
	vec_free(&directory->unread);
	arena_free(&directory->arena);
}

struct perf_records *perf_directory_largest(const struct perf_directory *directory)
{
	struct data_file *largest = directory->files.items[0];

	vec_for_each(file, &directory->files)
		if ((*file)->input.size > largest->input.size)
			largest = *file;
	return &largest->records;
}

/* Returns 1 if there was a record. */
static int visit_next(struct data_file *file, record_visitor *visit, void *context)
{
	struct record record;
	struct sample sample;
	int err, found = perf_records_next(&file->records, &record);

	if (found <= 0)
		return found;
	err = perf_sample_of(&file->records, &record, &sample);
	if (err)
		return err;
	file->latest = MAX(file->latest, sample.time);
	if (sample.time)
		file->disorder = MAX(file->disorder, file->latest - sample.time);
	err = visit(context, &file->records, &record, &sample);
	return err ? err : 1;
}

int perf_directory_scan(struct perf_directory *directory, record_visitor *visit, void *context)
{
	uint64_t windows = 0;

	vec_for_each(each, &directory->files) {
		struct data_file *file = *each;
		int err, found;

		while ((found = visit_next(file, visit, context)) > 0)
			;
		if (found < 0)
			return found;
		if (file->records.unpacker)
			windows += unpacker_peak_memory(file->records.unpacker);
		if (windows > MAX_WINDOWS)
			return fail(
				-EFBIG,
				"%s and the files beside it take over %llu MiB to unpack. Record with a lower level of -z",
				file->input.name, MAX_WINDOWS >> 20);
		err = perf_records_rewind(&file->records);
		if (err)
			return err;
		file->latest = 0;
	}
	return 0;
}

int perf_directory_merge(struct perf_directory *directory, record_visitor *visit, void *context)
{
	struct heap *unread = &directory->unread;

	vec_for_each(file, &directory->files)
		heap_push(unread, 0, *file);
	while (unread->nr) {
		struct data_file *file = unread->items[0].value;
		uint64_t before = file->input.position;
		int found = 1;

		/* Reading in batches keeps the sorted runs in the event queue long. */
		for (int i = 0; i < RECORDS_PER_BATCH && found > 0; i++)
			found = visit_next(file, visit, context);
		if (found < 0)
			return found;
		directory->position += file->input.position - before;
		if (found)
			heap_replace(unread, file->latest - MIN(file->latest, file->disorder),
				     file);
		else
			heap_pop(unread);
	}
	return 0;
}

uint64_t perf_directory_horizon(const struct perf_directory *directory)
{
	return directory->unread.nr ? heap_least(&directory->unread) : 0;
}
