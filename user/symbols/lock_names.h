/* SPDX-License-Identifier: BSD-2-Clause */
/* The names of locks: those that lockstat prints, and those that -L takes. */
#pragma once

#include "bpf/shared.h"
#include "symbols/symbols.h"

const struct lock *name_lock(struct symbols *symbols, struct profile *profile, uint64_t address,
			     enum known_lock known);

/*
 * Sorts the values of -L into addresses, and names that no one address stands for. The names point
 * into @values.
 */
int resolve_lock_filter(const struct symbols *symbols, const struct string_list *values,
			struct number_list *addresses, struct string_list *names);
