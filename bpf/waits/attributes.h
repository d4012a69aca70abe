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

/* @value starts as zeroes. Outside a task's context, the current task is a bystander. */
static __always_inline void read_attribute(enum attribute attribute, bool in_task,
					   struct attribute_value *value)
{
	if (attribute == ATTRIBUTE_NODE)
		value->words[0] = bpf_get_numa_node_id();
}
#endif
