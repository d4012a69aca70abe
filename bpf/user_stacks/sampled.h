/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Taking only a sample of the user stacks at a busy call site. See bpf/abi/throttle.h. */
#pragma once

#include "bpf/user_stacks/unwind.h"
#include "bpf/futexes/call.h"

/* Identifies the current task's call site, among those that have the same @detail. */
static __always_inline __u64 hash_call_site(__u64 detail)
{
	__u64 kernel_stack = (__u64)bpf_get_current_task_btf()->stack;
	__u64 depth = user_register(kernel_stack, SP_WORD) % MIN_PAGE_SIZE;

	return hash_mix(hash_mix(user_register(kernel_stack, PC_WORD), detail), depth);
}

/* Two programs can have code at the same address, so a site that lends its stack is of one only. */
static __always_inline __u64 hash_own_code(void)
{
	return hash_code_layout(peek_field(bpf_get_current_task(), struct task_struct, mm));
}

/* Returns the index of the site of the current task's wait for the kernel lock @lock. */
__noinline int count_kernel_wait(__u32 kernel_part, __u64 lock)
{
	bool is_in_syscall = (__s32)syscall_word(bpf_get_current_task_btf(), NUMBER_WORD) >= 0;
	__u64 detail = hash_mix(hash_own_code(), kernel_part);

	if (!is_overloaded())
		detail = hash_mix(hash_mix(detail, bpf_get_current_pid_tgid() >> 32), lock);
	/* A managed process has a depth for each way to compile a path, and gives each thread an offset. */
	if (is_in_syscall && is_current_managed())
		detail = hash_mix(detail,
				  user_register((__u64)bpf_get_current_task_btf()->stack, PC_WORD));
	/* An interrupt or a fault can come at any instruction, and each new one costs a stack copy. */
	else if (!is_overloaded() || is_in_syscall)
		detail = hash_call_site(detail);
	return call_site_count(detail, bpf_ktime_get_ns());
}

/*
 * Whether the present call gets the stack that its @site had last. At a busy site, only the first
 * call of each window and a random few of the others are unwound.
 */
static __always_inline bool reuses_stack(const struct call_site *site)
{
	if (!site || !site_is_busy(site) || site->count == 1 ||
	    bpf_get_prandom_u32() % site_load(site, site->window) < site_quota())
		return false;
	count_saved_stack();
	return true;
}

/* The id of a reused stack has ESTIMATED_STACK. @site may be NULL. */
static __always_inline __u32 sampled_user_stack(struct call_site *site, __u32 kernel_part,
						__u32 signature, enum user_hook hook)
{
	__u32 stack;

	if (reuses_stack(site))
		return site->stack | ESTIMATED_STACK;
	stack = add_user_stack(kernel_part, signature, hook);
	if (site)
		site->stack = stack;
	return stack;
}

/* Like with_user_stack(), for a wait for @lock. */
static __always_inline __u32 with_sampled_user_stack(__u32 kernel_part, __u64 lock,
						     enum user_hook hook, enum context context)
{
	struct call_site *site = NULL;

	if (!settings.user.nr_frames || !kernel_part || context != CONTEXT_TASK)
		return kernel_part;
	if (samples_stacks())
		site = call_site_at(count_kernel_wait(kernel_part, lock));
	return sampled_user_stack(site, kernel_part, 0, hook);
}

/* For a call that wakes a user lock's waiter. */
static __always_inline __u32 sampled_wake_stack(enum user_hook hook, __u64 now)
{
	struct call_site *site = NULL;

	if (samples_stacks())
		site = call_site_at(call_site_count(hash_call_site(hash_own_code()), now));
	return sampled_user_stack(site, NO_STACK, CALL_WAKE, hook);
}
