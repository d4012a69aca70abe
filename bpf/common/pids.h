/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* From a thread's id to its task. */
#pragma once

#include "bpf/common/task.h"

/* An xarray node has 64 slots, and a pointer to a node is tagged with 2 in its low bits. */
#define XA_SLOTS	    64
#define XA_NODE_TAG	    2
#define MAX_PID_TREE_HEIGHT 4

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pid_namespace {
	struct {
		struct {
			void *xa_head;
		} idr_rt;
	} idr;
};

struct xa_node {
	unsigned char shift;
	void *slots[1];
};

#pragma clang attribute pop

/* The task that is @id in the pid namespace of @upid, or 0. No helper does this before 6.13. */
__noinline __u64 find_thread(__u64 upid, __u32 id)
{
	__u64 entry = peek_field(peek_field(upid, struct upid, ns), struct pid_namespace,
				 idr.idr_rt.xa_head);

	for (int i = 0; i < MAX_PID_TREE_HEIGHT && (entry & 3) == XA_NODE_TAG; i++) {
		__u64 node = entry - XA_NODE_TAG;
		__u64 slot = (id >> (peek_field(node, struct xa_node, shift) & 31)) % XA_SLOTS;

		entry = peek_field(node + slot * sizeof(void *), struct xa_node, slots);
	}
	entry = entry ? peek_field(entry, struct pid, tasks) : 0;
	if (!entry)
		return 0;
	return entry - kernel_offset(struct task_struct, pid_links);
}
