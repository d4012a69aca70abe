/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Samples of spin loops in user space. Such a loop may wait for a lock, or poll for work. */
#pragma once

#include "bpf/budget/slots.h"
#include "bpf/common/filter.h"

/* The instructions that tell the CPU that it is in a spin loop. */
#ifdef __TARGET_ARCH_arm64
#define HINT_SIZE 4

static __always_inline bool is_spin_hint(__u32 code)
{
	return code == 0xd503203f /* yield */ || code == 0xd503205f /* wfe */ ||
	       code == 0xd5033fdf /* isb */;
}
#else
#define HINT_SIZE 2

static __always_inline bool is_spin_hint(__u32 code)
{
	return code == 0x90f3; /* pause */
}
#endif

/* The hint takes most of a spin loop's time, and an interrupt usually lands just after it. */
static __always_inline void sample_user_mode(struct task_struct *task, __u64 ip)
{
	struct budget_slot *slot;

	if (!keeps_budget() || READ_ONCE(control.phase) != PHASE_ON || !task_is_target(task) ||
	    !cgroup_is_wanted(CONTEXT_TASK))
		return;
	if (!is_spin_hint(peek_user(ip - HINT_SIZE, HINT_SIZE)) &&
	    !is_spin_hint(peek_user(ip, HINT_SIZE)))
		return;
	slot = budget_of(bpf_get_current_task());
	if (slot)
		slot->times.user_spins++;
}
