/* SPDX-License-Identifier: BSD-2-Clause */
/* Moving the sums out of the kernel. bpf/tally.h has the other side. */
#pragma once

#include "capture/hooks.h"

/* Called with each row that had waits, and the sums to add them to. */
typedef struct stats *harvest_target(void *context, uint32_t row);

/* Takes all that the hooks have added since the last call. Returns the number of waits. */
uint64_t harvest(struct hooks *hooks, harvest_target *target, void *context);
