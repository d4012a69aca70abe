/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* The begin hook: filters, takes the stack, finds the row, and reads the clock last. */
#pragma once

#include "bpf/budget/slots.h"
#include "bpf/common/fault.h"
#include "bpf/holders/waits.h"
#include "bpf/waits/site.h"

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
static __always_inline bool is_first_in_queue(const struct site *site, __u64 *ctx)
{
	__u64 first;

	if (kernel_has(struct mutex, first_waiter))
		first = peek_field(site->lock, struct mutex, first_waiter);
	else if (kernel_has(struct mutex, wait_list))
		first = peek_field(site->lock, struct mutex, wait_list);
	else
		return true;
	return first - site_frame(site, ctx) < MUTEX_WAITER_REACH;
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
static __always_inline bool continues_mutex_wait(const struct site *site, __u64 *ctx, __u32 flags)
{
	return flags == LOCK_MUTEX || ((flags & LOCK_MUTEX) && is_first_in_queue(site, ctx));
}

/*
 * Returns the task's state, or NULL if no slot is free. A wait without a slot is counted once, at
 * its first begin. Its later begins and its end are ignored. See count_orphan().
 */
static __always_inline struct task_state *claim_task(const struct site *site, __u64 *ctx,
						     __u32 flags, bool wanted)
{
	struct task_state *state;

	if (unlikely(READ_ONCE(usage.unplaced) > 0) && !waiting_task(CONTEXT_TASK, site->tid) &&
	    continues_mutex_wait(site, ctx, flags))
		return NULL;
	state = task_state_claim(site->tid);
	if (unlikely(!state) && !continues_mutex_wait(site, ctx, flags)) {
		__sync_fetch_and_add(&usage.unplaced, site->selected);
		count(site->cpu, COUNT_NO_TASK, wanted);
	}
	if (state && settings.kernel.pid_level)
		task_state_note_address(site->tid);
	return state;
}

static __always_inline bool is_nested(const struct site *site, const struct waiter *waiter,
				      const struct wait *wait, __u32 flags)
{
	return (wait == &waiter->inner && waiter->outer.lock) ||
	       (lock_spins(flags) && waiting_task(site->level, site->tid));
}

static __always_inline int begin_wait(__u64 *ctx)
{
	__u32 flags = ctx[1], lost = 0;
	__u8 kind = wait_kind_of(flags);
	bool wanted;
	struct waiter *waiter;
	struct wait *wait;
	struct site site;

	if (!site_find_cpu(&site, HOOK_BEGIN))
		return 0;
	wanted = !settings.filter_types_or_cpus || type_and_cpu_are_wanted(kind, site.cpu_id);
	if (!wanted && !tracks_holders() && skip_wait(site.cpu, ctx[0], flags))
		return 0;
	if (!site_init(&site, ctx, lock_spins(flags)) || fault_is_due(FAULT_DROP_BEGIN))
		return 0;
	wanted = wanted && site.selected && READ_ONCE(control.phase) == PHASE_ON &&
		 cgroup_is_wanted(site.context);

	if (lock_spins(flags)) {
		site.cpu->began[site.level % NR_CONTEXTS] = true;
		waiter = site_cpu_waiter(&site);
	} else {
		struct task_state *state = claim_task(&site, ctx, flags, wanted);

		/* This CPU is not spinning, so a wait still marked as skipped has lost its end. */
		if (settings.filter_types_or_cpus)
			site.cpu->skipped_lock = 0;
		if (!state)
			return 0;
		waiter = &state->waiter;
		if (waiter->outer.lock) {
			wait = waiter_continued(waiter, site.lock, flags,
						is_first_in_queue(&site, ctx));
			if (wait) {
				if (settings.min_wait && needs_row_now(flags) && !wait->ignored &&
				    wait->row == NO_ROW_YET)
					wait->row = find_row(ctx, &site, wait);
				if (tracks_holders())
					note_phase(wait, flags);
				wait_change_phase(wait, wait->ignored ? 0 : bpf_ktime_get_ns());
				wait_note_delay(wait, task_run_delay(site.task));
				return 0;
			}
		}
	}

	wait = waiter_make_room(waiter, site.lock, kind, &lost);
	count(site.cpu, COUNT_LOST_END, lost);
	if (wanted || tracks_holders())
		wait->nested = is_nested(&site, waiter, wait, flags);
	if (tracks_holders())
		note_begin(wait, site.lock, flags, site_locker(&site), wanted, wait->nested);
	if (!wanted) {
		wait_ignore(wait, site.lock, flags, site.tid);
		return 0;
	}
	/* Before 6.9 the tracepoint fires for every write lock, even with no other writer. */
	if (unlikely(kind == WAIT_PERCPU_WRITE))
		count(site.cpu, COUNT_SOLE_WRITER,
		      !(__u32)peek_field(site.lock, struct percpu_rw_semaphore, block));
	check_cpu(site.cpu, lock_spins(flags) ? site.level + 1 : CONTEXT_TASK);
	if (keeps_budget() && !lock_spins(flags) && !wait->nested)
		budget_begin_lock_wait();
	wait->cpu = site.cpu_id;
	wait->context = site.context;
	wait->row = needs_row_now(flags) ? find_row(ctx, &site, wait) : NO_ROW_YET;
	wait_open(wait, site.lock, flags, site.tid, bpf_ktime_get_ns());
	if (flags == (LOCK_MUTEX | LOCK_SPIN))
		wait_note_delay(wait, task_run_delay(site.task));
	return 0;
}
