/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* A task's identity: its ids, name and cgroup. */
#pragma once

#include "bpf/common/memory.h"
#include "bpf/common/state.h"

static __always_inline __s32 task_local_pid(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid = (void *)pid + kernel_offset(struct pid, numbers) +
			    (__u64)settings.kernel.pid_level * bpf_core_type_size(struct upid);

	/* A task loses its struct pid before it is done exiting. */
	if (!settings.kernel.pid_level)
		return BPF_CORE_READ(task, pid);
	if (BPF_CORE_READ(pid, level) < settings.kernel.pid_level ||
	    (__u64)BPF_CORE_READ(upid, ns) != settings.kernel.pid_namespace)
		return -1;
	return BPF_CORE_READ(upid, nr);
}

/* The address of the task's struct upid in its own pid namespace. */
static __always_inline __u64 task_own_upid(__u64 task)
{
	__u64 pid = peek_field(task, struct task_struct, thread_pid);
	__u32 level = peek_field(pid, struct pid, level);

	return pid + kernel_offset(struct pid, numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

static __always_inline void task_describe(struct task_struct *task, struct task_name *name)
{
	name->id = BPF_CORE_READ(task, pid);
	/* The idle tasks share pid 0, and are reported as one. */
	name->birth = name->id ? BPF_CORE_READ(task, start_time) : 0;
	name->pid = task_local_pid(task);
	BPF_CORE_READ_INTO(&name->comm, task, comm);
}

static __always_inline bool task_is_on_cpu(struct task_struct *task)
{
	return kernel_has(struct task_struct, on_cpu) &&
	       BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

#define TS_COMPAT 0x2	    /* x86 */
#define TIF_32BIT (1 << 22) /* arm64 */

/* A 32-bit program's system calls have different numbers and argument registers. */
static __always_inline bool is_compat_call(struct task_struct *task)
{
#ifdef __TARGET_ARCH_arm64
	return task->thread_info.flags & TIF_32BIT;
#else
	return task->thread_info.status & TS_COMPAT;
#endif
}

/* TIF_SIGPENDING has moved between kernels and is not in BTF, so this reads the signal sets. */
static __always_inline bool has_signal_pending(struct task_struct *task)
{
	return (task->pending.signal.sig[0] | task->signal->shared_pending.signal.sig[0]) &
	       ~task->blocked.sig[0];
}

/* The task's total run-queue delay, as of the last time it was scheduled in. */
static __always_inline __u64 task_run_delay(struct task_struct *task)
{
	/* Without CONFIG_SCHED_INFO the structure is empty. */
	return kernel_has(struct sched_info, run_delay) ? task->sched_info.run_delay : 0;
}

/*
 * For a task that is being woken. From 6.12 a sleeper can stay on its run queue for a while (delayed
 * dequeue). If it is migrated then, the scheduler notes the time as if it had become runnable, and
 * adds the rest of the sleep to its run-queue delay.
 */
static __always_inline bool has_stale_queue_time(struct task_struct *task)
{
	return kernel_has(struct sched_info, run_delay) && task->sched_info.last_queued &&
	       !task_is_on_cpu(task);
}

/* The address of the task's cgroup in the hierarchy that lockstat uses. */
static __always_inline __u64 task_cgroup(__u64 task)
{
	__u64 set, css;

	if (!kernel_has(struct task_struct, cgroups))
		return 0;
	set = peek_field(task, struct task_struct, cgroups);
	if (settings.kernel.cgroup_subsys < 0)
		return peek_field(set, struct css_set, dfl_cgrp);
	css = peek_field(set + settings.kernel.cgroup_subsys * sizeof(void *), struct css_set,
			 subsys);
	return peek_field(css, struct cgroup_subsys_state, cgroup);
}

/* The inode number of the cgroup's directory. */
static __always_inline __u64 cgroup_id(__u64 cgroup)
{
	return peek_field(peek_field(cgroup, struct cgroup, kn), struct kernfs_node, id);
}

static __always_inline __u64 cgroup_parent(__u64 cgroup)
{
	/* A cgroup starts with its own cgroup_subsys_state. */
	return peek_field(cgroup, struct cgroup, self.parent);
}
