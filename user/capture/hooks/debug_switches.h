/* SPDX-License-Identifier: BSD-2-Clause */
/* Switches that force a fallback or provoke a fault, for tests. docs/testing.md lists them. */
#pragma once

#include <stdint.h>

#include "bpf/abi/maps.h"

/* All zeroes in normal runs. */
struct capture_debug {
	bool no_direct_reads, no_slab_kfunc, no_preempt_count, no_cpus;
	bool no_release, no_mmap_events;
	uint32_t task_slots, cells, nr_holder_events;
	enum fault fault;
	uint32_t fault_after, fault_count;
};

/* Takes "NAME" or "NAME=NUMBER". Returns false for anything else. */
bool debug_switch_set(struct capture_debug *debug, const char *text);
