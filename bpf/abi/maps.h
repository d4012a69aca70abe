/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* What the BPF programs and user space share: settings, and the layout of the maps. */
#pragma once

#include "bpf/abi/barrier.h"
#include "bpf/abi/buckets.h"
#include "bpf/abi/budget.h"
#include "bpf/abi/kinds.h"
#include "bpf/abi/objects.h"
#include "bpf/abi/pairing.h"
#include "bpf/abi/parts.h"
#include "bpf/abi/sleeps.h"
#include "bpf/abi/throttle.h"

#define COMM_LEN	   16
#define MAX_FILTERS	   64
#define MAX_CPUS	   8192
#define MAX_PIDS	   (1 << 22) /* PID_MAX_LIMIT */
#define MAX_ROWS	   4194304
#define MAX_FRAMES	   127 /* the default of kernel.perf_event_max_stack */
#define SHORT_WAITS	   4096
#define MAX_LOCKING_RANGES 512

/* Faults that tests inject. */
enum fault {
	FAULT_NONE,
	FAULT_DROP_BEGIN,
	FAULT_DROP_END,
	FAULT_CLOCK,
	FAULT_CACHE,
};

/* Facts about the running kernel that CO-RE cannot get from its BTF. */
struct kernel_facts {
	__s64 preempt_count; /* x86: its offset from the CPU's struct rq; 0 if unknown */
	__u32 hardirq_shift; /* the hardirq count's shift in the preempt count; 0 if unreadable */
	__u32 stack_top;     /* the offset of a task's user pt_regs from its stack base */
	__u32 pid_level;     /* of lockstat's pid namespace */
	__s32 cgroup_subsys; /* the cgroup v1 controller to use, or -1 for cgroup v2 */
	__u32 range_type;    /* the BTF id of struct range */
	__u64 pid_namespace;
};

struct address_range {
	__u64 start, end;
};

#define NO_OWNER_FIELD 0xffff

struct holder_settings {
	__u32 nr_entries;  /* each CPU's ring buffer size, a power of 2; 0 if holders are off */
	__u32 event_quota; /* while the throttle is at 0; see struct lock_watch */
	bool sites, cgroups;
	bool has_release;     /* the contended_release tracepoint */
	__u8 mmap_success_at; /* argument index in mmap_lock_acquire_returned; 0 for none */
	__u16 owner_offsets[MAX_WAIT_KINDS];
};

/* Offsets in the kernel's structures. User space looks them up, so it can say which is missing. */
struct user_settings {
	__u16 nr_frames; /* 0 if there are no user stacks */
	__u16 nr_files;
	__u16 page_shift;
	__u16 mm_root, mm_start_code;
	__u16 range_slots, arange_slots; /* in the two kinds of node of a maple tree */
	__u16 vma_start, vma_end, vma_mm, vma_flags, vma_pgoff, vma_file;
	__u16 file_inode, file_dentry, file_mount;
	__u16 inode_number, inode_sb, inode_size, inode_generation, inode_mtime;
	__u16 dentry_parent, dentry_name;
	__u16 mount_public, mount_root, mount_parent, mount_point;
	__u16 task_thread_pointer, task_exec_id, task_flags;
};

#define MAX_DELAY 10000000 /* nanoseconds */

struct delay {
	__u64 lock, ns;
};

/* Each is a set of WAIT_KIND_BIT()s. */
struct kind_sets {
	__u64 wanted;
	__u64 reading;	   /* such waiters are admitted together */
	__u64 user, other; /* the two groups of sleeps */
};

/* Read-only once loaded, so the verifier removes the code of disabled features. */
struct settings {
	struct kernel_facts kernel;
	__u32 parts;	  /* enum subject_part: the parts of a row's key */
	__u32 attributes; /* also in the key: a bit for each enum attribute */
	__u32 nr_rows, nr_coarse_rows, nr_stacks;
	__u32 nr_index_slots, nr_task_slots, nr_cells; /* powers of 2 */

	__u32 frames_kept;  /* counted from the lock's caller */
	__u32 frames_usual; /* how many to unwind to get those, in most cases */
	__u32 frames_most;  /* the capacity of a stored stack */
	__u32 frames_to_skip;
	bool skip_by_count;
	bool sample_spinning, sample_user_spinning;
	bool reuses_ids;
	bool user_locks, other_waits;
	__u32 nr_budget_slots;	  /* a power of 2; 0 without a budget */
	__u32 cache_check_period; /* one hit in this many is verified; 0 turns the cache off */

