/* SPDX-License-Identifier: BSD-2-Clause */
/* Where a report goes. It is opened before tracing, so that a bad path does not waste a trace. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/replacement.h"

struct destination {
	FILE *file;
	const char *path; /* NULL for stdout */
	bool is_stdout;
	bool is_shared;			/* with stdout or stderr */
	bool is_new;			/* we created the file, and have not begun to write it */
	struct replacement replacement; /* owns @file if the path is replaced atomically */
};

/*
 * Does not truncate an existing file. The file is replaced atomically once the report is complete,
 * if its directory, owner and links allow that. With @is_stream it is written in place instead,
 * since others read it as it grows.
 */
int destination_open(struct destination *destination, const char *path, bool is_stream);

/* Truncates the file. Call it once the report is ready to be written. */
FILE *destination_begin(struct destination *destination);

/* Raises an error if any write failed. */
int destination_close(struct destination *destination);

/* Closes it, if it is still open, and leaves no empty file behind. */
void destination_abandon(struct destination *destination);
