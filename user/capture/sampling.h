/* SPDX-License-Identifier: BSD-2-Clause */
/* The user-space side of bpf/sampler.h: the perf events that drive it, and its table. */
#pragma once

#include "capture/naming.h"

/*
 * Starts sampling each online CPU. If that is refused, notes why in the profile and samples none.
 */
struct sampling *sampling_new(struct hooks *hooks, const struct symtab *table, uint32_t hz,
			      struct profile *profile);
void sampling_free(struct sampling *sampling);

/* Moves what was found to the profile, and frees the places that have gone quiet. */
void sampling_report(const struct sampling *sampling, struct naming *naming);

bool sampling_is_allowed(void);

/* Without a PMU, spinning with interrupts off cannot be sampled. */
bool sampling_has_pmu(void);