	bool filter_tasks, filter_cpus, filter_types_or_cpus;
	__u32 nr_locks, nr_cgroups;
	struct kind_sets kinds;
	__u64 min_wait, sample_period;
	struct address_range locks[MAX_FILTERS];
	__u64 cgroups[MAX_FILTERS];
	__u64 cpus[MAX_CPUS / 64];

	struct holder_settings holders;
	struct user_settings user;
	struct other_settings other;
	struct runtime_settings runtimes;
	struct throttle_settings throttle;
	__u32 nr_slowest, nr_slow_entries, nr_delays;
	struct delay delays[MAX_FILTERS];

	__u32 fault, fault_after, fault_count;

	__u8 kinds_by_flags[LOCK_FLAGS + 1]; /* of a begin event */
	__u8 short_buckets[SHORT_WAITS];     /* bucket_of(), as a table */
};

static __always_inline bool traces_sleeps(const volatile struct settings *settings)
{
	return settings->user_locks || settings->other_waits;
}

static __always_inline bool settings_have_cpu(const volatile struct settings *settings, __u32 cpu)
{
	return !settings->filter_cpus || (settings->cpus[cpu % MAX_CPUS / 64] >> cpu % 64 & 1);
}

enum phase {
	PHASE_OFF,
	PHASE_ON,
	PHASE_CLOSING, /* open waits may end, but new ones are ignored */
};

/* A function that spins without a tracepoint, and the kind of wait that it stands for. */
#define MAX_SPIN_FUNCTIONS 16

struct spin_function {
	struct address_range range;
	__u32 kind;
};

/* Written by user space while the hooks run. They write only @throttle, and that seldom. */
struct control {
	__u32 phase;
	__u32 buffer;	  /* which of the two sets of sums the hooks add to */
	__u64 slow_floor; /* only longer waits can be among the slowest */
	__u32 throttle;	  /* see throttle.h */
	__u32 allowance;  /* the share of each CPU that the hooks may take */
	__u32 mmap_hooks_run, resume_hook_runs;
	struct address_range trace_run, entry_text;
	struct address_range
		locking_code[MAX_LOCKING_RANGES]; /* tracing and locking functions, sorted */
	struct spin_function spinning[MAX_SPIN_FUNCTIONS];
	struct sleep_function sleeping[MAX_SLEEP_FUNCTIONS];
	struct page_layout pages;
	struct known_cache caches[MAX_KNOWN_CACHES];
} __line_aligned;

/* Each table's ids start at 1. User space returns unused ids through a free list. */
enum id_pool {
	POOL_ROWS,
	POOL_COARSE_ROWS,
	POOL_STACKS,
	NR_POOLS,
};

struct usage {
	__u32 fresh[NR_POOLS]; /* new ids allocated so far; may exceed the table's size */
	__u32 faults;
	__u32 nr_copies;	/* of user stacks, so far */
	__u64 reused[NR_POOLS]; /* the read position in the free list */
	__s64 unplaced; /* open waits with no task slot; all CPUs write it if the table is full */
} __line_aligned;

static __always_inline __u32 pool_size(const volatile struct settings *sizes, enum id_pool pool)
{
	if (pool == POOL_ROWS)
		return sizes->nr_rows;
	return pool == POOL_STACKS ? sizes->nr_stacks : sizes->nr_coarse_rows;
}

/* The index in free_ids at which the pool's free list starts. NR_POOLS gives the total size. */
static __always_inline __u32 pool_start(const volatile struct settings *sizes, enum id_pool pool)
{
	return (pool > POOL_ROWS ? sizes->nr_rows : 0) +
	       (pool > POOL_COARSE_ROWS ? sizes->nr_coarse_rows : 0) +
	       (pool > POOL_STACKS ? sizes->nr_stacks : 0);
}

/* The id in the lower bits of an index slot. See bpf/common/index.h. */
#define INDEX_ID_BITS 24
#define INDEX_ID_MASK ((1ULL << INDEX_ID_BITS) - 1)
#define INDEX_STACK   (1U << (INDEX_ID_BITS - 1)) /* it is a stack's id, not a row's */

