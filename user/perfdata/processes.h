/* SPDX-License-Identifier: BSD-2-Clause */
/* The executable mappings of a recording's processes, as they change over time. */
#pragma once

#include "perfdata/event.h"
#include "perfdata/records.h"
#include "symbols/user/frames.h"

/* All zeroes but for @header is an empty set. */
struct processes {
	const struct perf_header *header;
	struct map by_pid, files;
	vec(struct recorded_file *) all_files;
	struct arena arena;
};

void processes_free(struct processes *processes);

/* From a PERF_RECORD_MMAP or PERF_RECORD_MMAP2 of user space. Returns false for any other. */
bool processes_decode_mapping(struct processes *processes, const struct record *record,
			      struct event *event);

/* Takes the events in the order of their times. */
void processes_follow(struct processes *processes, const struct event *event);

/* Fails if the address in @regs is in no code of that process. */
bool processes_find(struct processes *processes, int32_t pid, const struct user_regs *regs,
		    struct user_place *place);
