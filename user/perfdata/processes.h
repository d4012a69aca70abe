/* SPDX-License-Identifier: BSD-2-Clause */
/* The executable mappings of a recording's processes, as they change over time. */
#pragma once

#include "perfdata/event.h"
#include "perfdata/records.h"
#include "symbols/user/frames.h"

/* Initialize @header, and zero the rest. */
struct processes {
	const struct perf_header *header;
	struct map by_pid, files;
	vec(struct recorded_file *) all_files;
	struct arena arena;
};

void processes_free(struct processes *processes);

/* Takes a PERF_RECORD_MMAP or PERF_RECORD_MMAP2. Returns false unless it maps user-space code. */
bool processes_decode_mapping(struct processes *processes, const struct record *record,
			      struct event *event);

/* Applies an mmap, exec or fork event. Call in time order. */
void processes_follow(struct processes *processes, const struct event *event);

/* Returns false if the address in @regs is outside the executable mappings of @pid. */
bool processes_find(struct processes *processes, int32_t pid, const struct user_regs *regs,
		    struct user_place *place);
