// SPDX-License-Identifier: BSD-2-Clause
#include "hooks/debug_switches.h"

#include "base/macros.h"
#include "base/text.h"
#include "base/units.h"
#include "kernel/features.h"

bool debug_switch_set(struct capture_debug *debug, const char *text)
{
	const struct {
		const char *prefix;
		uint32_t *number;
		enum fault fault;
	} numbers[] = {
		{ "task-slots=", &debug->task_slots, FAULT_NONE },
		{ "cells=", &debug->cells, FAULT_NONE },
		{ "user-files=", &debug->user_files, FAULT_NONE },
		{ "holder-quota=", &debug->holder_quota, FAULT_NONE },
		{ "holder-events=", &debug->nr_holder_events, FAULT_NONE },
		{ "throttle=", &debug->throttle, FAULT_NONE },
		{ "ready-fd=", &debug->ready_fd, FAULT_NONE },
		{ "after=", &debug->fault_after, FAULT_NONE },
		{ "drop-begin=", &debug->fault_count, FAULT_DROP_BEGIN },
		{ "drop-end=", &debug->fault_count, FAULT_DROP_END },
		{ "bad-clock=", &debug->fault_count, FAULT_CLOCK },
		{ "bad-cache=", &debug->fault_count, FAULT_CACHE },
	};
	int feature = feature_switched_off_by(text);
	uint64_t number;

	if (feature >= 0) {
		debug->features_off |= FEATURE_BIT(feature);
		return true;
	}
	if (!strcmp(text, "no-cpus")) {
		debug->no_cpus = true;
		return true;
	}
	if (starts_with(text, "log-events=")) {
		debug->log_path = strchr(text, '=') + 1;
		return true;
	}
	if (starts_with(text, "replay=")) {
		debug->replay_path = strchr(text, '=') + 1;
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (starts_with(text, numbers[i].prefix) &&
		    parse_number(text + strlen(numbers[i].prefix), 10, MAX_ROWS, &number) &&
		    number) {
			*numbers[i].number = number;
			if (numbers[i].fault)
				debug->fault = numbers[i].fault;
			return true;
		}
	}
	return false;
}
