/* SPDX-License-Identifier: BSD-2-Clause */
/* Symbols and build IDs from ELF files. */
#pragma once

#include "symbols/kernel/symtab.h"

struct build_id {
	unsigned char bytes[32];
	char text[2 * 32 + 1]; /* in hex; empty if there is none */
};

void build_id_from_bytes(struct build_id *id, const unsigned char *bytes, size_t size);

/* Empty unless @text is hex digits in pairs. */
struct build_id build_id_from_text(const char *text);

/* That of a loaded module, or of the running kernel if @module is NULL. */
struct build_id running_build_id(const char *module);

/* Adds the symbols of the vmlinux at @path, at their link addresses, if its build ID is @wanted. */
int vmlinux_read(struct symtab *table, const char *path, const struct build_id *wanted);
