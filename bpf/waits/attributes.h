/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Attributes: small facts about the waiting task or its CPU, each of which is a key. The hooks read
 * one as two words, and user/capture/attributes.c turns those into a name. Only the first part of
 * this file compiles for the host.
 */
#pragma once

#include <linux/types.h>

enum attribute {
	ATTRIBUTE_NODE,
	ATTRIBUTE_COMM,
	NR_ATTRIBUTES,
};

struct attribute_value {
	__u64 words[2];
};

struct row_attributes {
	struct attribute_value values[NR_ATTRIBUTES];
};

#ifdef __bpf__
#include "bpf/common/task.h"

static __always_inline void read_comm(struct attribute_value *value)
{
	struct task_struct *task = bpf_get_current_task_btf();

	/* Each CPU's idle task has a name of its own, but they are reported as one. */
	if (!task->pid)
		return;
	value->words[0] = *(__u64 *)task->comm;
	value->words[1] = *(__u64 *)(task->comm + sizeof(__u64));
}

/* @value starts as zeroes. Outside a task's context, the current task is a bystander. */
static __always_inline void read_attribute(enum attribute attribute, bool in_task,
					   struct attribute_value *value)
{
	if (attribute == ATTRIBUTE_NODE)
		value->words[0] = bpf_get_numa_node_id();
	else if (attribute == ATTRIBUTE_COMM && in_task)
		read_comm(value);
}
#endif
