/* SPDX-License-Identifier: BSD-2-Clause */
/* A snapshot of the tasks in lockstat's pid namespace, taken with the task iterator. */
#pragma once

#include "hooks/tables.h"

/* Sorted by thread id in the initial pid namespace. */
struct snapshot {
	struct task_record *items;
	size_t nr;
	bool is_valid; /* a snapshot of only the waiters can be empty and valid */
};

void snapshot_declare(struct hooks *hooks);

/* The caller frees snapshot->items and reports any error. On error, the snapshot is empty. */
int snapshot_take(struct snapshot *snapshot, struct hooks *hooks, enum snapshot_scope scope);

/* Makes a replay's next snapshot the current one. Returns false if the step has no more. */
bool snapshot_advance(struct hooks *hooks);

const struct task_record *snapshot_find(const struct snapshot *snapshot, uint32_t tid);

/* Returns false if there is no task @pid. */
bool snapshot_take_one(struct task_record *task, struct hooks *hooks, int pid);

/* Opens the iterator @program on one task. Returns its descriptor, or -1. */
int open_task_iterator(const struct hooks *hooks, const char *program, int pid);
