/* SPDX-License-Identifier: BSD-2-Clause */
/* The table that tells the kernel's other waits by their frames, and the names of what they wait for. */
#pragma once

#include "bpf/abi/maps.h"
#include "profile/profile.h"
#include "symbols/kernel/symtab.h"

/* Fills the hooks' table. Waits of other @types are ignored, and other @targets not looked for. */
void other_waits_list(struct sleep_function functions[MAX_SLEEP_FUNCTIONS],
		      const struct symtab *table, uint64_t types, uint32_t targets);

/* The function by which the wait was known. */
const char *other_wait_function(struct sleep_info info);

const struct lock *other_wait_lock(struct profile *profile, struct sleep_info info,
				   const struct lock_facts *facts);
