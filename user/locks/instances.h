/* SPDX-License-Identifier: BSD-2-Clause */
/* Which file, process or device a lock belongs to, from what the hooks read from its object. */
#pragma once

#include "bpf/abi/objects.h"

#define INSTANCE_SIZE 128
#define PATH_SIZE     (OBJECT_NAMES_LEN + sizeof(".../..."))

/* Both leave @buffer empty if the lock has no known instance or path. */
void format_instance(const struct lock_facts *facts, char buffer[INSTANCE_SIZE]);
void format_path(const struct lock_facts *facts, char buffer[PATH_SIZE]);

static inline bool is_of_file(const struct lock_facts *facts)
{
	return facts->kind == OBJECT_INODE || facts->kind == OBJECT_DENTRY ||
	       facts->kind == OBJECT_FILE || facts->kind == OBJECT_FOLIO ||
	       facts->kind == OBJECT_FILE_LOCK;
}
