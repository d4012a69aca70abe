/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "kernel/kernel.h"

/* The resolution of the times in /proc/stat. */
uint64_t clock_tick(void);

/* An event log has one value for each reader and step, and the time can grow within a step. */
enum steal_reader {
	STEAL_FOR_BUDGET,
	STEAL_FOR_CAVEATS,
};

/* Since boot, summed over the CPUs. */
struct cpu_times {
	uint64_t total;
	uint64_t idle;	/* also while tasks waited for I/O */
	uint64_t steal; /* how long the hypervisor has kept them from running */
};

struct cpu_times read_cpu_times(const struct kernel *kernel, enum steal_reader reader);
