/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* What the BPF programs and user space share: settings, and the layout of the maps. */
#pragma once

#include "bpf/abi/buckets.h"
#include "bpf/abi/kinds.h"
#include "bpf/abi/objects.h"
#include "bpf/abi/pairing.h"
#include "bpf/abi/parts.h"

#define CACHE_LINE	   64
#define COMM_LEN	   16
#define MAX_FILTERS	   64
#define MAX_CPUS	   8192
#define MAX_PIDS	   (1 << 22) /* PID_MAX_LIMIT */
#define MAX_ROWS	   4194304
#define MAX_FRAMES	   127 /* the default of kernel.perf_event_max_stack */
#define SHORT_WAITS	   4096
#define MAX_LOCKING_RANGES 512

#define __line_aligned __attribute__((aligned(CACHE_LINE)))

/* Faults that tests provoke. */
enum fault {
	FAULT_NONE,
	FAULT_DROP_BEGIN,
	FAULT_DROP_END,
	FAULT_CLOCK,
	FAULT_CACHE,
};

/* Facts about the running kernel that its BTF does not give to CO-RE. */
struct kernel_facts {
	__s64 preempt_count; /* x86: its distance from the CPU's run queue; 0 if unknown */
	__u32 hardirq_shift; /* where the interrupt count lies in it; 0 if it cannot be read */
	__u32 stack_top;     /* the distance from a task's stack base to its user registers */
	__u32 pid_level;     /* of lockstat's pid namespace */
	__s32 cgroup_subsys; /* the cgroup v1 controller to go by, or -1 for cgroup v2 */
	__u64 pid_namespace;
};

struct address_range {
	__u64 start, end;
};

#define NO_OWNER_FIELD 0xffff

struct holder_settings {
	__u32 nr_entries; /* in each CPU's journal, a power of 2; 0 if holders are not tracked */
	bool sites, cgroups;
	bool has_release;     /* the contended_release tracepoint */
	__u8 mmap_success_at; /* which argument of mmap_lock_acquire_returned; 0 for none */
	__u16 owner_offsets[LOCK_FLAGS + 1]; /* by lock_flags_of() */
};

#define MAX_DELAY 10000000 /* nanoseconds */

struct delay {
	__u64 lock, ns;
};

/* Read-only once loaded, so the verifier removes the code of whatever is off. */
struct settings {
	struct kernel_facts kernel;
	__u32 parts;	  /* enum subject_part: what tells one row from another */
	__u32 attributes; /* likewise: a bit for each enum attribute */
	__u32 nr_rows, nr_coarse_rows, nr_stacks;
	__u32 nr_index_slots, nr_task_slots, nr_cells; /* powers of 2 */

	__u32 frames_kept;  /* from the caller on */
	__u32 frames_usual; /* as many as it mostly takes to get those */
	__u32 frames_most;  /* as many as a stack has room for */
	__u32 frames_to_skip;
	bool skip_by_count;
	bool sample_spinning;
	bool reuses_ids;
	__u32 cache_check_period; /* one in so many hits is checked; 0 turns the cache off */

	bool filter_tasks, filter_cpus, filter_types_or_cpus;
	__u32 nr_locks, nr_cgroups;
	__u64 wanted_flags; /* a bit for each value of lock_flags_of() that is reported */
	__u64 min_wait;
	struct address_range locks[MAX_FILTERS];
	__u64 cgroups[MAX_FILTERS];
	__u64 cpus[MAX_CPUS / 64];

	struct holder_settings holders;
	__u32 nr_slowest, nr_delays;
	struct delay delays[MAX_FILTERS];

	__u32 fault, fault_after, fault_count;

	__u8 kinds[LOCK_FLAGS + 1];	 /* enum wait_kind, by lock_flags_of() */
	__u8 short_buckets[SHORT_WAITS]; /* bucket_of(), as a table */
};

enum phase {
	PHASE_OFF,
	PHASE_ON,
	PHASE_CLOSING, /* open waits may end, but new ones are ignored */
};

/* A function that spins without a tracepoint, and the flags that its begin event would have. */
#define MAX_SPIN_FUNCTIONS 16

struct spin_function {
	struct address_range range;
	__u32 lock_flags;
};

