/* SPDX-License-Identifier: BSD-2-Clause */
/* Which file or process the locks of a row belong to. */
#pragma once

#include "cli/top/recent.h"

#define OBJECT_SIZE 64

struct objects {
	struct result *by_lock;
	struct map rows; /* by name */
};

/* Finds no objects unless @query groups by lock class. */
void objects_find(struct objects *objects, const struct query *query, struct profile *profile);
void objects_free(struct objects *objects);

/* The object of the row @name: a file's name, a process, a count such as "12 locks", or "". */
const char *objects_text(const struct objects *objects, const char *name, char buffer[OBJECT_SIZE]);
