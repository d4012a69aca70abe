/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Reading a task's user registers, and the words of the current task's stack. */
#pragma once

#include "bpf/abi/user_stacks.h"
#include "bpf/common/memory.h"
#include "bpf/common/state.h"

/* Threads that never run in user space. */
#define PF_NO_USER_STACK (0x00200000 /* PF_KTHREAD */ | 0x00000010 /* PF_IO_WORKER */)

#define MIN_PAGE_SIZE 4096

/* Where the registers lie in struct pt_regs, by the user-space ABI. */
#ifdef __TARGET_ARCH_arm64
#define HAS_LINK_REGISTER true
enum {
	BX_WORD = 19,
	FP_WORD = 29,
	LR_WORD = 30,
	SP_WORD = 31,
	PC_WORD = 32
};
#else
#define HAS_LINK_REGISTER false
enum {
	FP_WORD = 4,
	BX_WORD = 5,
	LR_WORD = 14,
	PC_WORD = 16,
	SP_WORD = 19
};
#endif

/* The task's mm, or 0 if it has no user stack, as in exec, where its registers are the old mm's. */
static __always_inline __u64 user_memory(__u64 task)
{
	__u64 mm = peek_field(task, struct task_struct, mm);

	return mm && !(peek(task + settings.user.task_flags) & PF_NO_USER_STACK) &&
			       peek(mm + settings.user.mm_start_code) ?
		       mm :
		       0;
}

static __always_inline __u64 user_register(__u64 kernel_stack, __u32 word)
{
	return peek(kernel_stack + settings.kernel.stack_top + word * sizeof(__u64));
}

static __always_inline void read_user_regs(struct user_regs *regs, __u64 kernel_stack)
{
	regs->pc = user_register(kernel_stack, PC_WORD);
	regs->sp = user_register(kernel_stack, SP_WORD);
	regs->lr = user_register(kernel_stack, LR_WORD);
	regs->fp = (struct saved_register){ .value = user_register(kernel_stack, FP_WORD) };
	regs->bx = (struct saved_register){ .value = user_register(kernel_stack, BX_WORD) };
	regs->is_exact = true;
}

static __always_inline void start_reading(struct user_unwinder *unwinder, __u64 reach)
{
	unwinder->window_start = unwinder->window_size = 0;
	unwinder->reach = reach;
	unwinder->has_faulted = false;
}

#ifdef HAVE_GET_KMEM_CACHE

/*
 * Copying a window costs less than copying two single words. Any kernel that loads this build can
 * copy to a map without taking a lock; see peek_user().
 */
__noinline __u64 user_stack_word(struct user_unwinder *unwinder, __u64 address)
{
	__u64 offset, size = MIN_PAGE_SIZE - address % MIN_PAGE_SIZE;

	if (!unwinder)
		return 0;
	offset = address - unwinder->window_start;
	if (offset >= unwinder->window_size) {
		if (unwinder->reach - address - 1 < size)
			size = unwinder->reach - address;
		barrier_var(size);
		if (size > WINDOW_SIZE)
			size = WINDOW_SIZE;
		unwinder->has_faulted |=
			!!bpf_probe_read_user(unwinder->window, size, (void *)address);
		unwinder->window_start = address;
		unwinder->window_size = size;
		offset = 0;
	}
	barrier_var(offset);
	unwinder->has_faulted |= address % sizeof(__u64) != 0;
	return *(__u64 *)(unwinder->window + (offset & (WINDOW_SIZE - sizeof(__u64))));
}

#else

static __always_inline __u64 user_stack_word(struct user_unwinder *unwinder, __u64 address)
{
	__u64 word;

	unwinder->has_faulted |= !!bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

#endif
