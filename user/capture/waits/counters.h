/* SPDX-License-Identifier: BSD-2-Clause */
/* The hooks' and the kernel's counters, which only ever rise, as a profile has them. */
#pragma once

#include "capture/hooks/hooks.h"

struct counters {
	uint64_t failures[NR_FAILURES], diagnostics[NR_DIAGNOSTICS], costs[NR_COSTS];
};

struct counters counters_read(const struct hooks *hooks);

/* Adds to @profile by how much they have risen since @before, which it brings up to date. */
void counters_report(const struct hooks *hooks, struct counters *before, struct profile *profile);
