/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Holders of deferred sleeps on a per-thread futex, as in PostgreSQL. Such a futex does not say which
 * lock it is, so there is nothing to sample at ticks, and all that shows the holder is the wake-up.
 * That is kept with the sleep. If the sleep is worth it, its three events are written as it ends.
 */
#pragma once

#include "bpf/holders/waits.h"
#include "bpf/user_stacks/sampled.h"

/*
 * A waiter's holders include those of the thread that wakes it (user/blame/handoff.h). So a sleep that
 * is not in the sample still gets events if it has lasted for 2^-N of a period.
 */
#define HANDOFF_FRACTION_SHIFT 3

/* The site of a release that ends a wait of this many nanoseconds is never an estimate. */
#define LONG_HANDOFF 16000000

static __always_inline bool is_handed_off(struct sleep_info info)
{
	return tracks_holders() && info.class == SLEEP_LOCK && (info.traits & SLEEP_ON_OWN_WORD);
}

/* The current task wakes the thread @tid. */
__noinline int note_handoff(__u32 tid)
{
	__u32 waker = bpf_get_current_task_btf()->pid;
	struct task_state *state = sleeping_task(tid);
	enum user_hook hook = USER_HOOK_RELEASE + WRITER_WAKING;
	struct handoff_facts *handoff;
	__u64 now;

	if (!settings.user_locks || !state)
		return 0;
	handoff = &state->sleep->handoff;
	now = state->sleep->woken;
	handoff->waker = waker;
	handoff->role = HANDOFF_CHARGED;
	if (state->sleep->is_thinned)
		handoff->role =
			handoff_role(state->waiter.outer.start, now, settings.throttle.tick_seed);
	if (handoff->role == HANDOFF_SKIPPED)
		return 0;
	emit_names(waker, bpf_get_current_task(), now);
	note_running(held_by(waker), waker, now);
	describe_off_cpu(&handoff->off_cpu, waker, now);
	if (settings.holders.sites && now - state->waiter.outer.start < LONG_HANDOFF)
		handoff->site = sampled_wake_stack(hook, now);
	else if (settings.holders.sites)
		handoff->site = futex_stack(CALL_WAKE, hook);
	return 0;
}

static __always_inline void emit_late_begin(const struct task_state *state, __u64 lock)
{
	const struct wait *wait = &state->waiter.outer;
	struct holder_event *event = ring_reserve(wait->tid, wait->start);

	if (!event)
		return;
	event->lock = lock;
	event->start = 0;
	event->type = wait->kind;
	event->flags = EVENT_IS_LATE | BEGIN_FIRST_WAITER | BEGIN_OWN_WORD;
	event->stack = state->sleep->word.event;
	event->row = NO_ROW_YET;
	event->other = event->state = event->period_shift = 0;
	ring_commit(event, HOLDER_WAIT_BEGIN);
}

static __always_inline void emit_late_wakeup(const struct task_state *state, __u64 lock)
{
	const struct handoff_facts *handoff = &state->sleep->handoff;
	struct holder_event *event = ring_reserve(handoff->waker, state->sleep->woken);

	if (!event)
		return;
	event->lock = lock;
	event->flags = EVENT_IS_LATE;
	event->stack = handoff->site & ~ESTIMATED_STACK;
	event->off_cpu = handoff->off_cpu;
	event->other = state->waiter.outer.tid;
	ring_commit(event, HOLDER_WAKEUP);
}

/* The thread's sleep is closed, and has a row only if it is in the sample. */
__noinline int end_handoff(__u32 tid, struct end *end)
{
	struct task_state *state = sleeping_task(tid);
	struct held_locks_hint *held = held_by(tid);
	const struct wait *wait;
	__u32 role, row;

	if (!settings.user_locks || !state || !end || !held)
		return 0;
	wait = &state->waiter.outer;
	role = state->sleep->handoff.role;
	row = role == HANDOFF_LINK ? NO_ROW_YET : wait->row;
	if (role == HANDOFF_SKIPPED ||
	    (row == NO_ROW_YET &&
	     !((end->now - wait->start) >> (period_shift() - HANDOFF_FRACTION_SHIFT)))) {
		/* Or the sleep would seem to be a part of the thread's next hold. */
		held->left = 0;
		return 0;
	}
	emit_late_begin(state, end->lock);
	emit_late_wakeup(state, end->lock);
	end->flags |= EVENT_IS_LATE;
	end->stands_for_many = role == HANDOFF_STANDS_FOR_MANY;
	if (state->sleep->handoff.site & ESTIMATED_STACK)
		end->flags |= END_ESTIMATED;
	emit_end(wait, end, row, state->sleep->is_estimated ? period_shift() : 0);
	return 0;
}
