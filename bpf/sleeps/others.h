/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Telling the kernel's other waits from I/O and from idling. */
#pragma once

#include "bpf/sleeps/objects.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD	     0x400

#define UNCLASSIFIED_IN_KERNEL                             \
	((struct sleep_info){ .class = SLEEP_UNCLASSIFIED, \
			      .kind = WAIT_KERNEL_SLEEP,   \
			      .traits = SLEEP_MAY_BE_IO })

struct innermost_frames {
	__u64 frames[SLEEP_FRAMES];
};

static __always_inline bool is_in_iowait(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
}

/* Whether a sleep in that @state is worth a stack. */
static __always_inline bool may_be_other_wait(struct task_struct *task, __u32 state)
{
	__u32 number;

	if (state & TASK_UNINTERRUPTIBLE)
		return !(state & TASK_NOLOAD);
	number = state & TASK_INTERRUPTIBLE ? syscall_word(task, NUMBER_WORD) : 0;
	if (is_compat_call(task))
		return number == COMPAT_FLOCK || number == COMPAT_FCNTL ||
		       number == COMPAT_FCNTL64 ||
		       (number >= COMPAT_SEMOP && number <= COMPAT_SEMTIMEDOP) ||
		       number == COMPAT_SEMTIMEDOP_TIME64;
	return number == __NR_flock || number == __NR_fcntl || number == __NR_semop ||
	       number == __NR_semtimedop;
}

struct frame_search {
	const struct innermost_frames *stack;
	__u64 nr, info;
};

static long try_sleep_function(__u32 i, struct frame_search *search)
{
	const struct sleep_function *function = &control.sleeping[i % MAX_SLEEP_FUNCTIONS];
	__u64 start = function->start + 1, size = function->end + 1 - start;

	for (__u32 j = 0; j < SLEEP_FRAMES && j < search->nr; j++) {
		if (search->stack->frames[j] - start < size) {
			search->info = function->info.word;
			return 1;
		}
	}
	return !size;
}

/* Returns a struct sleep_info as a word. */
__noinline __u64 classify_frames(const struct innermost_frames *stack, __u32 nr)
{
	struct frame_search search;

	if (!stack)
		return 0;
	search = (struct frame_search){ stack, nr, UNCLASSIFIED_IN_KERNEL.word };
	bpf_loop(MAX_SLEEP_FUNCTIONS, try_sleep_function, &search, 0);
	return search.info;
}

/* A kernel thread that waits for a grace period is idle: it does so to spare other tasks the wait. */
static __always_inline bool is_idling(struct sleep_info info, struct task_struct *task, __u32 state)
{
	return (info.class == SLEEP_UNCLASSIFIED && !(state & TASK_UNINTERRUPTIBLE)) ||
	       ((info.traits & SLEEP_HAS_NO_HOLDER) && !task->mm);
}

/* Completes @wait, which so far has only its stack's classification. */
static __always_inline void examine_other_wait(struct other_wait *wait, struct task_struct *task,
					       __u64 address, __u32 state, __u64 sp)
{
	/* A 32-bit call has the semaphore set's id in another register. */
	if (wait->info.target == ON_SEMAPHORE_SET && is_compat_call(task))
		wait->info.target = ON_NOTHING;
	if ((wait->info.traits & SLEEP_MAY_BE_IO) && is_in_iowait(task))
		wait->info.class = SLEEP_IO;
	else if (is_idling(wait->info, task, state))
		wait->info.class = SLEEP_IGNORED;
	else
		find_sleep_object(wait, address, sp);
}
