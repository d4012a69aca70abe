// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* Locks of user space, from the scheduler's tracepoints. bpf/abi/futexes.h has the scheme. */
#include "bpf/common/cost.h"
#include "bpf/futexes/sleeps.h"
#include "bpf/holders/releases.h"

TIMED_HOOK(lockstat_sleep, "sched_switch")
{
	struct task_struct *previous = (void *)ctx[1], *next = (void *)ctx[2];
	struct task_state *state;

	if (READ_ONCE(control.phase) == PHASE_OFF)
		return;
	/* First, so that the next task's wait does not include the unwinding. */
	state = sleeping_task(next->pid);
	if (state)
		note_resumption(state, argument(ctx, 2));
	if (previous->pid)
		note_sleep(previous, !(__u8)ctx[0] && (ctx[3] & TASK_INTERRUPTIBLE));
}

TIMED_HOOK(lockstat_wake, "sched_waking")
{
	struct task_state *state = sleeping_task(((struct task_struct *)ctx[0])->pid), *own;
	struct task_struct *waker = bpf_get_current_task_btf();

	if (!state)
		return;
	state->sleep->woken = bpf_ktime_get_ns();
	/* A timeout comes in an interrupt, of whichever task is there. */
	state->sleep->has_no_waker =
		current_level() != CONTEXT_TASK || !is_waker(waker, state->sleep->word.signature);
	if (!tracks_holders() || state->sleep->has_no_waker)
		return;
	own = sleeping_task(waker->pid);
	if (own)
		end_own_sleep(own);
	note_release(ctx, WRITER_WAKING, state->waiter.outer.lock, &state->waiter.outer, true);
}
