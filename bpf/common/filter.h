/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Which waits are reported. */
#pragma once

#include "bpf/common/task.h"

#define MAX_CGROUP_DEPTH 32

/*
 * Written by user/hooks/targets.c and the fork hook, which update single bits atomically.
 * Neighbouring pids share a cache line, so a bit is written only if it changes.
 */
ARRAY_MAP(targets, struct targets);

static __always_inline bool id_is_set(const __u64 *bits, __u32 id)
{
	return bits[id % MAX_PIDS / 64] >> (id % 64) & 1;
}

static __always_inline void id_assign(__u64 *bits, __u32 id, bool value)
{
	__u64 *word = &bits[id % MAX_PIDS / 64];

	if (id_is_set(bits, id) == value)
		return;
	/* User space may be setting this very bit, for a child that it has seen in a snapshot. */
	if (value)
		__sync_fetch_and_or(word, 1ULL << id % 64);
	else
		__sync_fetch_and_and(word, ~(1ULL << id % 64));
}

static __always_inline bool task_is_target(struct task_struct *task)
{
	const struct targets *set;

	if (!settings.filter_tasks)
		return true;
	set = array_at(&targets, 0);
	return set && (id_is_set(set->processes, task->tgid) || id_is_set(set->threads, task->pid));
}

/* A new process inherits its parent's selection. This also clears the old bits of a reused id. */
static __always_inline void targets_follow(struct task_struct *parent, struct task_struct *child)
{
	struct targets *set = array_at(&targets, 0);

	if (!set)
		return;
	id_assign(set->threads, child->pid, false);
	if (child->pid == child->tgid)
		id_assign(set->processes, child->pid, id_is_set(set->processes, parent->tgid));
}

static __always_inline bool lock_is_wanted(__u64 lock)
{
	for (__u32 i = 0; i < settings.nr_locks && i < MAX_FILTERS; i++)
		if (lock >= settings.locks[i].start && lock < settings.locks[i].end)
			return true;
	return !settings.nr_locks;
}

__noinline int cgroup_is_listed(__u64 id)
{
	for (__u32 i = 0; i < settings.nr_cgroups && i < MAX_FILTERS; i++)
		if (settings.cgroups[i] == id)
			return true;
	return false;
}

__noinline int task_is_in_cgroups(__u64 task)
{
	__u64 cgroup = task_cgroup(task);

	for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
		if (cgroup_is_listed(cgroup_id(cgroup)))
			return true;
		cgroup = cgroup_parent(cgroup);
	}
	return false;
}

/*
 * Only the begin hook applies the filters below. The end event has no flags, and by then the task
 * may have moved to another CPU or cgroup.
 */

static __always_inline bool type_and_cpu_are_wanted(__u8 kind, __u32 cpu)
{
	return kind_is_in(kind, settings.kinds.wanted) && settings_have_cpu(&settings, cpu);
}

static __always_inline bool cgroup_is_wanted(enum context context)
{
	return !settings.nr_cgroups ||
	       (context == CONTEXT_TASK && task_is_in_cgroups(bpf_get_current_task()));
}
