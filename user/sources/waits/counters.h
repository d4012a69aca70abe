/* SPDX-License-Identifier: BSD-2-Clause */
/* The monotonic counters of the hooks and the kernel, in the layout that a profile uses. */
#pragma once

#include "hooks/tables.h"

struct counters {
	uint64_t failures[NR_FAILURES], diagnostics[NR_DIAGNOSTICS], costs[NR_COSTS];
};

struct counters counters_read(const struct hooks *hooks);

/* Adds their increase since @before to @profile, and updates @before. */
void counters_report(const struct hooks *hooks, struct counters *before, struct profile *profile);
