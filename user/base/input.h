/* SPDX-License-Identifier: BSD-2-Clause */
/* A file or a pipe that is read from the front, through a buffer. */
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
	int error; /* of the first read that failed, which has been reported */

	char *own_path;
	unsigned char *buffer;
	size_t start, end, room;
};

/* "-" is stdin, and a folder stands for its file "data". Close it even if this fails. */
int input_open(struct input *input, const char *path);
void input_close(struct input *input);

/* Fails unless the file is the user's or root's. */
int input_check_owner(const struct input *input);

/* The next @size bytes, or NULL if there are fewer. They last until the next call. */
const void *input_peek(struct input *input, size_t size);
const void *input_take(struct input *input, size_t size);

/* Both fail at the end of the input. Only a file can seek. */
bool input_skip(struct input *input, uint64_t size);
bool input_seek(struct input *input, uint64_t position);

/* Copies what is left of a pipe to a temporary file. Nothing must have been taken yet. */
int input_make_seekable(struct input *input);

/* All that is left, or NULL, with a message, if that is over @limit bytes. */
unsigned char *input_all(struct input *input, size_t limit, size_t *size);
