/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * The records of an event log: all that capture takes from the hooks and from the machine.
 * user/eventlog/ writes and reads them as text, by the names that they have here.
 */
#pragma once

#include "bpf/abi/holder_events.h"
#include "bpf/abi/user_stacks.h"
#include "bpf/waits/attributes.h"

#define LOGGED_NAME_SIZE 512
#define LOGGED_LINES	 16

struct logged_step {
	__u8 unused;
};

struct logged_number {
	__u64 id, value;
};

struct logged_name {
	__u64 id;
	char text[LOGGED_NAME_SIZE];
};

struct logged_machine {
	__u64 id;
	char host[65], release[65], build_id[129];
	__u32 nr_cpus, pid_level, hardirq_shift;
	__u32 nr_rows, nr_stacks, nr_task_slots;
	__u64 tick_seed;
};

/* What was traced. If a log lacks this record, the replay's own options are assumed. */
struct logged_options {
	__u64 id;
	char command_line[LOGGED_NAME_SIZE];
	__u32 keys;
	bool user_locks, other_waits, budget, has_intervals, has_tasks;
};

struct logged_usage {
	__u64 id; /* enum hook */
	__u64 recursion_misses, runs, run_time;
};

struct logged_symbol {
	__u64 id; /* its address */
	__u32 size;
	char name[LOGGED_NAME_SIZE], module[64];
};

struct logged_lock {
	__u64 id; /* the tracepoint's address ^ the lock's incarnation ^ the kind of wait */
	__u64 address, inode;
	__u32 device;
	char name[LOGGED_NAME_SIZE], instance[LOGGED_NAME_SIZE], path[LOGGED_NAME_SIZE];
	char caches[LOGGED_NAME_SIZE];
};

struct logged_frame {
	__u64 id; /* as in a user stack */
	__u64 address, offset;
	char function[4 * LOGGED_NAME_SIZE], path[LOGGED_NAME_SIZE], build_id[129];
};

struct logged_source {
	__u64 id; /* of its frame */
	struct {
		char function[LOGGED_NAME_SIZE], file[LOGGED_NAME_SIZE];
		__u32 line;
	} lines[LOGGED_LINES];
};

/* A struct stack_entry, with room for its frames. */
struct logged_frames {
	__u8 nr_frames, user_status;
	__u32 signature;
	__u32 kernel_part;
	__u64 frames[MAX_FRAMES];
};

/* The last answer of copy_sleeper(), in user/naming/sleeper_copies.c, with the stack unwound. */
struct logged_sleeper {
	__u64 id; /* its pid */
	bool is_asleep, was_notified;
	bool is_polled; /* the fibers of its process are read */
	__u32 copy_size;
	struct sleeper_request answer;
	char thread_name[LOGGED_NAME_SIZE]; /* as a managed runtime has it */
	struct logged_frames stack;
};

/* What a thread's slot had when it was read within a step. */
struct logged_open_sleep {
	__u64 id; /* its thread id */
	bool is_open;
	__u8 class; /* enum sleep_class */
};

struct logged_task {
	__u64 id; /* its pid */
	bool is_there;
	struct task_record task;
};

/* A round of user/sources/waits/rounds.h. */
struct logged_round {
	__u64 id;  /* 0 for threads, 1 for fibers */
	__u64 gap; /* the time since the one before, or 0 if this step has no round */
	__u32 nr_sightings;
};

/* A thread that such a round has found waiting. */
struct sighting {
	__u64 id; /* its index in the round */
	__u64 lock;
	__s32 pid, owner; /* the latter is -1 if it is unknown */
};

/* What a round of user/sources/fibers/source.c has found in a process: the waiters that follow it. */
struct logged_fibers {
	__u64 id; /* its index in the round */
	__s32 pid;
	__u32 nr_waiters;
	__u64 space, nr_runnable;
	char name[32];
};

/* Fibers that wait in one queue with one stack. Numbers of fibers are in FIBER_UNITs. */
struct logged_fiber_wait {
	__u64 id; /* its index in the round */
	__u64 queue, lock, variable;
	__u64 number, first_sleep;
	__u32 kind;
	struct logged_frames stack;

	__u32 holder_state;
	__u32 site_depth; /* of the frame in @holder that has taken the lock, at @site */
	__u64 site;
	struct logged_frames holder;
};

struct logged_row {
	__u64 id;
	struct row_entry row;
	struct lock_facts facts;
	struct row_attributes attributes;
};

struct logged_stack {
	__u64 id;
	struct sleep_info info; /* only if the hooks classified the stack */
	struct logged_frames stack;
};

struct logged_waiter {
	__u64 id; /* as for hooks_waiter() */
	struct waiter waiter;
	/* Only for a task: */
	__u64 owner, first_seen, task_address;
	struct sleep sleep;
};

struct logged_watch {
	__u64 id;
	__u64 waiters, sampled_lock, due, holder;
	__u8 type;
};

struct logged_sums {
	__u32 row;
	struct sums sums;
};

struct logged_cell {
	__u32 row, bucket, count;
};

struct logged_slow_wait {
	__u64 total, start;
	__u32 failed, user_stack;
	struct row_entry row;
	struct lock_facts facts;
	struct logged_frames stack;
};

struct logged_snapshot {
	__u32 scope;
	__s32 error;
};

struct logged_id {
	__u32 pool, id;
};

