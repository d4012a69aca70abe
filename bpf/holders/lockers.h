/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* What the hooks remember of each task: its name, the locks that it may hold, its last switch. */
#pragma once

#include "bpf/common/context.h"
#include "bpf/common/index.h"
#include "bpf/common/task.h"
#include "bpf/holders/ring.h"

ARRAY_MAP(held_locks, struct held_locks_hint);

/* NULL for a locker that is not a task. */
static __always_inline struct held_locks_hint *held_by(__u32 locker)
{
	return locker & LOCKER_IS_CPU ? NULL : array_at(&held_locks, locker % NR_HELD_SLOTS);
}

static __always_inline __u32 *holds_of(struct held_locks_hint *held, __u64 lock)
{
	return &held->nr_holds[lock_watch_index(lock) % (sizeof(held->nr_holds) / sizeof(__u32))];
}

static __always_inline __u64 hinted_lock(__u64 hint)
{
	return hint & ~OWNER_FIELD_BITS;
}

static __always_inline void forget_held(struct held_locks_hint *held, __u64 lock)
{
	for (int i = 0; held && i < MAX_HELD_LOCKS; i++)
		if (hinted_lock(held->locks[i]) == lock)
			held->locks[i] = 0;
}

static __always_inline __u64 mmap_lock_held(const struct held_locks_hint *held, __u32 tid)
{
	return held && held->mmap_holder == tid && READ_ONCE(control.mmap_hooks_run) ?
		       held->mmap_lock :
		       0;
}

/* This CPU's enum context, or -1 if tracing is off. */
__noinline int current_level(void)
{
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());

	if (!cpu || READ_ONCE(control.phase) == PHASE_OFF)
		return -1;
	return settings.kernel.hardirq_shift ? cpu_context(cpu, bpf_get_current_task_btf()) :
					       CONTEXT_TASK;
}

static __always_inline __u32 current_locker(enum context level)
{
	return locker_id(bpf_get_current_task_btf()->pid, bpf_get_smp_processor_id(), level);
}

__noinline int emit_name(__u32 locker, __u64 task, __u64 cgroup, __u64 time, __u32 kind)
{
	struct holder_event *event = ring_reserve(locker, time);
	struct holder_ring *ring = this_ring();

	if (ring)
		ring->names++;
	if (!event)
		return false;
	task_describe((struct task_struct *)task, &event->name);
	event->cgroup = cgroup_id(cgroup);
	ring_commit(event, kind);
	return true;
}

/* Emits the locker's names, unless user space has them already. @task may have just exited. */
__noinline int emit_names(__u32 locker, __u64 task, __u64 time)
{
	__u64 cgroup = settings.holders.cgroups ? task_cgroup(task) : 0, hash;
	struct held_locks_hint *held = held_by(locker);

	if (!held)
		return 0;
	hash = hash_mix(hash_mix(locker, cgroup), peek_field(task, struct task_struct, start_time));
	hash = hash_mix(hash, peek_field(task, struct task_struct, comm));
	hash = hash_mix(hash, peek_field(task + sizeof(__u64), struct task_struct, comm));
	if (unlikely(held->described != hash) &&
	    emit_name(locker, task, cgroup, time, HOLDER_THREAD_NAME) &&
	    emit_name(locker, peek_field(task, struct task_struct, group_leader), 0, time,
		      HOLDER_PROCESS_NAME))
		held->described = hash;
	return 0;
}

static __always_inline __u32 off_cpu_age(__u64 time, __u64 now)
{
	__u64 age = time < now ? (now - time) >> OFF_CPU_SHIFT : 0;

	return age < OFF_CPU_LONG ? age : OFF_CPU_LONG;
}

/* Some kernels skip sched_switch for some switches. Then all that is known is that the task is back. */
static __always_inline void note_running(struct held_locks_hint *held, __u32 tid, __u64 now)
{
	if (held && unlikely(!held->arrived) && held->switched == tid) {
		held->left = 0;
		held->arrived = now;
	}
}

/* The locker may still be off its CPU. Any part of that time whose state is unknown is left out. */
__noinline int describe_off_cpu(struct off_cpu *off_cpu, __u32 locker, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct held_locks_hint *held = held_by(locker);
	bool is_current = locker == (__u32)task->pid;
	__u64 left, woken, arrived;

	if (!off_cpu)
		return 0;
	*off_cpu = (struct off_cpu){};
	if (held && !held->switched && is_current)
		*off_cpu = (struct off_cpu){ OFF_CPU_LONG, OFF_CPU_LONG, OFF_CPU_LONG };
	if (!held || held->switched != locker)
		return 0;
	arrived = held->arrived ?: now;
	woken = left = held->left ?: arrived;
	if (held->left && held->slept) {
		bool is_known = is_current && kernel_has(struct sched_info, run_delay);
		__u64 total = is_known ? task_run_delay(task) : 0;
		__u64 delay = total > held->run_delay ? total - held->run_delay : 0;

		woken = delay < arrived - left ? arrived - delay : left;
		left = is_known ? left : woken;
	}
	*off_cpu = (struct off_cpu){ off_cpu_age(left, now), off_cpu_age(woken, now),
				     off_cpu_age(arrived, now) };
	return 0;
}
