/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A recording made with --threads. Its file "data" has the header, and each of perf's threads has
 * written the records of its ring buffers to a file "data.N", with no rounds.
 */
#pragma once

#include "base/heap.h"
#include "perfdata/sample.h"

struct data_file {
	struct input input;
	struct perf_records records;
	uint64_t latest;   /* the latest timestamp so far */
	uint64_t disorder; /* the furthest that a record has lagged behind @latest */
};

/* A zeroed struct has no files. */
struct perf_directory {
	vec(struct data_file *) files;
	struct heap unread;	 /* by the earliest timestamp that each file may still have */
	uint64_t position, size; /* in bytes, over all files */
	struct arena arena;
};

/*
 * Opens the data files next to @input. @force allows files owned by other users. Free @directory
 * even if this fails.
 */
int perf_directory_open(struct perf_directory *directory, struct perf_header *header,
			const struct input *input, bool force);
void perf_directory_free(struct perf_directory *directory);

struct perf_records *perf_directory_largest(const struct perf_directory *directory);

typedef int record_visitor(void *context, struct perf_records *records, struct record *record,
			   const struct sample *sample);

/* The first pass: visits the records file by file, and measures each file's @disorder. */
int perf_directory_scan(struct perf_directory *directory, record_visitor *visit, void *context);

/* The second pass: visits them again, always from the file that is furthest behind. */
int perf_directory_merge(struct perf_directory *directory, record_visitor *visit, void *context);

/* During the second pass: a lower bound on the timestamps of all unread records. */
uint64_t perf_directory_horizon(const struct perf_directory *directory);
