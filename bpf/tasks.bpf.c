// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* The iterator that takes a task snapshot, and the hook that decides if a new task is traced. */
#include "bpf/budget/reading.h"
#include "bpf/holders/states.h"
#include "bpf/sleeps/first_runs.h"
#include "bpf/sleeps/others.h"

#define TASK_STOPPED 0x4
#define TASK_TRACED  0x8
#define TASK_FROZEN  0x8000

struct task_record snapshot_record;

/* Set by user space before each run of the iterator. */
__u32 snapshot_scope;

struct other_wait snapshot_wait;

static __always_inline void *saved_sp(struct task_struct *task)
{
	if (kernel_has(struct thread_struct, cpu_context.sp))
		return (void *)BPF_CORE_READ(task, thread.cpu_context.sp);
	return (void *)BPF_CORE_READ(task, thread.sp);
}

static __always_inline void describe_other_wait(struct task_record *record,
						struct task_struct *task, __u64 address)
{
	struct other_wait *wait = &snapshot_wait;
	__u32 state = task->__state;

	__builtin_memset(&record->other, 0, sizeof(record->other));
	if (!record->nr_frames || !may_be_other_wait(task, state))
		return;
	wait->info.word = classify_frames((void *)record->frames, record->nr_frames);
	examine_other_wait(wait, task, address, state, (__u64)saved_sp(task));
	record->other.info = wait->info;
	if (wait->info.class != SLEEP_LOCK)
		return;
	describe_sleep_object(&record->other.facts, &wait->object, wait->info.target, address);
	record->other.owner.id = wait->owner_id;
	if (!wait->owner)
		return;
	task_describe((struct task_struct *)wait->owner, &record->other.owner);
	record->other.is_owner_alone =
		(__u32)peek_field(peek_field(wait->owner, struct task_struct, signal),
				  struct signal_struct, nr_threads) == 1;
}

static __always_inline bool is_stopped(struct task_struct *task)
{
	return (task->__state & (TASK_STOPPED | TASK_TRACED | TASK_FROZEN)) ||
	       (kernel_has(struct task_struct, cgroups) &&
		BPF_CORE_READ_BITFIELD_PROBED(task, frozen));
}

static __always_inline void write_record(struct seq_file *out, struct task_struct *task,
					 __u64 address)
{
	struct task_record *record = &snapshot_record;
	long size = 0;

	record->selected =
		task_is_target(task) && (!settings.nr_cgroups || task_is_in_cgroups(address));
	if (traces_sleeps(&settings) && snapshot_scope == SNAPSHOT_FIRST && record->selected)
		watch_for_first_run(task->pid);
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
	record->is_stopped = is_stopped(task);
	record->is_kernel_thread = !task->mm;
	if (snapshot_scope != SNAPSHOT_NAMES && record->asleep && !record->running) {
		size = bpf_get_task_stack(task, record->frames, sizeof(record->frames), 0);
		bpf_probe_read_kernel(record->words, sizeof(record->words), saved_sp(task));
	}
	record->nr_frames = size < 0 ? 0 : (__u64)size / sizeof(__u64);
	record->has_exited = task->exit_state != 0;
	if (settings.other_waits)
		describe_other_wait(record, task, address);
	if (keeps_budget())
		read_thread_times(&record->times, address);
	bpf_seq_write(out, record, sizeof(*record));
}

static __always_inline void snapshot_task(struct seq_file *out, struct task_struct *task)
{
	__u64 address = as_scalar(task, &snapshot_record.address);

	if (snapshot_scope != SNAPSHOT_WAITERS || waiting_task(CONTEXT_TASK, task->pid) ||
	    sleeping_task(task->pid))
		write_record(out, task, address);
	if (tracks_holders() && snapshot_scope != SNAPSHOT_NAMES && snapshot_scope != SNAPSHOT_ONE)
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
