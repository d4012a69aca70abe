// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* User locks and the kernel's other waits, from scheduler tracepoints. See bpf/abi/sleeps.h. */
#include "bpf/budget/exit.h"
#include "bpf/common/cost.h"
#include "bpf/holders/releases.h"
#include "bpf/sleeps/falling_asleep.h"
#include "bpf/sleeps/first_runs.h"
#include "bpf/sleeps/restarts.h"

TIMED_HOOK(lockstat_sleep, "sched_switch")
{
	struct task_struct *previous = (void *)ctx[1], *next = (void *)ctx[2];
	struct task_state *state;
	struct budget_slot *slot;
	bool is_in_wait;

	if (READ_ONCE(control.phase) == PHASE_OFF)
		return;
	/* End the next task's wait first, so that it does not include unwinding the previous task. */
	state = sleeping_task(next->pid);
	is_in_wait = state && note_resumption(state, argument(ctx, 2));
	note_first_run(next->pid);
	slot = budget_find(next->pid);
	if (slot)
		turns_note_run(slot);
	if (slot && unlikely(slot->woken))
		discount_false_delay(slot, argument(ctx, 2), is_in_wait);
	if (previous->pid)
		note_sleep(ctx, previous, (__u8)ctx[0] ? 0 : ctx[3]);
	if (keeps_budget() && unlikely(ctx[3] == TASK_DEAD))
		budget_end_exit();
}

/* Not inlined: its frame and that of end_sleep() together would exceed BPF's stack limit. */
static __noinline void note_waker(void *ctx, const struct wait *wait, bool is_of_user)
{
	note_release(ctx, WRITER_WAKING, wait->lock, wait, is_of_user);
}

TIMED_HOOK(lockstat_wake, "sched_waking")
{
	struct task_struct *task = (void *)ctx[0], *waker = bpf_get_current_task_btf();
	struct task_state *state = sleeping_task(task->pid), *own;
	bool is_of_user;

	if (keeps_budget() && unlikely(has_stale_queue_time(task)) && task_is_target(task))
		budget_note_waking(argument(ctx, 0), task_run_delay(task));
	if (keeps_budget() && !state && current_level() == CONTEXT_TASK)
		turns_note_waking(task->pid);
	if (!state)
		return;
	state->sleep->woken = bpf_ktime_get_ns();
	state->sleep->has_signal = has_signal_pending(task);
	is_of_user = !is_other_wait(state->sleep->info);
	/* A timeout or an I/O completion wakes from an interrupt, so the current task is no waker. */
	state->sleep->has_no_waker = current_level() != CONTEXT_TASK ||
				     (is_of_user ? !is_waker(waker, state->sleep->word.signature) :
						   state->sleep->has_signal);
	if (!tracks_holders() || state->sleep->has_no_waker || !state->waiter.outer.tracking)
		return;
	own = sleeping_task(waker->pid);
	if (own && own != state)
		end_own_sleep(own);
	note_waker(ctx, &state->waiter.outer, is_of_user);
}

SEC("tp_btf/sys_exit")
int lockstat_retry(__u64 *ctx)
{
	if (unlikely((long)ctx[1] == -ERESTARTNOINTR))
		count_restart(bpf_get_current_task_btf());
	return 0;
}
