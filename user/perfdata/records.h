/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The records of a perf.data file, one by one: unpacked, and without those that describe the file.
 */
#pragma once

#include "perfdata/header.h"

/* perf's own, beside the kernel's PERF_RECORD_ constants. */
enum {
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_ID_INDEX = 69,
	RECORD_AUXTRACE = 71,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_FINISHED_INIT = 82,
	RECORD_COMPRESSED2 = 83,
};

struct record {
	uint32_t type;
	uint16_t misc;
	struct bytes body; /* lasts until the next record */
};

/* Start with the first four set. */
struct perf_records {
	struct perf_header *header;
	struct input *input;
	uint64_t start, size; /* the latter is 0 if the records go on to the end */
	struct unpacker *unpacker;
	uint64_t described; /* the header has taken in the descriptions up to this position */
	bool is_cut;	    /* the file has ended within a record */
};

/* Returns 1 for a record and 0 at the end, where @is_cut says if that came too soon. */
int perf_records_next(struct perf_records *records, struct record *record);
void perf_records_free(struct perf_records *records);

/* Goes back to the first record. Only a file can. */
int perf_records_rewind(struct perf_records *records);

/* Reports that the present record cannot be what it says. */
int perf_records_reject(const struct perf_records *records, const char *why);
