// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* The iterator that takes a task snapshot, and the hook that decides if a new task is traced. */
#include "bpf/common/filter.h"
#include "bpf/futexes/call.h"
#include "bpf/holders/states.h"
#include "bpf/waits/task_states.h"

struct task_record snapshot_record;

/* Set by user space before each run of the iterator. */
__u32 snapshot_scope;

static __always_inline void *saved_sp(struct task_struct *task)
{
	if (kernel_has(struct thread_struct, cpu_context.sp))
		return (void *)BPF_CORE_READ(task, thread.cpu_context.sp);
	return (void *)BPF_CORE_READ(task, thread.sp);
}

static __always_inline void write_record(struct seq_file *out, struct task_struct *task,
					 __u64 address)
{
	struct task_record *record = &snapshot_record;
	long size = 0;

	task_describe(task, &record->thread);
	task_describe(task->group_leader, &record->process);
	record->cgroup = cgroup_id(task_cgroup(address));
	record->switches = task->nvcsw;
	record->run_delay = task_run_delay(task);
	record->parent = task->real_parent->tgid;
	record->cpu = task->thread_info.cpu;
	record->running = task_is_on_cpu(task);
	record->asleep = task->__state != 0;
	record->in_futex =
		settings.user_locks && (task->__state & TASK_INTERRUPTIBLE) && futex_wait_of(task);
	record->selected =
		task_is_target(task) && (!settings.nr_cgroups || task_is_in_cgroups(address));
	if (snapshot_scope != SNAPSHOT_NAMES && record->asleep && !record->running) {
		size = bpf_get_task_stack(task, record->frames, sizeof(record->frames), 0);
		bpf_probe_read_kernel(record->words, sizeof(record->words), saved_sp(task));
	}
	record->nr_frames = size < 0 ? 0 : (__u64)size / sizeof(__u64);
	bpf_seq_write(out, record, sizeof(*record));
}

static __always_inline void snapshot_task(struct seq_file *out, struct task_struct *task)
{
	__u64 address = as_scalar(task, &snapshot_record.address);

	if (snapshot_scope != SNAPSHOT_WAITERS || waiting_task(CONTEXT_TASK, task->pid) ||
	    sleeping_task(task->pid))
		write_record(out, task, address);
	if (tracks_holders() && snapshot_scope != SNAPSHOT_NAMES)
		note_snapshot_state(task, address);
}

SEC("iter/task")
int lockstat_tasks(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (task)
		snapshot_task(ctx->meta->seq, task);
	return 0;
}

/* Runs in the parent, before the new task can run. */
SEC("tp_btf/task_newtask")
int lockstat_fork(__u64 *ctx)
{
	targets_follow(bpf_get_current_task_btf(), (struct task_struct *)ctx[0]);
	return 0;
}
