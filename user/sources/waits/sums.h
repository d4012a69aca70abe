/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading the double-buffered sums from the maps. bpf/waits/sums.h is the writer's side. */
#pragma once

#include "hooks/tables.h"

void sums_declare(struct hooks *hooks);

/* The histogram cells of one buffer. */
__u64 *sums_cells(const struct hooks *hooks, size_t buffer);

/* Called for each row that had waits. Returns the stats to add them to. */
typedef struct stats *sums_target(void *context, uint32_t row);

/* Switches the hooks to the other buffer, and returns the old one. */
uint32_t sums_switch_buffers(struct hooks *hooks);

/* Reads and clears @buffer. Returns the number of waits. */
uint64_t sums_read(struct hooks *hooks, uint32_t buffer, sums_target *target, void *context);
