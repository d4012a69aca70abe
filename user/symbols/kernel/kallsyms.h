/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading /proc/kallsyms, a copy of it, or a System.map. */
#pragma once

#include "symbols/kernel/symtab.h"

#define PROC_KALLSYMS "/proc/kallsyms"

/*
 * Adds the file's symbols to @table. If all addresses are hidden, returns -EPERM without raising an
 * error: the caller decides whether that matters.
 */
int kallsyms_read(struct symtab *table, const char *path);