/* Written by user space while the hooks run, and only read by them. */
struct control {
	__u32 phase;
	__u32 buffer;	  /* which of the two sets of sums the hooks add to */
	__u64 slow_floor; /* no wait up to this long can be among the slowest */
	struct address_range trace_run, entry_text;
	struct address_range
		locking_code[MAX_LOCKING_RANGES]; /* tracing and locking functions, sorted */
	struct spin_function spinning[MAX_SPIN_FUNCTIONS];
	struct page_layout pages;
	struct known_cache caches[MAX_KNOWN_CACHES];
} __line_aligned;

/* The ids of each table count from 1. Spares are ids that user space has given back. */
enum id_pool {
	POOL_ROWS,
	POOL_COARSE_ROWS,
	POOL_STACKS,
	NR_POOLS,
};

struct usage {
	__u32 fresh[NR_POOLS]; /* how many are handed out; may run past the table's size */
	__u32 faults;
	__u64 reused[NR_POOLS]; /* the place of the next spare */
	__s64 unplaced;		/* open waits that found no task slot */
} __line_aligned;

static __always_inline __u32 pool_size(const volatile struct settings *sizes, enum id_pool pool)
{
	return pool == POOL_ROWS   ? sizes->nr_rows :
	       pool == POOL_STACKS ? sizes->nr_stacks :
				     sizes->nr_coarse_rows;
}

/* Where the pool's ring of spares lies among all. NR_POOLS gives their end. */
static __always_inline __u32 pool_start(const volatile struct settings *sizes, enum id_pool pool)
{
	return (pool > POOL_ROWS ? sizes->nr_rows : 0) +
	       (pool > POOL_COARSE_ROWS ? sizes->nr_coarse_rows : 0) +
	       (pool > POOL_STACKS ? sizes->nr_stacks : 0);
}

/* The lower bits of a word of the index. See index.h. */
#define INDEX_ID_BITS 24
#define INDEX_ID_MASK ((1ULL << INDEX_ID_BITS) - 1)
#define INDEX_STACK   (1U << (INDEX_ID_BITS - 1)) /* it is a stack's id, not a row's */

enum counter {
	COUNT_ENDS,	   /* end events handled */
	COUNT_NO_TASK,	   /* no room to remember a wait */
	COUNT_BAD_TIME,	   /* an end before its begin */
	COUNT_LOST_END,	   /* a begin that did not fit the waits open */
	COUNT_LOST_BEGIN,  /* an end with no begin */
	COUNT_EARLY,	   /* an end whose wait began before tracing */
	COUNT_SHORT,	   /* below the minimum wait */
	COUNT_NO_CELL,	   /* in its row's sums, but not in its histogram */
	COUNT_SOLE_WRITER, /* a percpu-rwsem's writer that was traced with no other writer there */
	COUNT_NO_SAMPLE_SLOT,
	COUNT_CACHE_HITS,
	COUNT_CACHE_MISSES,
	COUNT_CACHE_CHECKS,
	COUNT_CACHE_MISMATCHES,
	NR_COUNTERS,
};

/* Stacks count from 1. A stack starts at the caller of the tracepoint's dispatcher. */
#define NO_STACK 0

struct stack_entry {
	__u64 nr_frames;
	__u64 frames[]; /* room for settings.frames_most */
};

#define NR_SAMPLE_SLOTS 1024

struct sample_entry {
	__u64 hash, count, type;
	struct stack_entry stack;
};

/* See stack_cache.h. */
#define NR_NODES 32768

struct stack_cache {
	__u32 generation; /* part of each tag, so that raising it empties the cache */
	__u32 anchors;	  /* the lowest place in words above the context, and << 8 the highest */
	__u64 nodes[NR_NODES] __line_aligned;
};

/* A task as lockstat's pid namespace sees it. Outside that, @pid is -1. */
struct task_name {
	__u64 birth; /* with @id, tells it from an earlier task of that id */
	__u32 id;    /* in the initial namespace */
	__s32 pid;
	char comm[COMM_LEN];
};

/*
 * Row 0 takes the waits that found no other. The next settings.nr_rows have the full key. Coarse
 * rows follow, for when those run out: they keep only stack, type and context.
 */
