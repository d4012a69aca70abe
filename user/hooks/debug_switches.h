/* SPDX-License-Identifier: BSD-2-Clause */
/* Switches that force a fallback or inject a fault, for tests. docs/testing.md lists them. */
#pragma once

#include <stdint.h>

#include "bpf/abi/maps.h"

/* All zeroes in normal runs. */
struct capture_debug {
	uint32_t features_off; /* FEATURE_BIT()s */
	bool no_cpus;
	uint32_t ready_fd; /* gets a line once tracing has started; 0 for none */
	uint32_t task_slots, cells, user_files, nr_holder_events, holder_quota;
	const char *log_path, *replay_path; /* of an event log; borrowed */
	enum fault fault;
	uint32_t fault_after, fault_count;
	uint32_t throttle;  /* its lowest level */
	uint64_t tick_seed; /* only in a replay */
};

/* Takes "NAME", "NAME=NUMBER" or "NAME=FILE". Returns false for anything else. */
bool debug_switch_set(struct capture_debug *debug, const char *text);