/*
 * Facts hold until one of the same kind and @id replaces them. Table entries are logged when they
 * change, and events when they are taken. All three come before the step in which capture uses them.
 * A fact that changes within a step follows a "later" record.
 */
/* clang-format off */
#define FOR_EACH_RECORD(X) \
	/* Facts */ \
	X(MACHINE, machine, logged_machine) \
	X(OPTIONS, options, logged_options) \
	X(FEATURE, feature, logged_number)		/* by enum feature */ \
	X(MARKER, marker, logged_number)		/* by enum marker */ \
	X(KERNEL_WORD, kernel_word, logged_number)	/* by address */ \
	X(SPINLOCKS, spinlocks, logged_number) \
	X(PAGE_ORIGIN, page_origin, logged_number) \
	X(ONLINE_CPUS, online_cpus, logged_number) \
	X(STEAL_TIME, steal_time, logged_number) \
	X(CPU_TIME, cpu_time, logged_number) \
	X(IDLE_TIME, idle_time, logged_number) \
	X(OWN_CPU_TIME, own_cpu_time, logged_number) \
	X(TO_WALL_CLOCK, to_wall_clock, logged_number) \
	X(SAMPLE_HZ, sample_hz, logged_number) \
	X(SAMPLES_CYCLES, samples_cycles, logged_number) \
	X(COUNTER, counter, logged_number)		/* by enum counter */ \
	X(USAGE, usage, logged_usage) \
	X(HOLDER_MISSES, holder_misses, logged_number) \
	X(DROPPED_EVENTS, dropped_events, logged_number) \
	X(DISCARDED_EVENTS, discarded_events, logged_number) \
	X(RESTART_SUSPECTS, restart_suspects, logged_number) \
	X(RESTARTS, restarts, logged_number)		/* by system call */ \
	X(RESTARTER, restarter, logged_name)		/* by system call */ \
	X(CGROUP, cgroup, logged_name) \
	X(CONTAINER, container, logged_name)		/* by cgroup */ \
	X(POD, pod, logged_name)			/* likewise */ \
	X(LOCK, lock, logged_lock) \
	X(BARE_LOCK, bare_lock, logged_lock)		/* named by its address alone */ \
	X(FRAME, frame, logged_frame) \
	X(SOURCE, source, logged_source) \
	X(CALLEE, callee, logged_name)			/* by frame */ \
	X(LOOP, loop, logged_number)			/* an enum loop_kind, by frame */ \
	X(LEADS_TO_CALL, leads_to_call, logged_number)	/* by frame */ \
	X(INFERENCE, inference, logged_number)		/* in order; see user/sources/sleeps/turns.c */ \
	X(VARIABLE, variable, logged_name)		/* by file and offset */ \
	X(WAIT_EVENT, wait_event, logged_name) \
	X(NR_METHODS, nr_methods, logged_number)	/* in a managed frame, whose ids follow its own */ \
	X(CLASS, class, logged_name) \
	X(THREADLESS, threadless, logged_name)		/* an activity, by pid */ \
	X(SLEEPER, sleeper, logged_sleeper) \
	X(ONE_TASK, one_task, logged_task) \
	X(ROUND, round, logged_round) \
	X(FIRST_RUN, first_run, logged_number)		/* by thread id */ \
	X(WATCHED_RUN, watched_run, logged_number)	/* likewise */ \
	X(SEEN_BY_HOOKS, seen_by_hooks, logged_number) \
	X(BUSY_READS, busy_reads, logged_number) \
	X(OPEN_SLEEP, open_sleep, logged_open_sleep) \
	X(SIGHTING, sighting, sighting) \
	X(FIBERS, fibers, logged_fibers) \
	X(FIBER_WAIT, fiber_wait, logged_fiber_wait) \
	X(OWNER, owner, logged_number)			/* a pid, by that of a waiter */ \
	/* Table entries */ \
	X(SYMBOL, symbol, logged_symbol) \
	X(ROW, row, logged_row) \
	X(STACK, stack, logged_stack) \
	X(WAITER, waiter, logged_waiter) \
	X(WATCH, watch, logged_watch) \
	/* Events */ \
	X(CLOCK, clock, logged_number)			/* each reading, in order */ \
	X(LATER, later, logged_number)			/* the step's readings of the old value */ \
	X(SUMS, sums, logged_sums) \
	X(CELL, cell, logged_cell) \
	X(SLOW_WAIT, slow_wait, logged_slow_wait) \
	X(HOLDER_EVENT, holder_event, holder_event) \
	X(HOLDER_LOSS, holder_loss, ring_pause) \
	X(PENDING_SLEEPS, pending_sleeps, pending_sleeps) \
	X(EXIT, exit, budget_slot) \
	X(SNAPSHOT, snapshot, logged_snapshot)		/* each one, in order; its tasks follow */ \
	X(TASK, task, task_record) \
	X(FREED, freed, logged_id) \
	/* Steps */ \
	X(START, start, logged_step) \
	X(DRAIN, drain, logged_step) \
	X(POLL, poll, logged_step) \
	X(CUT, cut, logged_step) \
	X(FINISH, finish, logged_step)
/* clang-format on */

#define RECORD_KIND(kind, member, type)	  RECORD_##kind,
#define RECORD_MEMBER(kind, member, type) struct type member;

enum record_kind {
	FOR_EACH_RECORD(RECORD_KIND) NR_RECORD_KINDS
};

#define NR_FACT_KINDS RECORD_SYMBOL

union record {
	FOR_EACH_RECORD(RECORD_MEMBER)
};
