/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Taking the stack of the current task's futex call, and looking up its class. */
#pragma once

#include "bpf/budget/turns.h"
#include "bpf/futexes/events.h"
#include "bpf/sleeps/infos.h"
#include "bpf/user_stacks/unwind.h"

__u32 pending_stacks[NR_PENDING_STACKS] __line_aligned;

/* Returns whether the program's wait event says that the call is no wait for a lock. */
static __always_inline bool polls_for_work(struct futex_word *word)
{
	if (word->signature & CALL_POLL)
		return read_event(word);
	if (!(word->signature & IS_PRIVATE))
		read_event(word);
	return false;
}

/* Returns the stack's classification so far, and asks user space for it if there is none. */
static __always_inline struct sleep_info examine_call(struct futex_word *word, enum user_hook hook,
						      __u32 *stack)
{
	struct sleep_info info;

	*stack = futex_stack(word->signature, hook);
	info = sleep_info_of(*stack);
	if (info.class == SLEEP_PENDING)
		WRITE_IF_CHANGED(pending_stacks[*stack % NR_PENDING_STACKS], *stack);
	if (info.event_at && !word->event) {
		learn_event_offset(info);
		read_event(word);
	}
	return info;
}

/* What turns_note_sleep() needs of the call that @hook has just examined. 0 if it is on no condition. */
static __always_inline __u32 condition_of(struct sleep_info info, enum user_hook hook)
{
	if (info.traits & SLEEP_IS_PAUSE)
		return PLACE_OF_PAUSE;
	return info.traits & SLEEP_ON_CONDITION ? last_frames_hash(hook) | 1 : 0;
}
