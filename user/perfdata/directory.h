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
	uint64_t latest;   /* the time of any record so far */
	uint64_t disorder; /* the most that a record's time lies before that */
};

/* All zeroes is one with no files. */
struct perf_directory {
	vec(struct data_file *) files;
	struct heap unread;	 /* by the earliest time that each file may still give */
	uint64_t position, size; /* in bytes, over all files */
	struct arena arena;
};

/* Opens the files beside @input. @force allows those of other users. Free it even if this fails. */
int perf_directory_open(struct perf_directory *directory, struct perf_header *header,
			const struct input *input, bool force);
void perf_directory_free(struct perf_directory *directory);

struct perf_records *perf_directory_largest(const struct perf_directory *directory);

typedef int record_visitor(void *context, struct perf_records *records, struct record *record,
			   const struct sample *sample);

/* The first pass: visits the records of one file after another, and finds their disorder. */
int perf_directory_scan(struct perf_directory *directory, record_visitor *visit, void *context);

/* The second pass: visits them again, always from the file that is furthest behind. */
int perf_directory_merge(struct perf_directory *directory, record_visitor *visit, void *context);

/* During the second pass: no record that is still to come is earlier than this. */
uint64_t perf_directory_horizon(const struct perf_directory *directory);
