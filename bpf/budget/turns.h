/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Programs build locks and pools from conditions and semaphores, which mostly serve to wait for work. At
 * a work queue, the threads that wake the sleepers do not sleep there themselves. If they do, they take
 * turns, and that time is unseen: it may be a lock, or a barrier, or workers that give each other work.
 */
#pragma once

#include "bpf/budget/slots.h"

/* A worker that wakes the next one this soon after its own wake-up only passes on the news of work. */
#define MAX_CASCADE_TIME 50000

/* The current task falls asleep on a condition or a semaphore. */
__noinline int turns_note_sleep(__u32 stack)
{
	struct budget_slot *slot = budget_of(bpf_get_current_task());

	if (slot)
		slot->condition = (typeof(slot->condition)){ .stack = stack,
							     .is_open = true,
							     .start = bpf_ktime_get_ns() };
	return 0;
}

/* The current task wakes the thread @tid. */
__noinline int turns_note_waking(__u32 tid)
{
	struct budget_slot *slot = budget_find(tid);
	const struct budget_slot *waker;
	__u64 now;

	if (!slot || !slot->condition.is_open)
		return 0;
	waker = budget_find(bpf_get_current_pid_tgid());
	now = bpf_ktime_get_ns();
	if (waker && waker->condition.stack == slot->condition.stack && !waker->condition.is_open &&
	    now - waker->condition.resumed > MAX_CASCADE_TIME)
		slot->times.for_turns += now - slot->condition.start;
	return 0;
}

static __always_inline void turns_note_run(struct budget_slot *slot)
{
	if (!slot->condition.is_open)
		return;
	slot->condition.is_open = false;
	slot->condition.resumed = bpf_ktime_get_ns();
	slot->times.on_conditions += slot->condition.resumed - slot->condition.start;
}
