/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Wait events: a word in which a program, such as PostgreSQL, publishes what it waits for. */
#pragma once

#include "bpf/common/index.h"
#include "bpf/common/memory.h"

#define NR_EVENT_PROGRAMS 16

/* Where a program's wait event is, learned from a classified stack. One word, so it cannot tear. */
union event_program {
	struct {
		__u32 event_at;
		__u32 rule : 8, tag : 24; /* the tag is from a hash of the program's file */
	};
	__u64 word;
};

#define TAG_SHIFT 40

__u64 event_programs[NR_EVENT_PROGRAMS] __line_aligned;

static __always_inline __u64 hash_program(__u64 mm)
{
	__u64 inode = peek_field(peek_field(mm, struct mm_struct, exe_file), struct file, f_inode);

	return hash_mix(inode, peek_field(inode, struct inode, i_ino));
}

static __always_inline void learn_event_offset(struct sleep_info info)
{
	__u64 hash = hash_program(peek_field(bpf_get_current_task(), struct task_struct, mm));
	const union event_program program = { .event_at = info.event_at,
					      .rule = info.rule,
					      .tag = hash >> TAG_SHIFT };

	WRITE_IF_CHANGED(event_programs[hash % NR_EVENT_PROGRAMS], program.word);
}

/* Reads the wait event, if the program has one. Returns true if it rules out polling for a lock. */
static __always_inline bool read_event(struct futex_word *word)
{
	__u64 mm = peek_field(bpf_get_current_task(), struct task_struct, mm);
	__u64 hash = hash_program(mm), pointer;
	const union event_program known = { .word = READ_ONCE(
						    event_programs[hash % NR_EVENT_PROGRAMS]) };
	const volatile struct lock_probe *probe = &settings.runtimes.probes[known.rule];

	if (known.tag != hash >> TAG_SHIFT || !known.event_at)
		return false;
	pointer =
		peek_user(peek(mm + settings.user.mm_start_code) + known.event_at, sizeof(pointer));
	word->event = peek_user(pointer, sizeof(word->event));
	return word->event && (word->event & probe->event_mask) != probe->lock_event;
}
