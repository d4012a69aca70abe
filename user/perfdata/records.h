/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Iterating over the records of a perf.data file. Compressed records are decompressed, and those
 * that describe the file go to the header instead of the caller.
 */
#pragma once

#include "perfdata/header.h"

/* perf's own record types, in addition to the kernel's PERF_RECORD_ constants. */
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
	struct bytes body; /* valid until the next record is read */
};

static inline unsigned int record_cpu_mode(const struct record *record)
{
	return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

/* A PERF_RECORD_MMAP or PERF_RECORD_MMAP2. The pointers are into the record. */
struct mmap_record {
	int32_t pid;
	uint64_t start, size, offset;
	uint64_t inode;	       /* 0 if it has none */
	struct bytes build_id; /* @at is NULL if it has none */
	const char *path;
};

/* Returns false if the record is too short. The missing fields are then 0 or empty. */
bool record_read_mmap(const struct record *record, struct mmap_record *map);

/* Initialize the first four members, and zero the rest. */
struct perf_records {
	struct perf_header *header;
	struct input *input;
	uint64_t start, size; /* the size is 0 if the records run to end of file */
	struct unpacker *unpacker;
	uint64_t described; /* metadata records up to this offset are already in the header */
	bool is_cut;	    /* the file has ended within a record */
};

/* Returns 1 for a record and 0 at the end. Then @is_cut says whether the file is truncated. */
int perf_records_next(struct perf_records *records, struct record *record);
void perf_records_free(struct perf_records *records);

/* Goes back to the first record. Fails if the input is not seekable. */
int perf_records_rewind(struct perf_records *records);

/* Raises an error that the current record is corrupt. */
int perf_records_reject(const struct perf_records *records, const char *why);
