/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading /proc/kallsyms, a copy of it, or a System.map. */
#pragma once

#include "symbols/kernel/symtab.h"

#define PROC_KALLSYMS "/proc/kallsyms"

/*
 * Adds the file's symbols to @table. Returns -EPERM, and says nothing, if all addresses are hidden:
 * whether that matters is for the caller to say.
 */
int kallsyms_read(struct symtab *table, const char *path);
