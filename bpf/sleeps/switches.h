/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* What context switches and wake-ups mean for sleeps and for the budget. */
#pragma once

#include "bpf/budget/exit.h"
#include "bpf/holders/releases.h"
#include "bpf/sleeps/falling_asleep.h"
#include "bpf/sleeps/first_runs.h"
#include "bpf/spins/yields.h"

static __always_inline void sleeps_switch_in(__u64 *ctx, struct task_struct *task)
{
	struct task_state *state;
	struct budget_slot *slot;
	bool is_in_wait = false;

	if (!task->pid)
		return;
	state = sleeping_task(task->pid);
	if (state && !state->sleep->resumed) {
		__u64 now = bpf_ktime_get_ns();

		is_in_wait = budget_part_of(present_info(state->sleep)) < NR_BUDGET_WAITS;
		if (!state->sleep->is_deferred || !choose_deferred_sleep(state, now))
			resume_sleep(state, argument(ctx, 2), now);
	}
	note_first_run(task->pid);
	slot = budget_find(task->pid);
	if (slot)
		turns_note_run(slot, argument(ctx, 2), is_in_wait);
	if (slot && unlikely(slot->woken))
		discount_false_delay(slot, argument(ctx, 2), is_in_wait);
}

static __always_inline void sleeps_switch_out(__u64 *ctx, struct task_struct *task)
{
	if (task->pid)
		note_sleep(ctx, task, (__u8)ctx[0] ? 0 : ctx[3]);
	if (keeps_budget() && settings.user_locks && (ctx[3] & TASK_INTERRUPTIBLE))
		turns_note_any_sleep(task);
	if (task->pid && !ctx[3])
		count_yield(task);
	if (keeps_budget() && unlikely(ctx[3] == TASK_DEAD))
		budget_end_exit();
}

static __always_inline void sleeps_waking(__u64 *ctx, struct task_struct *task)
{
	struct task_struct *waker = bpf_get_current_task_btf();
	struct task_state *state = sleeping_task(task->pid), *own;
	bool is_of_user;

	if (keeps_budget() && unlikely(has_stale_queue_time(task)) && task_is_target(task))
		budget_note_waking(argument(ctx, 0), task_run_delay(task));
	if (keeps_budget() && settings.user_locks && !state)
		turns_adopt_early_sleep(argument(ctx, 0), task->pid);
	if (keeps_budget())
		turns_note_waking(task->pid, state && (!state->sleep->is_deferred ||
						       state->sleep->info.class == SLEEP_LOCK));
	if (!state || (state->sleep->resumed && stays_open(state->sleep)))
		return;
	state->sleep->woken = bpf_ktime_get_ns();
	state->sleep->has_signal = has_signal_pending(task);
	is_of_user = !is_other_wait(state->sleep->info);
	/* A timeout or an I/O completion wakes from an interrupt, so the current task is no waker. */
	state->sleep->has_no_waker = current_level() != CONTEXT_TASK ||
				     (is_of_user ? !is_waker(waker, state->sleep->word.signature) :
						   state->sleep->has_signal);
	if (!tracks_holders() || state->sleep->has_no_waker)
		return;
	if (!state->waiter.outer.tracking) {
		if (state->sleep->is_deferred && is_handed_off(state->sleep->info))
			note_handoff(task->pid);
		return;
	}
	own = sleeping_task(waker->pid);
	if (own && own != state)
		end_own_sleep(own);
	note_wakeup(ctx, &state->waiter.outer, is_of_user);
}
