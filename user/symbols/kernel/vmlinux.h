/* SPDX-License-Identifier: BSD-2-Clause */
/* Symbols from ELF files. */
#pragma once

#include "kernel/build_id.h"
#include "symbols/kernel/symtab.h"

/* Adds the symbols of the vmlinux at @path, at their link addresses, if its build ID is @wanted. */
int vmlinux_read(struct symtab *table, const char *path, const struct build_id *wanted);
