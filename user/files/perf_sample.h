/* SPDX-License-Identifier: BSD-2-Clause */
/* The fields of a sample, which has any set of them. */
#pragma once

#include "files/event.h"
#include "files/perf_records.h"

struct sample {
	const struct perf_event_attr *attr;
	uint64_t time, cgroup;
	int32_t pid, tid; /* -1 if the sample has none */
	uint32_t cpu;
	struct bytes chain, raw;
};

/*
 * Fails if the record is too short for its fields. Only a tracepoint's sample gets more than @attr.
 */
bool perf_sample_read(const struct perf_header *header, struct bytes body, struct sample *sample);

/* The time and the CPU that stand at the end of the kernel's other records, if they do. */
struct sample perf_sample_id(const struct perf_header *header, struct bytes body);
