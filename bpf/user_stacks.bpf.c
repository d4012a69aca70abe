// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* User stacks that no wait's hook can take: those of sleeping tasks, and of tasks in exit or exec. */
#include "bpf/common/filter.h"
#include "bpf/user_stacks/unwind.h"

struct sleeper_request sleeper_request;

static __always_inline int keep_last_stack(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool is_wanted = READ_ONCE(control.phase) == PHASE_ON && task_is_target(task) &&
			 user_memory(bpf_get_current_task());

	keep_user_stack(task->pid | KEPT_ON_LEAVING,
			is_wanted ? add_user_stack(NO_STACK, USER_HOOK_LEAVE) : NO_STACK);
	return 0;
}

/* Before 6.16 this fires when the memory is already gone. */
SEC("tp_btf/sched_process_exit")
int lockstat_exit(__u64 *ctx)
{
	return keep_last_stack();
}

SEC("tp_btf/sched_prepare_exec")
int lockstat_exec(__u64 *ctx)
{
	return keep_last_stack();
}

static long ignore_mapping(struct task_struct *task, void *mapping, void *context)
{
	return 0;
}

/*
 * Reading another task's memory takes its mmap_lock, and may be held up by a file's pages. Either
 * may be why the task is blocked. bpf_find_vma() only tries that lock.
 */
static __always_inline bool is_safe_to_read(struct task_struct *task,
					    const struct user_mapping *mapping)
{
	return mapping->is_anonymous &&
	       !bpf_find_vma(task, mapping->start, ignore_mapping, NULL, 0);
}

static __always_inline bool has_slept_on(struct task_struct *task)
{
	return task->nvcsw == sleeper_request.switches && task->__state && !task_is_on_cpu(task);
}

static __always_inline void copy_sleeper(struct task_struct *task)
{
	__u32 index = bpf_get_smp_processor_id() * NR_USER_HOOKS + USER_HOOK_SLEEPER;
	struct user_unwinder *unwinder = array_at(&user_unwinders, index);
	struct user_copy *copy = array_at(&stack_copies, SLEEPER_COPY);
	__u64 size;

	if (!unwinder || !copy || !has_slept_on(task) ||
	    !user_memory(as_scalar(task, &unwinder->task)))
		return;
	unwinder->copy = SLEEPER_COPY;
	read_user_regs(&unwinder->regs, (__u64)task->stack);
	if (find_mapping(&unwinder->mapping, unwinder->task, unwinder->regs.pc))
		return;
	start_copy(unwinder, copy);
	size = copy->size;
	barrier_var(size);
	if (size > STACK_COPY_SIZE || !is_safe_to_read(task, &unwinder->mapping) ||
	    bpf_copy_from_user_task(copy->words, size, (void *)copy->base, task, 0))
		copy->size = 0;
	if (has_slept_on(task))
		publish_copy(copy, index);
}

/* User space attaches it to one task at a time. */
SEC("iter.s/task")
int lockstat_copy(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (task)
		copy_sleeper(task);
	return 0;
}
