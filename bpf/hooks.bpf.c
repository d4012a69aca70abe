// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* The programs, and what each is attached to. The work is done in the headers. */
#include "begin.h"
#include "end.h"
#include "sampler.h"
#include "survey.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

SEC("tp_btf/contention_begin")
int lockstat_begin(__u64 *ctx)
{
	return begin_wait(ctx);
}

SEC("tp_btf/contention_end")
int lockstat_end(__u64 *ctx)
{
	return end_wait(ctx);
}

SEC("tp_btf/contended_release")
int lockstat_release(__u64 *ctx)
{
	note_release(ctx, WRITER_RELEASE, ctx[0]);
	return 0;
}

SEC("tp_btf/mmap_lock_acquire_returned")
int lockstat_mm_take(__u64 *ctx)
{
	if (got_mmap_lock(ctx))
		note_mmap_lock(ctx, true);
	return 0;
}

SEC("tp_btf/mmap_lock_released")
int lockstat_mm_drop(__u64 *ctx)
{
	note_mmap_lock(ctx, false);
	return 0;
}

SEC("tp_btf/sched_waking")
int lockstat_waking(__u64 *ctx)
{
	note_waking(ctx, (struct task_struct *)ctx[0]);
	return 0;
}

SEC("tp_btf/sched_switch")
int lockstat_switch(__u64 *ctx)
{
	note_switch_out(ctx, (struct task_struct *)ctx[1]);
	note_switch_in(ctx, (struct task_struct *)ctx[2]);
	return 0;
}

SEC("perf_event")
int lockstat_sample(struct bpf_perf_event_data *ctx)
{
	take_sample(ctx, ((const __u64 *)ctx)[SAMPLE_IP_WORD]);
	return 0;
}

/* Runs in the parent, before the new task can. */
SEC("tp_btf/task_newtask")
int lockstat_fork(__u64 *ctx)
{
	targets_follow(bpf_get_current_task_btf(), (struct task_struct *)ctx[0]);
	return 0;
}

/* The new module's functions may lie where others lay, with frames of other sizes. */
SEC("tp_btf/module_load")
int lockstat_module(__u64 *ctx)
{
	__sync_fetch_and_add(&stack_cache.generation, 1);
	return 0;
}

SEC("iter/task")
int lockstat_survey(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (task)
		survey_task(ctx->meta->seq, task);
	return 0;
}
