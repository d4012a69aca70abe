/* SPDX-License-Identifier: BSD-2-Clause */
/* The tasks of lockstat's pid namespace, as the task iterator finds them. */
#pragma once

#include "capture/hooks/hooks.h"

/* Sorted by the hooks' id. */
struct snapshot {
	struct task_record *items;
	size_t nr;
	bool is_valid; /* a survey of only the waiters can be empty and valid */
};

/* The caller frees survey->items, and reports an error. After one, the survey is empty. */
int snapshot_take(struct snapshot *snapshot, struct hooks *hooks, enum snapshot_scope scope);

const struct task_record *snapshot_find(const struct snapshot *snapshot, uint32_t tid);