#define OVERFLOW_ROW 0
#define NO_ROW_YET   0xffffffff /* see needs_row_now() */

struct row_entry {
	__u64 lock, cgroup;
	struct task_name thread, process;
	__u32 stack;
	__u16 cpu;
	__u8 type; /* enum wait_kind */
	__u8 context;
};

/* One of the slowest waits. */
struct slow_entry {
	__u64 total; /* 0 while the place is free */
	__u64 start, failed;
	struct row_entry row;
	struct lock_facts facts;
	struct stack_entry stack;
};

struct sums {
	__u64 count, total, max;
	__u64 not_min; /* the minimum's complement, so that zeroed memory is an empty sum */
	__u64 spin, failed, overlap, overlap_spin;
};

/* One bucket of one row's histogram: row + 1, bucket and count in a word that atomics can claim. */
#define CELL_BUCKET_SHIFT 32
#define CELL_ROW_SHIFT	  40

/* A CPU's private sums for a busy row. Longer waits than its buckets cover can afford atomics. */
#define LOCAL_BUCKETS 78
#define LOCAL_WAYS    4
#define NR_LOCAL_SUMS 128

struct local_sums {
	__u64 owner; /* row + 1, or 0 */
	struct sums sums;
	__u32 buckets[LOCAL_BUCKETS];
};

/* Room to unwind in, and to search the stack: all nested calls share 512 bytes of BPF stack. */
#define CHUNK_WORDS 16

struct unwinding {
	__u32 first, end; /* the part of @frames that is kept */
	__u32 caller;
	bool is_enough; /* it has all the frames that are wanted, and the stack may go on */
	__u64 hash;
	__u64 frames[MAX_FRAMES + 1];
	__u64 chunk[CHUNK_WORDS];
};

enum hook {
	HOOK_BEGIN,
	HOOK_END,
	NR_HOOKS,
};

struct cpu_state {
	__u64 counters[NR_COUNTERS];
	__u64 skipped_lock;	 /* see skip_wait() */
	__u64 preempt_count;	 /* its address on this CPU, once known */
	__u64 scalars[NR_HOOKS]; /* for as_scalar(); one hook can interrupt the other */
	__u64 slow_floors[2];	 /* the shortest of each bank's slowest waits */
	__u32 adding;		 /* the end hook is writing to a bank */
	__u32 unchecked_hits;
	__u8 began[NR_CONTEXTS];
	struct cpu_waiters waiters;
	struct unwinding unwindings[NR_HOOKS][NR_CONTEXTS], sample;
	struct local_sums local_sums[2][NR_LOCAL_SUMS] __line_aligned;
} __line_aligned;

/* A task that has waited for a sleeping lock. While it has no wait open, another may take over. */
#define TASK_BUSY   1
#define TASK_PROBES 16 /* how far from the slot of its id a task may be */

struct task_state {
	__u64 owner;	  /* tid << 1 | TASK_BUSY, or 0 if never used */
	__u64 first_seen; /* the time of its first event */
	struct waiter waiter;
};

/* The tasks to report: a bit for each id in the initial pid namespace. */
struct targets {
	__u64 processes[MAX_PIDS / 64];
	__u64 threads[MAX_PIDS / 64];
};

enum snapshot_scope {
	SNAPSHOT_NAMES,	  /* all tasks, without their stacks */
	SNAPSHOT_STACKS,  /* all tasks */
	SNAPSHOT_WAITERS, /* those that have a sleeping wait open */
};

/* What the task iterator writes for each task. */
#define SNAPSHOT_FRAMES 32
#define SNAPSHOT_WORDS	64

struct task_record {
	struct task_name thread, process;
	__u64 address, cgroup;
	__u64 switches; /* how often it has gone to sleep */
	__u64 run_delay;
	__u32 parent; /* the id of its parent process */
	__u32 cpu;
	__u8 running; /* on a CPU, so its stack cannot be unwound */
	__u8 asleep;
	__u8 selected; /* by the task and cgroup filters */
	__u8 nr_frames;
	__u64 frames[SNAPSHOT_FRAMES]; /* the kernel leaves out scheduler and locking functions */
	__u64 words[SNAPSHOT_WORDS];   /* the top of the raw stack, where those can be found */
};
