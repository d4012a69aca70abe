/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Telling the kernel's other waits from I/O and from idling. */
#pragma once

#include "bpf/sleeps/objects.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD	     0x400

#define UNCLASSIFIED_IN_KERNEL                               \
	((struct verdict){ .class = SLEEP_UNCLASSIFIED,      \
			   .lock_flags = UNCLASSIFIED_FLAGS, \
			   .traits = SLEEP_MAY_BE_IO })

struct innermost_frames {
	__u64 frames[SLEEP_FRAMES];
};

static __always_inline bool is_in_iowait(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD(task, in_iowait);
}

/* Whether a sleep in that @state is worth a stack. */
static __always_inline bool may_be_other_wait(struct task_struct *task, __u32 state)
{
	__u32 number;

	if (state & TASK_UNINTERRUPTIBLE)
		return !(state & TASK_NOLOAD);
	number = state & TASK_INTERRUPTIBLE ? syscall_word(task, NUMBER_WORD) : 0;
	return number == __NR_flock || number == __NR_fcntl || number == __NR_semop ||
	       number == __NR_semtimedop;
}

/* Returns the word of a verdict. */
__noinline __u64 classify_frames(const struct innermost_frames *stack, __u32 nr)
{
	for (__u32 i = 0; stack && i < MAX_SLEEP_FUNCTIONS && control.sleeping[i].end; i++) {
		__u64 start = control.sleeping[i].start + 1,
		      size = control.sleeping[i].end + 1 - start;

		for (__u32 j = 0; j < SLEEP_FRAMES; j++)
			if (stack->frames[j] - start < size && j < nr)
				return control.sleeping[i].verdict.word;
	}
	return UNCLASSIFIED_IN_KERNEL.word;
}

/* Completes @wait, whose verdict is so far that of its stack. */
static __always_inline void examine_other_wait(struct other_wait *wait, struct task_struct *task,
					       __u64 address, __u32 state, __u64 sp)
{
	if ((wait->verdict.traits & SLEEP_MAY_BE_IO) && is_in_iowait(task))
		wait->verdict.class = SLEEP_IO;
	else if (wait->verdict.class == SLEEP_UNCLASSIFIED && !(state & TASK_UNINTERRUPTIBLE))
		wait->verdict.class = SLEEP_IGNORED;
	else
		find_sleep_object(wait, address, sp);
}
