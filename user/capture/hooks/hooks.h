/* SPDX-License-Identifier: BSD-2-Clause */
/* The loaded BPF programs, with their maps mapped into memory. Freeing them detaches everything. */
#pragma once

#include "bpf/abi/holder_events.h"
#include "bpf/abi/user_stacks.h"
#include "bpf/waits/attributes.h"
#include "kernel/kernel.h"
#include "profile/profile.h"

struct mapping {
	void *start;
	size_t size;
};

/* The builds of the hooks. Each uses one kfunc more than the one before. */
enum hooks_build {
	HOOKS_PLAIN,
	HOOKS_DIRECT,
	HOOKS_SLAB,
};

/* The last snapshot in a replay. */
struct replayed_snapshot {
	vec(struct task_record) tasks;
	int error;
};

struct hooks {
	enum hooks_build build; /* the one that was loaded */
	struct kernel *kernel;
	struct event_log *log;	 /* the kernel's */
	struct symbols *symbols; /* for that log; NULL before tracing starts */
	struct settings settings;
	struct control *control;
	struct usage *usage;

	struct cpu_state *cpus;
	unsigned int nr_cpus;
	char *tasks;
	__u64 *task_addresses;	 /* by slot, in a pid namespace */
	struct targets *targets; /* NULL if tasks are not filtered */
	struct row_entry *rows;
	struct lock_facts *lock_facts;	       /* by row, if rows have locks */
	struct row_attributes *row_attributes; /* by row, if rows have any */
	struct sums *row_sums;
	__u64 *cells, *index_slots, *free_ids;
	char *stacks, *slow_waits;
	struct held_locks_hint *held_locks;
	struct lock_watch *lock_watches;
	struct holder_ring *holder_rings;
	struct holder_event *holder_events;
	struct ring_pause *ring_pause;
	struct user_file *user_files;
	struct rule_entry *unwind_rules;
	struct user_copy *stack_copies;
	struct sleeper_request *sleeper;
	struct sleep_info *sleep_infos;
	__u32 *pending_stacks;
	struct restarts *restarts; /* for each CPU */
	__u64 *restart_suspects;
	__u32 *budget_keys;
	struct budget_slot *budget_slots;
	struct pending_sleeps *pending_sleeps;
	struct first_run *first_runs;

	struct hooks_bpf *skeleton; /* NULL in a replay */
	vec(struct mapping) mappings;

	/* What a replay has in no table: */
	struct replayed_snapshot all_tasks, waiting_tasks;
	vec(struct logged_id) freed_ids;
};

/* Loads and attaches. The hooks do nothing until hooks_set_phase(). */
struct hooks *hooks_new(struct kernel *kernel, const struct settings *settings,
			enum hooks_build build);
/* The same tables in plain memory, which capture/replay/feed.h fills in place of the programs. */
struct hooks *hooks_new_for_replay(struct kernel *kernel, const struct settings *settings);
void hooks_free(struct hooks *hooks);

void hooks_set_phase(struct hooks *hooks, enum phase phase);

/* Attaches or detaches the hooks on the mmap_lock's tracepoints, which must be loaded. */
void hooks_run_mmap_hooks(struct hooks *hooks, bool run);

/* Attaches or detaches the hook on all system calls. Returns whether it is attached. */
bool hooks_count_restarts(struct hooks *hooks, bool count);

bool hooks_have_lock_facts(const struct hooks *hooks);

/* The sizes of the entries that depend on the settings. */
size_t hooks_stack_size(const struct hooks *hooks);
size_t hooks_task_size(const struct hooks *hooks);
size_t hooks_slow_size(const struct hooks *hooks);

/* The capacity of the row table, including the overflow row and the coarse rows. */
uint32_t hooks_nr_rows(const struct hooks *hooks);

/* How many of the pool's ids, from its first on, have ever been handed out. */
uint32_t hooks_nr_taken_ids(const struct hooks *hooks, enum id_pool pool);

struct task_state *hooks_task_slot(const struct hooks *hooks, size_t index);
struct stack_entry *hooks_stack(const struct hooks *hooks, uint32_t id);

struct slow_entry *hooks_slow_wait(const struct hooks *hooks, unsigned int cpu, uint32_t buffer,
				   uint32_t i);

const struct bpf_program *hooks_sampler(const struct hooks *hooks);

/* NULL if the hooks have seen no event of a sleeping lock from that task. */
const struct task_state *hooks_task(const struct hooks *hooks, uint32_t tid);

/* Likewise, for the waits that are seen as sleeps. */
const struct task_state *hooks_sleeper(const struct hooks *hooks, uint32_t tid);

/* When a thread of the first snapshot first ran after that. 0 if it has not, or it is not known. */
uint64_t hooks_first_run(const struct hooks *hooks, uint32_t tid);

/* @wait must be one of the hooks' own, and a sleep. */
static inline const struct sleep *hooks_sleep_of(const struct wait *wait)
{
	return ((const struct task_state *)((const char *)wait -
					    offsetof(struct task_state, waiter.outer)))
		->sleep;
}

/* All waiters: first one for each task slot, then one for each context of each CPU. */
size_t hooks_nr_waiters(const struct hooks *hooks);
struct waiter *hooks_waiter(const struct hooks *hooks, size_t i);

/* The sum over all CPUs. */
uint64_t hooks_counter(const struct hooks *hooks, enum counter counter);

/* The kernel's own statistics for a hook, from struct bpf_prog_info. */
struct hook_usage {
	uint64_t recursion_misses;
	uint64_t runs, run_time; /* 0 unless BPF statistics are enabled */
};

struct hook_usage hooks_usage(const struct hooks *hooks, enum hook hook);

/* The total recursion misses of the programs that track holders and sleeps. */
uint64_t hooks_holder_misses(const struct hooks *hooks);

/* A descriptor from which to read a struct task_record for each task, or a negative errno. */
int hooks_open_snapshot(struct hooks *hooks, enum snapshot_scope scope);

/* Fills the copy SLEEPER_COPY and @hooks->sleeper, unless the task has run or is gone. Only with user stacks. */
void hooks_copy_sleeper(struct hooks *hooks, const struct sleeping_task *task);
