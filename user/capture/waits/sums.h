/* SPDX-License-Identifier: BSD-2-Clause */
/* Moving the sums out of the kernel. bpf/tally.h has the other side. */
#pragma once

#include "capture/hooks/hooks.h"

/* Called with each row that had waits, and the sums to add them to. */
typedef struct stats *harvest_target(void *context, uint32_t row);

/* Switches the hooks to the other bank, and returns the one that they have left. */
uint32_t harvest_switch_banks(struct hooks *hooks);

/* Empties that bank. Returns the number of waits. */
uint64_t harvest(struct hooks *hooks, uint32_t bank, harvest_target *target, void *context);
