// SPDX-License-Identifier: BSD-2-Clause
#include "base/input.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"

#define CHUNK (256 << 10)

static const char *open_remedy(int error)
{
	if (error == EACCES)
		return "It holds kernel addresses, so it is private: have its owner chown it to you";
	if (error == EMFILE)
		return "Raise the limit with ulimit -n";
	return "Give a saved profile or a perf.data file";
}

static int open_file(struct input *input, const char *path, struct stat *status)
{
	bool is_stdin = !strcmp(path, "-");

	input->name = is_stdin ? "stdin" : path;
	input->path = is_stdin ? NULL : path;
	input->fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (input->fd >= 0 && !fstat(input->fd, status))
		return 0;
	return fail(-errno, "cannot open %s: %m. %s", input->name, open_remedy(errno));
}

/* Also true if permission is denied, so that open_file() reports that error. */
static bool may_be_regular_file(const char *path, struct stat *status)
{
	if (stat(path, status))
		return errno == EACCES;
	return S_ISREG(status->st_mode);
}

/* With --threads or --kcore, perf record writes a directory. The header is in its file "data". */
static int open_in_folder(struct input *input, struct stat *status)
{
	size_t size = strlen(input->name) + sizeof("/data");

	input->own_path = xcalloc(size, 1);
	snprintf(input->own_path, size, "%s/data", input->name);
	if (!input->path || !may_be_regular_file(input->own_path, status))
		return fail(
			-EISDIR,
			"%s is a folder with no recording in it. Give a saved profile, or what perf record wrote",
			input->name);
	close(input->fd);
	return open_file(input, input->own_path, status);
}

int input_open(struct input *input, const char *path)
{
	struct stat status = {};
	int err;

	*input = (struct input){};
	err = open_file(input, path, &status);
	if (!err && S_ISDIR(status.st_mode))
		err = open_in_folder(input, &status);
	if (err)
		return err;
	if (isatty(input->fd))
		return fail(-EINVAL, "%s is a terminal. Pipe a recording in, or name a file",
			    input->name);
	input->can_seek = S_ISREG(status.st_mode) && !lseek(input->fd, 0, SEEK_CUR);
	input->size = input->can_seek ? status.st_size : 0;
	input->owner = input->can_seek && input->path ? status.st_uid : geteuid();
	return 0;
}

void input_close(struct input *input)
{
	if (input->fd >= 0)
		close(input->fd);
	free(input->buffer);
	free(input->own_path);
}

int input_check_owner(const struct input *input)
{
	if (!input->owner || input->owner == geteuid())
		return 0;
	return fail(-EPERM, "%s belongs to neither you nor root. If you trust it, give -f",
		    input->name);
}

/* The buffer grows only as data arrives, so a bogus size field cannot force a huge allocation. */
static bool read_more(struct input *input)
{
	ssize_t got;

	if (input->buffer && input->start) {
		memmove(input->buffer, input->buffer + input->start, input->end - input->start);
		input->end -= input->start;
		input->start = 0;
	}
	if (input->end == input->room) {
		input->room = MAX(CHUNK, 2 * input->room);
		input->buffer = must(realloc(input->buffer, input->room));
	}
	do
		got = read(input->fd, input->buffer + input->end, input->room - input->end);
	while (got < 0 && errno == EINTR);
	if (got < 0 && !input->error)
		input->error = fail(-errno, "cannot read %s: %m. Copy it again", input->name);
	input->end += MAX(got, 0);
	return got > 0;
}

const void *input_peek(struct input *input, size_t size)
{
	while (input->end - input->start < size || !input->buffer)
		if (!read_more(input))
			return NULL;
	return input->buffer + input->start;
}

const void *input_take(struct input *input, size_t size)
{
	const void *bytes = input_peek(input, size);

	if (bytes) {
		input->start += size;
		input->position += size;
	}
	return bytes;
}

bool input_seek(struct input *input, uint64_t position)
{
	if (!input->can_seek || position > input->size ||
	    lseek(input->fd, (off_t)position, SEEK_SET) < 0)
		return false;
	input->start = input->end = 0;
	input->position = position;
	return true;
}

bool input_skip(struct input *input, uint64_t size)
{
	if (input->can_seek && size > input->end - input->start)
		return size <= input->size && input_seek(input, input->position + size);
	for (; size > CHUNK; size -= CHUNK)
		if (!input_take(input, CHUNK))
			return false;
	return input_take(input, size);
}

int input_make_seekable(struct input *input)
{
	uint64_t size = 0;
	FILE *copy;

	if (input->can_seek)
		return 0;
	copy = tmpfile();
	for (; copy && input_peek(input, 1); input->start = input->end)
		size += fwrite(input->buffer + input->start, 1, input->end - input->start, copy);
	if (!copy || fflush(copy) || ferror(copy) || dup2(fileno(copy), input->fd) < 0)
		input->error =
			fail(-errno, "cannot keep a copy of %s in /tmp: %m. Name the file itself",
			     input->name);
	if (copy)
		fclose(copy);
	input->can_seek = true;
	input->size = size;
	if (input->error)
		return input->error;
	return input_seek(input, 0) ? 0 : -EIO;
}

unsigned char *input_all(struct input *input, size_t limit, size_t *size)
{
	if (input->size > limit || input_peek(input, limit + 1)) {
		error_raise(-EFBIG, "%s is over the limit of %zu MiB. Merge fewer files into one",
			    input->name, limit >> 20);
		return NULL;
	}
	*size = input->end - input->start;
	return input->error ? NULL : input->buffer + input->start;
}
