/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* What a PostgreSQL backend says that it waits for. */
#pragma once

#include "bpf/common/index.h"
#include "bpf/common/memory.h"

#define NR_EVENT_PROGRAMS 16

/* Learned from classes: a hash of a program's file in the upper half, and its event_at in the lower. */
__u64 event_programs[NR_EVENT_PROGRAMS] __line_aligned;

static __always_inline __u64 hash_program(__u64 mm)
{
	__u64 inode = peek_field(peek_field(mm, struct mm_struct, exe_file), struct file, f_inode);

	return hash_mix(inode, peek_field(inode, struct inode, i_ino));
}

static __always_inline void learn_event_offset(__u32 event_at)
{
	__u64 hash = hash_program(peek_field(bpf_get_current_task(), struct task_struct, mm));

	WRITE_IF_CHANGED(event_programs[hash % NR_EVENT_PROGRAMS], hash >> 32 << 32 | event_at);
}

/* Returns 0 if the current task's program is not known to have events. */
static __always_inline __u32 read_event(void)
{
	__u64 mm = peek_field(bpf_get_current_task(), struct task_struct, mm),
	      hash = hash_program(mm);
	__u64 known = READ_ONCE(event_programs[hash % NR_EVENT_PROGRAMS]);

	if ((known ^ hash) >> 32)
		return 0;
	return peek_user(
		peek_user(peek(mm + settings.user.mm_start_code) + (__u32)known, sizeof(__u64)),
		sizeof(__u32));
}
