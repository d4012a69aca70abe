/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Condition variables and semaphores are mostly used to wait for work, but programs also build
 * locks and pools from them. At a work queue, the wakers do not sleep on the same stack as the
 * threads that they wake. If they do, the threads take turns, and that time counts as unseen: it
 * may be a lock, a barrier, or workers that give each other work.
 */
#pragma once

#include "bpf/budget/slots.h"
#include "bpf/holders/lockers.h"

/* A worker that wakes another this soon (in ns) after its own wake-up is only passing it on. */
#define MAX_CASCADE_TIME 50000

/* In place of a stack's hash, which is odd: a pause is only timed. */
#define PLACE_OF_PAUSE 2

/* The current task falls asleep on a condition variable or a semaphore. @place is its stack's hash. */
__noinline int turns_note_sleep(__u32 place)
{
	struct budget_slot *slot = budget_of(bpf_get_current_task());

	if (slot)
		slot->condition = (typeof(slot->condition)){ .place = place,
							     .is_open = true,
							     .start = bpf_ktime_get_ns() };
	return 0;
}

/* The thread @tid is woken. */
__noinline int turns_note_waking(__u32 tid)
{
	struct budget_slot *slot = budget_find(tid);
	const struct budget_slot *waker;
	__u64 now;

	if (!slot || !slot->condition.is_open || slot->condition.place == PLACE_OF_PAUSE ||
	    current_level() != CONTEXT_TASK)
		return 0;
	waker = budget_find(bpf_get_current_pid_tgid());
	now = bpf_ktime_get_ns();
	if (waker && waker->condition.place == slot->condition.place && !waker->condition.is_open &&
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
	if (slot->condition.place == PLACE_OF_PAUSE)
		slot->times.paused += slot->condition.resumed - slot->condition.start;
	else
		slot->times.on_conditions += slot->condition.resumed - slot->condition.start;
}
