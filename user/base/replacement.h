/* SPDX-License-Identifier: BSD-2-Clause */
/* Writing a file so that it is either whole or as it was, whenever the program is killed. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

struct replacement {
	FILE *file;
	char *path;	 /* with its links followed */
	char *temporary; /* NULL while @file has no name */
	bool is_direct;	 /* a device or a pipe, which cannot be replaced */
};

/* A new file gets @mode, and an old one keeps its own. These leave the message to the caller. */
int replacement_open(struct replacement *replacement, const char *path, mode_t mode);

/* Puts the file in its place. It is closed even if that fails. */
int replacement_commit(struct replacement *replacement);

/* Does nothing after a commit, or to all zeroes. */
void replacement_abandon(struct replacement *replacement);