enum counter {
	COUNT_ENDS,	   /* end events handled */
	COUNT_NO_TASK,	   /* no task slot to record a wait in */
	COUNT_BAD_TIME,	   /* an end before its begin */
	COUNT_LOST_END,	   /* an open wait whose end was lost */
	COUNT_LOST_BEGIN,  /* an end with no begin */
	COUNT_EARLY,	   /* an end whose wait began before tracing */
	COUNT_SHORT,	   /* below the minimum wait */
	COUNT_NO_CELL,	   /* in its row's sums, but not in its histogram */
	COUNT_SOLE_WRITER, /* a percpu-rwsem write that was traced with no other writer */
	COUNT_LOST_SAMPLE,
	COUNT_LOST_SLEEP,     /* no row for a sleep that is not known to be on a lock */
	COUNT_LOST_SLEEP_END, /* such a sleep whose end was lost */
	COUNT_NO_BUDGET_SLOT,
	COUNT_NO_USER_STACK, /* no id left for a user stack */
	COUNT_CACHE_HITS,
	COUNT_CACHE_MISSES,
	COUNT_CACHE_CHECKS,
	COUNT_CACHE_MISMATCHES,
	COUNT_HOOKS_NS,	  /* the time of all runs, estimated from those that were timed */
	COUNT_DETAILS_NS, /* the cost of the stacks and events that the throttle could save */
	COUNT_SAVED_NS,	  /* what the stacks that it has saved would have cost */
	NR_COUNTERS,
};

/* Stack ids start at 1. A stack starts at the caller of the tracepoint's dispatcher. */
#define NO_STACK 0
/* Added to a stack's id, to ask for a row that is marked as estimated. */
#define ESTIMATED_STACK (1U << 31)

struct stack_entry {
	__u8 nr_frames;
	__u8 user_status; /* enum user_status */

	/* Only a user stack has these, and at most one of them: */
	__u32 signature;   /* of the futex call that it makes */
	__u32 kernel_part; /* the id of the kernel stack that goes with it */

	__u64 frames[]; /* capacity: settings.frames_most, or settings.user.nr_frames */
};

/* See bpf/stacks/cache.h. */
#define NR_NODES 32768

/* The frame of the function that runs a program depends on the tracepoint. */
#define NR_DISPATCHERS	  8 /* a power of 2 */
#define SWITCH_DISPATCHER 4

struct stack_cache {
	__u32 generation; /* part of each tag, so incrementing it empties the cache */
	/* Anchor offsets from the context in words: lowest | highest << 8. */
	__u32 anchors[NR_DISPATCHERS];
	__u64 nodes[NR_NODES] __line_aligned;
};

/* A task as seen from lockstat's pid namespace. For a task outside it, @pid is -1. */
struct task_name {
	__u64 birth; /* start time, to distinguish tasks that reuse an @id */
	__u32 id;    /* in the initial namespace */
	__s32 pid;
	char comm[COMM_LEN];
};

/*
 * Row 0 collects the waits that got no other row. The next settings.nr_rows rows have the full key.
 * Coarse rows follow, used when those run out: their key is only stack, type and context.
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
	bool is_sample;	   /* its count is of samples of spinning, and its times mean nothing */
	bool is_estimated; /* a sample of sleeps, or waits that were given another's user stack */
};

/* One of the slowest waits. */
struct slow_entry {
	__u64 total; /* 0 while the slot is free */
	__u64 start;
	__u32 failed;
	__u32 user_stack;     /* the id of the frames that follow @stack */
	struct row_entry row; /* row.stack is set only for a sleep, whose @stack is empty */
	struct lock_facts facts;
	struct stack_entry stack;
};

struct sums {
	__u64 count, total, max;
	__u64 not_min; /* the minimum's complement, so that zeroed memory is an empty sum */
	__u64 spin, failed, overlap, overlap_spin;
};

/*
 * A cell is one bucket of one row's histogram. It packs row + 1, the bucket and the count into one
 * word, so that a compare-and-swap can claim it.
 */
#define CELL_BUCKET_SHIFT 32
#define CELL_ROW_SHIFT	  40

static __always_inline __u64 empty_cell(__u32 row, __u32 bucket)
{
	return (__u64)(row + 1) << CELL_ROW_SHIFT | (__u64)bucket << CELL_BUCKET_SHIFT;
}

/* Per-CPU sums of a busy row. Waits over 10 ms fit no bucket here, and can afford shared atomics. */
#define LOCAL_BUCKETS 78
#define LOCAL_WAYS    4
#define NR_LOCAL_SUMS 128

struct local_sums {
	__u64 owner; /* row + 1, or 0 */
	struct sums sums;
	__u32 buckets[LOCAL_BUCKETS];
};

/* The stack as the cache sees it, and the state of a walk over it. */
struct stack_view {
	__u64 context;	       /* the address of the BPF context, in the dispatcher's frame */
	__u64 outermost;       /* the address of the task's outermost return address */
	__u64 hash, last_step; /* of the frames so far, and of those before the last */
	__u32 dispatcher;

	/* Only while learning: */
	__u64 anchor; /* the address of the first return address */
	__u32 low_slot, searches;
	bool in_task;
};

/* Scratch space to unwind and search the stack. A BPF call chain has only 512 bytes of stack. */
#define CHUNK_WORDS 16

