/* SPDX-License-Identifier: BSD-2-Clause */
/* The user-space side of bpf/sampler.h: the perf events that drive it, and its table. */
#pragma once

#include "capture/naming.h"

/*
 * Starts sampling each online CPU that is traced. If that is refused, notes why in the profile and samples none.
 */
struct sampling *sampling_new(struct hooks *hooks, const struct symtab *table, uint32_t hz,
			      struct profile *profile);
void sampling_free(struct sampling *sampling);

/* Moves what was found to the profile, and frees the places that have gone quiet. */
void sampling_report(const struct sampling *sampling, struct naming *naming);

bool sampling_is_allowed(void);

#ifdef __x86_64__
#define PMU_RAISES_NMIS true
#else
#define PMU_RAISES_NMIS false
#endif

/* Spinning with interrupts off can be sampled only by a PMU, and only if that raises NMIs. */
bool sampling_has_pmu(void);
