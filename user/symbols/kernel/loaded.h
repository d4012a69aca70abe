/* SPDX-License-Identifier: BSD-2-Clause */
/* The symbols of the running kernel's modules and BPF programs, which can change during a run. */
#pragma once

#include "symbols/kernel/symtab.h"

/* Call just before kallsyms is first read. @with_modules is false if a vmlinux is read instead. */
struct loaded *loaded_new(bool with_modules);
void loaded_free(struct loaded *loaded);

/* Allows kallsyms to be reread if needed, at most once until the next call. */
void loaded_expire(struct loaded *loaded);

/*
 * The symbol that now contains @address, valid until the next call. @at_start is the one that
 * contained it at startup, or NULL. It is the fallback, so an unloaded module keeps its names.
 */
const struct symbol *loaded_find(struct loaded *loaded, uint64_t address, bool is_code,
				 const struct symbol *at_start);
