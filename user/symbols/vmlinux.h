/* SPDX-License-Identifier: BSD-2-Clause */
/* Symbols and build IDs from ELF files. */
#pragma once

#include "symbols/symtab.h"

/* In hex; empty if there is none. */
struct build_id {
	char text[2 * 32 + 1];
};

/* Finds the build ID in a run of ELF notes, such as /sys/kernel/notes. */
void build_id_from_notes(struct build_id *id, const void *notes, size_t size);

/* Adds the symbols of the vmlinux at @path, at their link addresses, if its build ID is @wanted. */
int vmlinux_read(struct symtab *table, const char *path, const struct build_id *wanted);
