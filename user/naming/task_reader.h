/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reading a process's memory through a task iterator. Unlike /proc/PID/mem, that never waits for an
 * mmap_lock or a FUSE server, and cannot be led to another process by a reused pid.
 */
#pragma once

#include "hooks/hooks.h"
#include "runtimes/process.h"

struct task_reader {
	struct process_memory memory;
	struct memory_request *request;
	uint64_t space;
	int iterator;
	bool is_gone;
	uint64_t patient_from;	 /* until then, a read is not repeated while mmap_lock is held */
	uint64_t *nr_busy_reads; /* counts those that fail for that reason */
};

/* For the process that has the anonymous code @file. @reader must not move afterwards. */
void task_reader_open(struct task_reader *reader, const struct hooks *hooks,
		      const struct user_file *file, uint64_t *nr_busy_reads);
void task_reader_close(struct task_reader *reader);

/* Translates the id that a thread has in its own pid namespace to lockstat's. -1 if that fails. */
int task_reader_pid(struct task_reader *reader, uint32_t thread_id);
