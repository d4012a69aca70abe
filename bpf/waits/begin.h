/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* The begin hook: filters, takes the stack, finds the row, and reads the clock last. */
#pragma once

#include "bpf/budget/slots.h"
#include "bpf/common/fault.h"
#include "bpf/holders/waits.h"
#include "bpf/waits/hook_call.h"

/* The struct mutex_waiter is in the stack frame of the function that fires the tracepoint. */
#define MUTEX_WAITER_REACH 2048

/*
 * With a minimum wait, finding the row can be deferred to the end hook. But a task that sleeps may
 * never reach it, and only the waiter's own hook can identify the lock or read the attributes.
 */
static __always_inline bool needs_row_now(__u32 flags)
{
	return !settings.min_wait ||
	       ((keyed_by(PART_LOCK) || settings.attributes) && !(flags & LOCK_SPIN));
}

/* Only the first waiter on a mutex's wait list goes back to spinning. */
static __always_inline bool is_first_in_queue(const struct hook_call *call, __u64 *ctx)
{
	__u64 first;

	if (kernel_has(struct mutex, first_waiter))
		first = peek_field(call->lock, struct mutex, first_waiter);
	else if (kernel_has(struct mutex, wait_list))
		first = peek_field(call->lock, struct mutex, wait_list);
	else
		return true;
	return first - call_frame(call, ctx) < MUTEX_WAITER_REACH;
}

__noinline int drop_stale_spins(struct cpu_state *cpu, __u32 first)
{
	if (cpu)
		count(cpu, COUNT_LOST_END, cpu_drop_from(&cpu->waiters, first));
	return 0;
}

/* Drops the spinning waits of context @first and above. There are almost never any. */
static __always_inline void check_cpu(struct cpu_state *cpu, __u32 first)
{
	__u64 open = 0;

	for (__u32 i = 0; i < NR_CONTEXTS; i++)
		if (i >= first)
			open |= cpu->waiters.contexts[i].outer.lock;
	if (unlikely(open))
		drop_stale_spins(cpu, first);
}

/*
 * The cheap way to filter out a wait. A spinlock or rwlock waiter stays on its CPU, so one per-CPU
 * word can tell the end hook to return early. A task that spins on a mutex can migrate.
 */
static __always_inline bool skip_wait(struct cpu_state *cpu, __u64 lock, __u32 flags)
{
	if (!lock_spins(flags) || cpu->skipped_lock)
		return false;
	cpu->skipped_lock = lock;
	return true;
}

/* Whether this begin event continues a mutex wait that had already begun. */
static __always_inline bool continues_mutex_wait(const struct hook_call *call, __u64 *ctx,
						 __u32 flags)
{
	return flags == LOCK_MUTEX || ((flags & LOCK_MUTEX) && is_first_in_queue(call, ctx));
}

/*
 * Returns the task's state, or NULL if no slot is free. A wait without a slot is counted once, at
 * its first begin. Its later begins and its end are ignored. See count_orphan().
 */
static __always_inline struct task_state *claim_task(const struct hook_call *call, __u64 *ctx,
						     __u32 flags, bool wanted)
{
	struct task_state *state;

	if (unlikely(READ_ONCE(usage.unplaced) > 0) && !waiting_task(CONTEXT_TASK, call->tid) &&
	    continues_mutex_wait(call, ctx, flags))
		return NULL;
	state = task_state_claim(call->tid);
	if (unlikely(!state) && !continues_mutex_wait(call, ctx, flags)) {
		__sync_fetch_and_add(&usage.unplaced, call->selected);
		count(call->cpu, COUNT_NO_TASK, wanted);
	}
	if (state && settings.kernel.pid_level)
		task_state_note_address(call->tid);
	return state;
}

static __always_inline bool is_nested(const struct hook_call *call, const struct waiter *waiter,
				      const struct wait *wait, __u32 flags)
{
	return (wait == &waiter->inner && waiter->outer.lock) ||
	       (lock_spins(flags) && waiting_task(call->level, call->tid));
}

static __always_inline int begin_wait(__u64 *ctx)
{
	__u32 flags = ctx[1], lost = 0;
	__u8 kind = wait_kind_of(flags);
	bool wanted;
	struct waiter *waiter;
	struct wait *wait;
	struct hook_call call;

	if (!call_find_cpu(&call, HOOK_BEGIN))
		return 0;
	wanted = !settings.filter_types_or_cpus || type_and_cpu_are_wanted(kind, call.cpu_id);
	if (!wanted && !tracks_holders() && skip_wait(call.cpu, ctx[0], flags))
		return 0;
	if (!call_init(&call, ctx, lock_spins(flags)) || fault_is_due(FAULT_DROP_BEGIN))
		return 0;
	wanted = wanted && call.selected && READ_ONCE(control.phase) == PHASE_ON &&
		 cgroup_is_wanted(call.context);

	if (lock_spins(flags)) {
		call.cpu->began[call.level % NR_CONTEXTS] = true;
		waiter = call_cpu_waiter(&call);
	} else {
		struct task_state *state = claim_task(&call, ctx, flags, wanted);

		/* This CPU is not spinning, so a wait still marked as skipped has lost its end. */
		if (settings.filter_types_or_cpus)
			call.cpu->skipped_lock = 0;
		if (!state)
			return 0;
		waiter = &state->waiter;
		if (waiter->outer.lock) {
			wait = waiter_continued(waiter, call.lock, flags,
						is_first_in_queue(&call, ctx));
			if (wait) {
				if (settings.min_wait && needs_row_now(flags) && !wait->ignored &&
				    wait->row == NO_ROW_YET)
					wait->row = find_row(ctx, &call, wait, false);
				if (tracks_holders())
					note_phase(wait, flags);
				wait_change_phase(wait, wait->ignored ? 0 : bpf_ktime_get_ns());
				wait_note_delay(wait, task_run_delay(call.task));
				return 0;
			}
		}
	}

	wait = waiter_make_room(waiter, call.lock, kind, &lost);
	count(call.cpu, COUNT_LOST_END, lost);
	if (wanted || tracks_holders())
		wait->nested = is_nested(&call, waiter, wait, flags);
	if (tracks_holders())
		note_begin(wait, call.lock, flags, call_locker(&call), wanted, wait->nested);
	if (!wanted) {
		wait_ignore(wait, call.lock, flags, call.tid);
		return 0;
	}
	/* Before 6.9 the tracepoint fires for every write lock, even with no other writer. */
	if (unlikely(kind == WAIT_PERCPU_WRITE))
		count(call.cpu, COUNT_SOLE_WRITER,
		      !(__u32)peek_field(call.lock, struct percpu_rw_semaphore, block));
	check_cpu(call.cpu, lock_spins(flags) ? call.level + 1 : CONTEXT_TASK);
	if (keeps_budget() && !lock_spins(flags) && !wait->nested)
		budget_begin_lock_wait();
	wait->cpu = call.cpu_id;
	wait->context = call.context;
	wait->row = needs_row_now(flags) ? find_row(ctx, &call, wait, false) : NO_ROW_YET;
	wait_open(wait, call.lock, flags, call.tid, bpf_ktime_get_ns());
	if (flags == (LOCK_MUTEX | LOCK_SPIN))
		wait_note_delay(wait, task_run_delay(call.task));
	return 0;
}
