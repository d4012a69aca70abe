/* SPDX-License-Identifier: BSD-2-Clause */
/* Which member of a global variable a lock is, by DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "base/map.h"

/* Fills @variables with a Dwarf_Die for each address at which a variable starts. */
void members_index(Dwarf *dwarf, struct map *variables);

/* Appends a path such as ".shards[3].mutex" to @name. Fails if no lock lies at @offset. */
bool members_find_lock(Dwarf_Die *variable, uint64_t offset, char *name, size_t size);
