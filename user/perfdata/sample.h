/* SPDX-License-Identifier: BSD-2-Clause */
/* Parsing a sample, which can have any subset of the fields. */
#pragma once

#include "perfdata/event.h"
#include "perfdata/records.h"

struct sample {
	const struct perf_event_attr *attr;
	uint64_t time, cgroup;
	int32_t pid, tid; /* -1 if the sample has none */
	uint32_t cpu;
	struct bytes chain, raw, user_regs, user_stack;
};

/* Fails if the record is too short for its fields. Only a tracepoint's sample gets all of them. */
bool perf_sample_read(const struct perf_header *header, struct bytes body, struct sample *sample);

/*
 * The same for any record, but raises an error on failure. A non-sample record has at most a task,
 * a time and a CPU. Records that perf synthesizes have no time.
 */
int perf_sample_of(const struct perf_records *records, const struct record *record,
		   struct sample *sample);
