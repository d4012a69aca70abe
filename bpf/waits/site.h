/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* The CPU, task and context of a begin or end event, and the row that its wait belongs to. */
#pragma once

#include "bpf/abi/holder_events.h"
#include "bpf/common/context.h"
#include "bpf/common/filter.h"
#include "bpf/stacks/capture.h"
#include "bpf/user_stacks/unwind.h"
#include "bpf/waits/rows.h"

struct site {
	struct cpu_state *cpu;
	struct task_struct *task;
	__u64 lock;
	__u32 cpu_id, tid;
	enum context level, context;
	enum hook hook;
	bool selected; /* by the filters that give the same result at begin and end */
};

/* An address at the top of the stack. */
static __always_inline __u64 site_frame(const struct site *site, __u64 *ctx)
{
	return as_scalar(ctx, &site->cpu->scalars[site->hook]);
}

/*
 * Returns false if the event can be ignored. When holders are tracked none can, because any waiter
 * may be the next holder.
 */
static __always_inline bool site_init(struct site *site, __u64 *ctx, bool may_be_interrupt)
{
	site->lock = ctx[0];
	site->task = bpf_get_current_task_btf();
	site->selected = lock_is_wanted(site->lock) && task_is_target(site->task);
	if (!site->selected && !tracks_holders())
		return false;

	site->tid = site->task->pid;
	site->level = CONTEXT_TASK;
	if (may_be_interrupt)
		site->level = settings.kernel.hardirq_shift ?
				      cpu_context(site->cpu, site->task) :
				      guess_context(site->task, site_frame(site, ctx));
	site->context = work_context(site->task, site->level);
	if (settings.filter_tasks && site->context != CONTEXT_TASK)
		site->selected = false;
	return site->selected || tracks_holders();
}

static __always_inline __u32 site_locker(const struct site *site)
{
	return locker_id(site->tid, site->cpu_id, site->level);
}

static __always_inline bool site_find_cpu(struct site *site, enum hook hook)
{
	if (READ_ONCE(control.phase) == PHASE_OFF)
		return false;
	site->hook = hook;
	site->cpu_id = bpf_get_smp_processor_id();
	site->cpu = array_at(&cpus, site->cpu_id);
	return site->cpu;
}

static __always_inline struct waiter *site_cpu_waiter(const struct site *site)
{
	return &site->cpu->waiters.contexts[site->level % NR_CONTEXTS];
}

static __always_inline __u32 site_stack(__u64 *ctx, const struct site *site)
{
	__u32 id = stack_capture(ctx, site->cpu,
				 &site->cpu->unwindings[site->hook][site->level % NR_CONTEXTS],
				 site->level, site_frame(site, ctx));

	return with_user_stack(id, site->hook == HOOK_BEGIN ? USER_HOOK_BEGIN : USER_HOOK_END,
			       site->context);
}

static __always_inline __u32 find_row(__u64 *ctx, const struct site *site, const struct wait *wait)
{
	struct wait_key wait_key = {
		.lock = site->lock,
		.cpu = wait->cpu,
		.kind = wait->kind,
		.context = site->context,
	};

	if (keyed_by(PART_STACK))
		wait_key.stack = site_stack(ctx, site);
	return row_find(&wait_key, site->task);
}
