/* SPDX-License-Identifier: BSD-2-Clause */
/* The values of -L: every name that lockstat prints for a lock, an address, or &cache. */
#pragma once

#include "locks/names.h"

/*
 * Splits @values into address ranges, and names that cannot be expressed as a range. A value that
 * cannot be a lock's name is an error. The names point into @values, or are constants.
 */
int resolve_lock_filter(struct lock_namer *namer, const struct string_list *values,
			bool with_user_locks, struct range_list *ranges, struct string_list *names);

/* For -J, where @value must be an address or a variable. */
int resolve_one_lock(struct lock_namer *namer, const char *value, uint64_t *address);
