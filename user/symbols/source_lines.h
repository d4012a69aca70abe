/* SPDX-License-Identifier: BSD-2-Clause */
/* From an address to its file, line and inlined functions, by DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "profile/profile.h"

/* @unit is the compilation unit of @address. The result, which may be NULL, belongs to @profile. */
const struct source *find_source(struct profile *profile, Dwarf_Die *unit, uint64_t address,
				 const char *function);
