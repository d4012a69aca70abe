/* SPDX-License-Identifier: BSD-2-Clause */
/* Where a report goes. It is opened before tracing, so that a bad path costs no trace. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/replacement.h"

struct destination {
	FILE *file;
	const char *path; /* NULL for stdout */
	bool is_stdout;
	bool is_shared; /* with stdout or stderr */
	bool is_new;
	struct replacement replacement; /* has @file, if that is not yet in its place */
};

/*
 * Leaves an existing file as it is. Unless the report @is_stream, which others read as it grows, the
 * file changes only once the report is whole, if its folder and its links allow that.
 */
int destination_open(struct destination *destination, const char *path, bool is_stream);

/* Empties the file, for the report is now at hand. */
FILE *destination_begin(struct destination *destination);

/* Reports any write that failed. */
int destination_close(struct destination *destination);

/* Closes it, if it is still open, and leaves no empty file behind. */
void destination_abandon(struct destination *destination);
