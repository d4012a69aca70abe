/* SPDX-License-Identifier: BSD-2-Clause */
/* Atomic file replacement: if the program is killed, the file is either complete or unchanged. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

struct replacement {
	FILE *file;
	char *path;	 /* with symlinks resolved */
	char *temporary; /* NULL while @file has no name */
	bool is_direct;	 /* a device or a pipe, which cannot be replaced */
};

/*
 * A new file gets @mode; an existing one keeps its mode if the user owns it. These return a
 * negative errno, but raise no error.
 */
int replacement_open(struct replacement *replacement, const char *path, mode_t mode);

/* Likewise for a name that the user did not choose. A symlink there is replaced, not followed. */
int replacement_create(struct replacement *replacement, const char *path, mode_t mode);

/* Renames the file into place. It is closed even if that fails. */
int replacement_commit(struct replacement *replacement);

/* Does nothing after a commit, or on a zeroed struct. */
void replacement_abandon(struct replacement *replacement);
