/* SPDX-License-Identifier: BSD-2-Clause */
/* A recording's events, as its reader hands them to the replay. */
#pragma once

#include "bpf/abi/holder_events.h"
#include "perfdata/header.h"
#include "perfdata/reading.h"

#define NO_CPU UINT32_MAX

enum {
	/* These continue enum lock_event. */
	EVENT_COMM = NR_LOCK_EVENTS,
	EVENT_FORK, /* @id is the parent's pid */
	EVENT_MMAP,
	EVENT_ON_CPU,	  /* any other sample: the task was running there */
	EVENT_SWITCH_OUT, /* with --switch-events */
	/* Between these two, events may be missing. @lock is the ring, and @value an enum gap_cause. */
	EVENT_GAP_BEGIN,
	EVENT_GAP_END,
};

enum gap_cause {
	GAP_LOST,
	GAP_OVERWRITTEN,
	GAP_CUT,
	GAP_OTHER_CPU, /* a CPU that was not recorded */
	GAP_UNSORTED,  /* the queue was full */
	NR_GAP_CAUSES,
};

/* A ring id for the ring buffers that have no records in the file. */
#define UNSEEN_RING (1ULL << 32)

/* The ring buffer that a record went through. */
static inline uint64_t ring_of(const struct perf_header *header, uint32_t cpu, int32_t tid)
{
	return header->has_thread_rings ? (uint32_t)tid : cpu;
}

/* Return addresses, innermost first. Equal stacks share one object. */
struct raw_stack {
	const struct stack *named;
	const struct stack *user_part; /* may be NULL */
	uint32_t id;
	uint32_t last_row; /* 1-based index of the row that it was last added to */
	uint32_t nr : 31, is_named : 1;
	__u64 frames[];
};

/* The distinct pairs of innermost frames at which waits began. A missing frame is 0. */
struct trace_sites {
	uint64_t frames[64][2];
	size_t nr;
};

struct event {
	uint64_t time, lock, cgroup;
	struct raw_stack *stack; /* may be NULL */
	const char *name;	 /* a task's or a lock's; the profile's own copy */
	union {
		/* For a lock event, until it is replayed. May be NULL. */
		struct user_chain *user_chain;
		struct recorded_mapping *mapping; /* for EVENT_MMAP */
	};
	uint32_t id;	  /* the tid in the initial pid namespace */
	int32_t pid, tid; /* as perf saw them, or -1 */
	uint32_t cpu;	  /* may be NO_CPU */
	uint32_t value;	  /* flags, a result, the parent's tid, or whether a name is from an exec */
	uint8_t kind, context;
};

static inline uint32_t event_locker(const struct event *event)
{
	return locker_id(event->id, event->cpu % MAX_CPUS, event->context);
}

/* What the reader has learned so far. The reader keeps ownership. */
struct replay_source {
	const struct perf_header *header;
	struct symbols *symbols;
	struct map cgroups;		/* by id: the profile's copy of the path */
	vec(struct raw_stack *) stacks; /* by id, from 1 */
};
