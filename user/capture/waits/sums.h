/* SPDX-License-Identifier: BSD-2-Clause */
/* Moving the sums out of the kernel. bpf/tally.h has the other side. */
#pragma once

#include "capture/hooks/hooks.h"

/* Called with each row that had waits, and the sums to add them to. */
typedef struct stats *sums_target(void *context, uint32_t row);

/* Switches the hooks to the other bank, and returns the one that they have left. */
uint32_t sums_switch_buffers(struct hooks *hooks);

/* Empties that bank. Returns the number of waits. */
uint64_t sums_read(struct hooks *hooks, uint32_t buffer, sums_target *target, void *context);
