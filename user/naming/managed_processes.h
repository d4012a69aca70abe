/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finding out which processes are managed ones (bpf/abi/managed.h), and giving the hooks their
 * layouts. A process is known by the file id of its anonymous code.
 */
#pragma once

#include "naming/task_reader.h"
#include "naming/user_files.h"
#include "runtimes/managed.h"
#include "runtimes/managed_threads.h"

struct managed_waits {
	struct managed_wait *items;
	size_t nr, room;
};

struct managed_process {
	const struct managed_ops *ops; /* NULL unless the process has a runtime's library */
	void *vm;
	/* Its layout is NULL until that is found, and once the process is gone. */
	struct managed_view view;
	struct task_reader reader;
	struct thread_search search;
	const struct moved_object *moves; /* the table of the hooks */
	uint32_t file;
	struct user_mapping code; /* of the runtime's file */
	uint64_t bias;		  /* of that file */
	int pid;
	bool has_threadless_waits;
	bool was_read; /* it had a layout when it exited */

	/* For notified_threads_find(): */
	struct thread_addresses threads;
	struct thread_addresses waiting; /* those that were seen to wait at a monitor */
	struct managed_waits locks;	 /* those whose conditions were seen to be waited at */
	uint64_t listed_at, list;

	/* For fibers_find(): */
	uint64_t checked_at, nr_runnable;
	bool is_left_out; /* by the filters */

	/* While the layout is not known: */
	uint64_t first_look, next_look;
	unsigned int nr_looks;
};

void managed_processes_declare(struct hooks *hooks);
struct managed_processes *managed_processes_new(struct hooks *hooks, struct user_files *files);
void managed_processes_free(struct managed_processes *processes);

/* @copy passes through the anonymous code @file. Returns NULL unless its process has a layout. */
struct managed_process *managed_processes_examine(struct managed_processes *processes,
						  uint32_t file, const struct user_copy *copy);

/*
 * @copy passes through @mapping of a file. If that has a runtime whose processes need not run anonymous
 * code, examines this one, and has the hooks copy a stack of each other.
 */
void managed_processes_notice(struct managed_processes *processes,
			      const struct user_mapping *mapping, const struct user_copy *copy);

/* The process that @copy is of, or NULL unless that has a layout. */
struct managed_process *managed_processes_of(struct managed_processes *processes,
					     const struct user_copy *copy);

/* Whether it runs generated code, and its threads wait as bpf/abi/managed_locks.h has it. */
static inline bool process_is_compiled(const struct managed_process *process)
{
	return process && process->view.layout && !process->ops->scripts && !process->ops->fibers;
}

/* The process that the managed frame @word is of, or NULL. It may be gone. */
struct managed_process *managed_processes_find(const struct managed_processes *processes,
					       uint64_t word);

/* The process that has the layout at @index, or NULL. */
struct managed_process *managed_processes_at(const struct managed_processes *processes,
					     size_t index);

/* How many reads of their memory have failed because mmap_lock was held. */
uint64_t managed_processes_nr_busy_reads(const struct managed_processes *processes);

/* Call it about once a second, and after user_files_sweep(). */
void managed_processes_expire(struct managed_processes *processes);

/* Adds to @profile that the waits of some processes cannot be seen. */
void managed_processes_report(struct managed_processes *processes, struct profile *profile);
