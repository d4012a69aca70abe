/* SPDX-License-Identifier: BSD-2-Clause */
/* What a perf.data file says about itself: its events, their layouts, and the machine. */
#pragma once

#include <linux/perf_event.h>

#include "base/input.h"
#include "base/map.h"
#include "perfdata/bytes.h"
#include "symbols/kernel/vmlinux.h"

#define PERF_MAGIC	   "PERFILE2"
#define PERF_MAGIC_SWAPPED "2ELIFREP"
#define PERF_MAGIC_OLD	   "PERFFILE"

/* Far larger than any section that lockstat reads. */
#define MAX_SECTION_SIZE (256 << 20)

enum lock_event {
	EVENT_BEGIN,
	EVENT_END,
	EVENT_CONTENDED_RELEASE,
	/* lockdep's: */
	EVENT_ACQUIRE,
	EVENT_CONTENDED,
	EVENT_ACQUIRED,
	EVENT_RELEASE,
	NR_LOCK_EVENTS,
};

/* A field in a tracepoint's raw data. The size is 0 if the field does not exist. */
struct raw_field {
	uint32_t offset, size;
};

struct event_format {
	bool is_known;
	uint64_t id;
	struct raw_field context, pid; /* common_flags and common_pid */
	struct raw_field lock, value;  /* @value is the flags or the result */
	struct raw_field name;
};

struct bpf_function {
	uint64_t address, tag;
	uint32_t size, btf, type;
	char program[16];
};

struct perf_header {
	bool is_pipe;
	uint64_t data_offset, data_size; /* the size is 0 if the data runs to end of file */
	bool is_cut_short;		 /* truncated in its records or in the later sections */
	bool is_directory;		 /* the samples are in other files, beside this one */
	bool has_thread_rings;		 /* a ring buffer for each thread, not for each CPU */
	bool overwrites;   /* a ring buffer keeps its newest records, and is read backwards */
	uint32_t nr_rings; /* 0 if unknown */
	uint32_t nr_cpus;  /* online CPUs; 0 if unknown */

	vec(struct perf_event_attr *) attrs;
	struct map attrs_by_id;
	struct event_format formats[NR_LOCK_EVENTS];

	const char *host, *release, *command_line; /* may be NULL */
	struct build_id build_id;
	struct map user_build_ids; /* by path, in hex */
	uint64_t to_wall_clock;	   /* what to add to a sample's time; 0 if unknown */
	struct map nodes;	   /* by CPU: the node + 1 */
	vec(struct bpf_function) bpf_functions;
	struct map bpf_types; /* by id: struct bytes */
	struct arena arena;
};

void perf_header_free(struct perf_header *header);

/* In a pipe, attrs come as records. Returns false, raising no error, if @bytes is malformed. */
bool perf_header_add_attr(struct perf_header *header, struct bytes bytes, struct bytes ids);

/* Whether it was recorded on only some CPUs, with -C. */
static inline bool perf_header_lacks_cpus(const struct perf_header *header)
{
	return !header->has_thread_rings && header->nr_rings && header->nr_rings < header->nr_cpus;
}

/* Whether the recording has that event. */
bool perf_header_has(const struct perf_header *header, enum lock_event event);
