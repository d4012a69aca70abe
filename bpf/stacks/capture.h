/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* The waiter's stack: from the cache if it knows the path, otherwise from the unwinder. */
#pragma once

#include "bpf/common/fault.h"
#include "bpf/stacks/learning.h"

/* A wrong stack would go unnoticed in the report, so some hits are checked against the unwinder. */
__noinline int cache_verify(struct cpu_state *cpu, const struct stack_view *view,
			    const struct unwinding *unwinding)
{
	if (!cpu || !view || !unwinding)
		return 0;
	count(cpu, COUNT_CACHE_CHECKS, 1);
	if (view->hash != unwinding->hash || fault_is_due(FAULT_CACHE)) {
		count(cpu, COUNT_CACHE_MISMATCHES, 1);
		node_put(view->last_step, NODE_DISTRUST);
	}
	return 0;
}

/* @frame is the address of @ctx, as a scalar. */
static __always_inline __u32 stack_capture(void *ctx, struct cpu_state *cpu,
					   struct unwinding *unwinding, enum context level,
					   __u64 frame)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct stack_view *view = &unwinding->view;
	__u32 cached = NO_STACK, unwound;

	if (settings.cache_check_period) {
		view->context = frame;
		view->dispatcher = unwinding->dispatcher;
		view->outermost = (__u64)task->stack + settings.kernel.stack_top - WORD;
		cached = cache_walk(view);
	}
	if (likely(cached)) {
		cpu->counters[COUNT_CACHE_HITS]++;
		if (likely(++cpu->unchecked_hits < settings.cache_check_period))
			return cached;
		cpu->unchecked_hits = 0;
	}

	unwound = stack_unwind(ctx, unwinding);
	if (!cached)
		cpu->counters[COUNT_CACHE_MISSES]++;
	if (!settings.cache_check_period || unwinding->end <= unwinding->first)
		return cached ?: unwound;
	if (cached) {
		cache_verify(cpu, view, unwinding);
	} else if (unwound) {
		view->in_task = level == CONTEXT_TASK;
		cache_learn(view, unwinding);
	}
	return unwound;
}
