/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Whether a hook runs in a task, a softirq, a hard interrupt or an NMI. */
#pragma once

#include "bpf/common/memory.h"
#include "bpf/common/state.h"

#define PREEMPT_NEED_RESCHED 0x80000000
#define HARDIRQ_BITS	     4

/* The run queue of the CPU that @task last ran on, or 0. */
static __always_inline __u64 task_run_queue(struct task_struct *task)
{
	if (!kernel_has(struct sched_entity, cfs_rq))
		return 0;
	return (__u64)BPF_CORE_READ(task, se.cfs_rq, rq);
}

/*
 * On x86 the preempt count is a per-CPU variable, and not every kernel lists its symbol. But BTF
 * gives its offset from the run queue, which is also per-CPU and is reachable from the current
 * task.
 */
__noinline int locate_preempt_count(struct cpu_state *cpu)
{
	struct rq *rq = (void *)task_run_queue(bpf_get_current_task_btf());

	if (cpu && rq && BPF_CORE_READ(rq, cpu) == (int)bpf_get_smp_processor_id())
		cpu->preempt_count = (__u64)rq + settings.kernel.preempt_count;
	return 0;
}

static __always_inline __u32 preempt_count(struct cpu_state *cpu, struct task_struct *task)
{
	if (kernel_has(struct thread_info, preempt.count))
		return task->thread_info.preempt.count;
	if (unlikely(!cpu->preempt_count))
		locate_preempt_count(cpu);
	return peek(cpu->preempt_count) & ~PREEMPT_NEED_RESCHED;
}

static __always_inline enum context context_of(__u32 count)
{
	__u32 interrupts = count >> settings.kernel.hardirq_shift;

	if (unlikely(interrupts))
		return interrupts >> HARDIRQ_BITS ? CONTEXT_NMI : CONTEXT_IRQ;
	return count & SOFTIRQ_OFFSET ? CONTEXT_SOFTIRQ : CONTEXT_TASK;
}

/* The context that the current interrupt has interrupted. An NMI raises the hardirq count too. */
static __always_inline enum context interrupted_context(struct cpu_state *cpu,
							struct task_struct *task)
{
	__u32 one = 1U << settings.kernel.hardirq_shift;
	__u32 count = preempt_count(cpu, task) & ((one << HARDIRQ_BITS) - 1);

	return context_of(count >= one ? count - one : count);
}

/* The context that the CPU is in, according to the preempt count. */
static __always_inline enum context cpu_context(struct cpu_state *cpu, struct task_struct *task)
{
	return context_of(preempt_count(cpu, task));
}

/*
 * A fallback for cpu_context() without the preempt count: tests whether @frame is on the task's
 * stack. It misses an interrupt from user mode, which runs on that stack too.
 */
static __always_inline enum context guess_context(struct task_struct *task, __u64 frame)
{
	return frame - (__u64)task->stack < settings.kernel.stack_top ? CONTEXT_TASK : CONTEXT_IRQ;
}

/* The context to charge. On PREEMPT_RT a softirq runs in a task, and can sleep like one. */
static __always_inline enum context work_context(struct task_struct *task, enum context level)
{
	if (level == CONTEXT_TASK && kernel_has(struct task_struct, softirq_disable_cnt) &&
	    (task->softirq_disable_cnt & SOFTIRQ_OFFSET))
		return CONTEXT_SOFTIRQ;
	return level;
}
