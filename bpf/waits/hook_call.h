/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* One call of the begin or end hook: its CPU, task and context, and the row of its wait. */
#pragma once

#include "bpf/abi/holder_events.h"
#include "bpf/common/context.h"
#include "bpf/common/filter.h"
#include "bpf/stacks/capture.h"
#include "bpf/user_stacks/sampled.h"
#include "bpf/waits/rows.h"

struct hook_call {
	struct cpu_state *cpu;
	struct task_struct *task;
	__u64 lock;
	__u32 cpu_id, tid;
	enum context level, context;
	enum hook hook;
	bool selected; /* by the filters that give the same result at begin and end */
};

/* An address at the top of the stack. */
static __always_inline __u64 call_frame(const struct hook_call *call, __u64 *ctx)
{
	return as_scalar(ctx, &call->cpu->scalars[call->hook]);
}

/*
 * Returns false if the event can be ignored. While holders are tracked no event can be, because any
 * waiter may be the next holder.
 */
static __always_inline bool call_init(struct hook_call *call, __u64 *ctx, bool may_be_interrupt)
{
	call->lock = ctx[0];
	call->task = bpf_get_current_task_btf();
	call->selected = lock_is_wanted(call->lock) && task_is_target(call->task);
	if (!call->selected && !tracks_holders())
		return false;

	call->tid = call->task->pid;
	call->level = CONTEXT_TASK;
	if (may_be_interrupt)
		call->level = settings.kernel.hardirq_shift ?
				      cpu_context(call->cpu, call->task) :
				      guess_context(call->task, call_frame(call, ctx));
	call->context = work_context(call->task, call->level);
	if (settings.filter_tasks && call->context != CONTEXT_TASK)
		call->selected = false;
	return call->selected || tracks_holders();
}

static __always_inline __u32 call_locker(const struct hook_call *call)
{
	return locker_id(call->tid, call->cpu_id, call->level);
}

static __always_inline bool call_find_cpu(struct hook_call *call, enum hook hook)
{
	if (READ_ONCE(control.phase) == PHASE_OFF)
		return false;
	call->hook = hook;
	call->cpu_id = bpf_get_smp_processor_id();
	call->cpu = array_at(&cpus, call->cpu_id);
	return call->cpu;
}

static __always_inline struct waiter *call_cpu_waiter(const struct hook_call *call)
{
	return &call->cpu->waiters.contexts[call->level % NR_CONTEXTS];
}

/* Unless it @is_exact, the id may have ESTIMATED_STACK. */
static __always_inline __u32 call_stack(__u64 *ctx, const struct hook_call *call, bool is_exact)
{
	enum user_hook hook = call->hook == HOOK_BEGIN ? USER_HOOK_BEGIN : USER_HOOK_END;
	__u32 id = stack_capture(ctx, call->cpu,
				 &call->cpu->unwindings[call->hook][call->level % NR_CONTEXTS],
				 call->level, call_frame(call, ctx));

	if (is_exact)
		return with_user_stack(id, hook, call->context);
	return with_sampled_user_stack(id, call->lock, hook, call->context);
}

static __always_inline __u32 find_row(__u64 *ctx, const struct hook_call *call,
				      const struct wait *wait, bool is_exact)
{
	struct wait_key wait_key = {
		.lock = call->lock,
		.cpu = wait->cpu,
		.kind = wait->kind,
		.context = call->context,
	};

	if (keyed_by(PART_STACK))
		wait_key.stack = call_stack(ctx, call, is_exact);
	return row_find(&wait_key, call->task);
}
