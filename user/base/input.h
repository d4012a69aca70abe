/* SPDX-License-Identifier: BSD-2-Clause */
/* Buffered sequential reading of a file or a pipe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct input {
	const char *name; /* for messages */
	const char *path; /* NULL for stdin */
	int fd;
	bool can_seek;
	uint64_t size;	   /* 0 if it cannot seek */
	uint64_t position; /* of the next byte */
	uint32_t owner;
	int error; /* from the first failed read; already raised */

	char *own_path;
	unsigned char *buffer;
	size_t start, end, room;
};

/* "-" is stdin; for a directory, opens its file "data". Call input_close() even on failure. */
int input_open(struct input *input, const char *path);
void input_close(struct input *input);

/* Fails unless the file is owned by the effective user or by root. */
int input_check_owner(const struct input *input);

/* The next @size bytes, or NULL if fewer are left. They are valid until the next call. */
const void *input_peek(struct input *input, size_t size);
const void *input_take(struct input *input, size_t size);

/* Both fail at the end of the input. Only a file can seek. */
bool input_skip(struct input *input, uint64_t size);
bool input_seek(struct input *input, uint64_t position);

/* Copies a pipe's contents to a temporary file. Call it before consuming any input. */
int input_make_seekable(struct input *input);

/* Returns the rest of the input. Raises an error and returns NULL if that is over @limit bytes. */
unsigned char *input_all(struct input *input, size_t limit, size_t *size);