struct unwinding {
	__u32 first, end; /* the part of @frames that is kept */
	__u32 caller;
	__u8 extra_frames; /* more frames to keep, where the locking functions are not listed */
	__u8 dispatcher;   /* 0 for the contention tracepoints */
	bool is_enough;	   /* has all the wanted frames; the stack may be deeper */
	__u64 hash;
	struct stack_view view;
	__u64 frames[MAX_FRAMES + 1];
	__u64 chunk[CHUNK_WORDS];
};

/* Scratch space for the task that is being switched out. */
struct falling_asleep {
	struct futex_call call;
	struct other_wait other;
	struct managed_wait wait, other_wait;
	struct recent_object recent;
	__u64 candidate;   /* for the owner of its lock */
	__u64 scalar;	   /* for as_scalar() */
	__u64 fingerprint; /* of @call; see bpf/sleeps/deferred.h */
	struct unwinding unwinding;
} __line_aligned;

enum hook {
	HOOK_BEGIN,
	HOOK_END,
	NR_HOOKS,
};

/* What the hooks write at each event. No two CPUs share a cache line of it. */
struct cpu_state {
	__u64 counters[NR_COUNTERS];
	__u64 skipped_lock;	 /* see skip_wait() */
	__u64 preempt_count;	 /* its address on this CPU, once known */
	__u64 scalars[NR_HOOKS]; /* for as_scalar(); one hook can interrupt the other */
	__u64 slow_floors[2];	 /* the shortest of each buffer's slowest waits */
	__u32 adding;		 /* the end hook is writing to a buffer */
	__u32 unchecked_hits, untimed_runs;
	__u8 began[NR_CONTEXTS];
	struct cost_account account;
	struct cpu_waiters waiters;
	struct unwinding unwindings[NR_HOOKS][NR_CONTEXTS], sample;
	struct local_sums local_sums[2][NR_LOCAL_SUMS] __line_aligned;
} __line_aligned;

/*
 * A task that has waited for a sleeping lock. While it has no open wait, another task may take over
 * its slot. Other CPUs write the slot when they wake or switch to the task.
 */
#define TASK_BUSY   1
#define TASK_PROBES 16 /* how far a task may be from its home slot */

struct task_state {
	__u64 owner;	  /* tid << 1 | TASK_BUSY, or 0 if never used */
	__u64 first_seen; /* the time of its first event */
	struct waiter waiter;
	struct sleep sleep[]; /* one element if sleeps are traced, else none */
};

struct budget_slot {
	struct thread_times times;
	__u64 delay_before_wait; /* its run-queue delay as a wait for a kernel lock began */
	/* The thread's last sleep on a condition variable or a semaphore: */
	struct {
		__u32 place; /* a hash of its stack */
		bool is_open;
		bool has_turn,
			was_broadcast_to; /* it was woken by a thread that had passed that place */
		bool has_woken;		  /* it has woken such a thread itself since */
		bool has_led;		  /* it has waited for events since */
		__u64 start, resumed, run_delay;
		__u64 on_futexes, on_futex_since; /* see time_at_work() */
	} condition;
	__u64 woken, delay_when_woken; /* see budget_note_waking() */

	/* Once it has exited: */
	bool selected;
	struct task_name thread, process;
	__u64 cgroup;

	/* If the slot covers the teardown after the exit event, the counters at that event: */
	struct {
		__u64 time, running, runnable;
	} teardown;
};

/* The tasks to report: a bit for each id in the initial pid namespace. */
struct targets {
	__u64 processes[MAX_PIDS / 64];
	__u64 threads[MAX_PIDS / 64];
};

enum snapshot_scope {
	SNAPSHOT_NAMES,	  /* all tasks, without their stacks */
	SNAPSHOT_STACKS,  /* all tasks */
	SNAPSHOT_FIRST,	  /* all tasks, as tracing starts */
	SNAPSHOT_WAITERS, /* those that have a sleeping wait open */
	SNAPSHOT_ONE,	  /* the task that the iterator was opened on */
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
	__u8 in_futex; /* only with user locks */
	__u8 has_exited;
	__u8 is_stopped; /* by a signal, a debugger or a freezer */
	__u8 is_kernel_thread;
	struct thread_times times; /* only with a budget */
	struct {
		struct sleep_info info; /* 0 if the task is in none of the kernel's other waits */
		struct lock_facts facts;
		struct task_name owner; /* only its id, if it is gone */
		bool is_owner_alone;	/* in its process */
	} other;
	__u64 frames[SNAPSHOT_FRAMES]; /* the kernel leaves out scheduler and locking functions */
	__u64 words[SNAPSHOT_WORDS]; /* the top of the raw stack, which still has those functions */
};
