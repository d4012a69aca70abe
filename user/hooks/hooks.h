/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The BPF programs and their tables. Each source adds those that it needs, by their names in bpf/. Then
 * all are loaded at once, and the tables are mapped into memory. Freeing the hooks detaches everything.
 *
 * A replay loads nothing. Its tables are plain memory, which capture/feed.h fills.
 */
#pragma once

#include "bpf/abi/holder_events.h"
#include "bpf/abi/user_stacks.h"
#include "bpf/waits/attributes.h"
#include "kernel/kernel.h"
#include "profile/profile.h"

/* The builds of the hooks. Each uses one kfunc more than the one before. */
enum hooks_build {
	HOOKS_PLAIN,
	HOOKS_DIRECT,
	HOOKS_SLAB,
};

struct replayed_snapshot {
	vec(struct task_record) tasks;
	int error;
	bool is_of_waiters;
};

struct hooks {
	struct kernel *kernel;
	struct event_log *log;	  /* same as kernel->log */
	struct symbols *symbols;  /* for logging; NULL before tracing starts */
	struct settings settings; /* sources may change them until the hooks are loaded */
	unsigned int nr_cpus;
	struct hooks_object *object;

	/* The tables that all sources share; see tables.h. */
	struct control *control;
	struct usage *usage;
	struct cpu_state *cpus;
	char *tasks, *stacks;
	__u64 *task_addresses; /* by slot, in a pid namespace */
	struct row_entry *rows;
	struct lock_facts *lock_facts;	       /* by row, if rows have locks */
	struct row_attributes *row_attributes; /* by row, if rows have any */

	/* Only in a replay, for the records that belong in no map: */
	vec(struct replayed_snapshot) snapshots; /* logged for this step, and not yet taken */
	struct replayed_snapshot all_tasks, waiting_tasks; /* the last ones that were taken */
	vec(struct logged_id) freed_ids;
};

struct hooks *hooks_new(struct kernel *kernel, const struct settings *settings);
void hooks_free(struct hooks *hooks);

/* A map that is not added gets one entry, and a program that is not added is not loaded. */
void hooks_add_table(struct hooks *hooks, const char *name, size_t nr, size_t entry_size);
/* Sets the size of a map that user space does not read, without mapping it. */
void hooks_size_table(struct hooks *hooks, const char *name, size_t nr);
void hooks_add_variable(struct hooks *hooks, const char *name, size_t size);

enum program_flag {
	PROGRAM_ATTACHED_LATER = 1 << 0,
	PROGRAM_SEES_HOLDERS = 1 << 1, /* holders may be wrong if the kernel skips it */
};

/* Several sources may add the same program. */
void hooks_add_program(struct hooks *hooks, const char *name, uint32_t flags);

/* Loads and attaches. The hooks do nothing until hooks_set_phase(). */
int hooks_load(struct hooks *hooks);
/* For a replay, instead of hooks_load(): allocates the tables in plain memory. */
void hooks_allocate(struct hooks *hooks);
enum hooks_build hooks_loaded_build(const struct hooks *hooks);

/* The address of a table or variable, valid until hooks_free(). NULL if no source added it. */
void *hooks_table(const struct hooks *hooks, const char *name);

/* These return NULL if the program is not loaded, or not attached. */
struct bpf_program *hooks_program(const struct hooks *hooks, const char *name);
struct bpf_link *hooks_link(const struct hooks *hooks, const char *name);

/* Returns false if the program was not added, or cannot be attached. */
bool hooks_attach(struct hooks *hooks, const char *name);
void hooks_detach(struct hooks *hooks, const char *name);

/* The kernel's own statistics for a hook, from struct bpf_prog_info. */
struct hook_usage {
	uint64_t recursion_misses;
	uint64_t runs, run_time; /* 0 unless BPF statistics are enabled */
};

struct hook_usage hooks_usage(const struct hooks *hooks, enum hook hook);
/* The total recursion misses of the programs with PROGRAM_SEES_HOLDERS. */
uint64_t hooks_holder_misses(const struct hooks *hooks);
