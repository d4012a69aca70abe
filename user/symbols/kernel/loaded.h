/* SPDX-License-Identifier: BSD-2-Clause */
/* The symbols of the running kernel's modules and BPF programs, as those come and go. */
#pragma once

#include "symbols/kernel/symtab.h"

/* Call it just before kallsyms is first read. @with_modules is false if a vmlinux takes its place. */
struct loaded *loaded_new(bool with_modules);
void loaded_free(struct loaded *loaded);

/* Says that time has passed. kallsyms is read again at most once until the next call. */
void loaded_expire(struct loaded *loaded);

/*
 * The symbol that holds @address now, which is valid until the next call. @at_start is the one
 * that held it in the first table, or NULL; a module that is gone keeps those names.
 */
const struct symbol *loaded_find(struct loaded *loaded, uint64_t address, bool is_code,
				 const struct symbol *at_start);
