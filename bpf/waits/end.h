/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* The end hook. It runs with the lock held, so it only reads the clock and adds to the sums. */
#pragma once

#include "bpf/budget/slots.h"
#include "bpf/common/fault.h"
#include "bpf/holders/waits.h"
#include "bpf/waits/delay.h"
#include "bpf/waits/hook_call.h"
#include "bpf/waits/slowest.h"
#include "bpf/waits/sums.h"

/* Ends one of the waits that got no task slot. Returns false if none is open. */
static __always_inline bool end_unplaced_wait(void)
{
	if (READ_ONCE(usage.unplaced) <= 0)
		return false;
	if (__sync_fetch_and_add(&usage.unplaced, -1) > 0)
		return true;
	__sync_fetch_and_add(&usage.unplaced, 1);
	return false;
}

/*
 * An end with no begin counts as a lost begin, unless it is the first event from its task or
 * interrupt context, or its begin was already counted for getting no task slot.
 */
__noinline int count_orphan(struct cpu_state *cpu, __u32 level, __u32 tid)
{
	struct task_state *state;
	bool first;

	if (!cpu)
		return 0;
	if (level != CONTEXT_TASK || !tid) {
		first = !cpu->began[level % NR_CONTEXTS];
		cpu->began[level % NR_CONTEXTS] = true;
	} else if (end_unplaced_wait()) {
		return 0;
	} else {
		first = !task_state_find(tid);
		state = task_state_claim(tid);
		if (state)
			task_state_release(state, tid);
	}
	count(cpu, first ? COUNT_EARLY : COUNT_LOST_BEGIN, 1);
	return 0;
}

/* Returns whether a reported wait encloses @span. */
__noinline int note_nesting(struct cpu_state *cpu, __u32 level, __u32 tid, const struct span *span)
{
	struct task_state *state = waiting_task(level, tid);

	return cpu && span &&
	       (waiter_enclose(&cpu->waiters.contexts[level % NR_CONTEXTS], span) ||
		(state && waiter_enclose(&state->waiter, span)));
}

/* Whether the wait has been given another's user stack, and has turned out too long for that. */
static __always_inline bool needs_own_stack(const struct wait *wait, __u64 length)
{
	const struct row_entry *row;

	if (!settings.throttle.limit || !settings.user.nr_frames || likely(length < LONG_WAIT))
		return false;
	row = array_at(&rows, wait->row);
	return row && row->is_estimated;
}

/*
 * Adds the wait to the sums. On success, wait->row is set, and wait->nested says whether a reported
 * wait encloses this one.
 */
static __always_inline bool finish(__u64 *ctx, const struct hook_call *call, struct wait *wait,
				   __u64 now)
{
	struct span span;

	if (unlikely(!wait_measure(wait, fault_is_due(FAULT_CLOCK) ? 0 : now, &span))) {
		count(call->cpu, COUNT_BAD_TIME, 1);
		return false;
	}
	if (keeps_budget() && wait->context == CONTEXT_TASK)
		budget_end_lock_wait(&span, !wait_spins(wait) && !wait->nested);
	if (span.total < settings.min_wait) {
		call->cpu->counters[COUNT_SHORT]++;
		return false;
	}
	/* Begin and end fire in the same function, so they have the same callers. */
	if ((settings.min_wait && wait->row == NO_ROW_YET) || needs_own_stack(wait, span.total))
		wait->row = find_row(ctx, call, wait, span.total >= LONG_WAIT);
	sums_add(call->cpu, wait->row, &span, (int)ctx[1]);
	if (unlikely(wait->nested))
		wait->nested =
			!!note_nesting(call->cpu, call->level, call->tid,
				       &(struct span){ .total = span.total, .spin = span.spin });
	if (settings.nr_slowest)
		slowest_offer(ctx, call->cpu, wait, span.total);
	return true;
}

/* A short wait can begin a long hold, whose site must not have the user frames of another wait. */
static __always_inline __u32 certain_part(__u32 stack, bool is_estimated)
{
	const struct stack_entry *entry =
		settings.user.nr_frames && is_estimated ? array_at(&stacks, stack) : NULL;

	return entry && entry->user_status ? entry->kernel_part : stack;
}

/* An unreported wait has no row to give the new holder's call site, so this takes a stack. */
static __always_inline void emit_acquisition(__u64 *ctx, const struct hook_call *call,
					     struct wait *wait, __u64 now, bool reported)
{
	struct end end = { .lock = call->lock,
			   .now = now,
			   .locker = call_locker(call),
			   .stack = NO_STACK,
			   .flags = (int)ctx[1] ? END_FAILED : 0 };

	if (!reported)
		wait->row = NO_ROW_YET;
	if (settings.holders.sites && reported) {
		const struct row_entry *row = array_at(&rows, wait->row);

		end.stack = row ? certain_part(row->stack, row->is_estimated) : NO_STACK;
	} else if (settings.holders.sites && has_other_waiters(wait, call->lock)) {
		__u32 stack = call_stack(ctx, call, false);

		end.stack = certain_part(stack & ~ESTIMATED_STACK, stack & ESTIMATED_STACK);
	}
	track_end(wait, &end);
}

static __always_inline int end_wait(__u64 *ctx)
{
	struct task_state *state = NULL;
	struct wait *wait;
	struct hook_call call;
	__u32 lost = 0;
	bool reported;
	__u64 now = 0;

	if (!call_find_cpu(&call, HOOK_END))
		return 0;
	call.cpu->counters[COUNT_ENDS]++;
	if (settings.filter_types_or_cpus && call.cpu->skipped_lock == ctx[0]) {
		call.cpu->skipped_lock = 0;
		return 0;
	}
	if (!call_init(&call, ctx, true) || fault_is_due(FAULT_DROP_END))
		return 0;

	wait = waiter_match(call_cpu_waiter(&call), call.lock, call.tid, &lost);
	if (!wait) {
		state = waiting_task(call.level, call.tid);
		if (state)
			wait = waiter_match(&state->waiter, call.lock, call.tid, &lost);
		if (unlikely(!wait))
			return call.selected ? count_orphan(call.cpu, call.level, call.tid) : 0;
	}
	count(call.cpu, COUNT_LOST_END, lost);

	wait_close(wait);
	if (wait->kind == WAIT_MUTEX)
		wait_discount_delay(wait, task_run_delay(call.task));
	if (!wait->ignored || tracks_holders())
		now = bpf_ktime_get_ns();
	reported = !wait->ignored && finish(ctx, &call, wait, now);
	if (tracks_holders())
		emit_acquisition(ctx, &call, wait, now, reported);
	if (settings.nr_delays && !wait->ignored && !(int)ctx[1])
		inject_delay(call.lock, wait->kind);
	if (state)
		task_state_release(state, call.tid);
	return 0;
}
