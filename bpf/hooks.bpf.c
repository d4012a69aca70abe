// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/*
 * The programs on the lock tracepoints. The begin hook filters, takes the stack and finds the row,
 * and reads the clock last. The end hook, which runs with the lock held, reads the clock and adds.
 */
#include "context.h"
#include "delay.h"
#include "fault.h"
#include "filter.h"
#include "holders.h"
#include "rows.h"
#include "sampler.h"
#include "slowest.h"
#include "stack_capture.h"
#include "survey.h"
#include "tally.h"
#include "task_states.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* A mutex waiter's entry in the queue lies in the stack frame that fires the tracepoint. */
#define MUTEX_WAITER_REACH 2048

/* Where an event happens. */
struct site {
	struct cpu_state *cpu;
	struct task_struct *task;
	__u64 lock;
	__u32 cpu_id, tid;
	enum context level, context;
	enum hook hook;
	bool selected; /* by the filters on which begin and end always agree */
};

/* An address at the top of the stack. */
static __always_inline __u64 site_frame(const struct site *site, __u64 *ctx)
{
	return as_scalar(ctx, &site->cpu->scalars[site->hook]);
}

/* Fails if the event is of no interest. Any waiter may be the next holder, though. */
static __always_inline bool site_init(struct site *site, __u64 *ctx, bool may_be_interrupt)
{
	site->lock = ctx[0];
	site->task = bpf_get_current_task_btf();
	site->selected = lock_is_wanted(site->lock) && task_is_target(site->task);
	if (!site->selected && !tracks_holders())
		return false;

	site->tid = site->task->pid;
	site->level = CONTEXT_TASK;
	if (may_be_interrupt)
		site->level = settings.kernel.hardirq_shift ?
				      cpu_context(site->cpu, site->task) :
				      guess_context(site->task, site_frame(site, ctx));
	site->context = work_context(site->task, site->level);
	if (settings.filter_tasks && site->context != CONTEXT_TASK)
		site->selected = false;
	return site->selected || tracks_holders();
}

static __always_inline __u32 site_actor(const struct site *site)
{
	return actor_of(site->tid, site->cpu_id, site->level);
}

static __always_inline bool site_find_cpu(struct site *site, enum hook hook)
{
	if (READ_ONCE(control.phase) == PHASE_OFF)
		return false;
	site->hook = hook;
	site->cpu_id = bpf_get_smp_processor_id();
	site->cpu = array_at(&cpus, site->cpu_id);
	return site->cpu;
}

static __always_inline struct waiter *site_cpu_waiter(const struct site *site)
{
	return &site->cpu->waiters.contexts[site->level % NR_CONTEXTS];
}

static __always_inline __u32 find_row(__u64 *ctx, const struct site *site, const struct wait *wait,
				      __u8 type)
{
	struct sighting sighting = {
		.lock = site->lock,
		.cpu = wait->cpu,
		.node = wait->node,
		.type = type,
		.context = site->context,
	};

	if (keyed_by(CAPTURE_STACK))
		sighting.stack = stack_capture(ctx, site->cpu, site->task, site->hook, site->level,
					       site_frame(site, ctx));
	return row_find(&sighting, site->task);
}

/*
 * With a minimum wait, the row can wait for the end. But one who goes to sleep may never get there,
 * and only the waiter itself can learn what the lock is.
 */
static __always_inline bool needs_row_now(__u32 flags)
{
	return !settings.min_wait || (keyed_by(CAPTURE_LOCK) && !(flags & LOCK_SPIN));
}

/* Only the first in a mutex's queue goes back to spinning. */
static __always_inline bool is_first_in_queue(const struct site *site, __u64 *ctx)
{
	__u64 first;

	if (kernel_has(struct mutex, first_waiter))
		first = peek_field(site->lock, struct mutex, first_waiter);
	else if (kernel_has(struct mutex, wait_list))
		first = peek_field(site->lock, struct mutex, wait_list);
	else
		return true;
	return first - site_frame(site, ctx) < MUTEX_WAITER_REACH;
}

__noinline int heal_cpu(struct cpu_state *cpu, __u32 first)
{
	if (cpu)
		count(cpu, COUNT_LOST_END, cpu_drop_from(&cpu->waiters, first));
	return 0;
}

/* Gives up the spinning waits from context @first on. There are almost never any. */
static __always_inline void check_cpu(struct cpu_state *cpu, __u32 first)
{
	__u64 open = 0;

	for (__u32 i = 0; i < NR_CONTEXTS; i++)
		if (i >= first)
			open |= cpu->waiters.contexts[i].outer.lock;
	if (unlikely(open))
		heal_cpu(cpu, first);
}

/*
 * The cheap way to leave a wait out. While it spins it stays on its CPU, so one word there can tell
 * the end hook to look no further. A mutex that goes on to sleep is ignored the usual way from then
 * on.
 */
static __always_inline bool pass_over(struct cpu_state *cpu, __u64 lock, __u32 flags)
{
	if (flags == LOCK_MUTEX && cpu->passed_over == lock)
		cpu->passed_over = 0;
	if (!(flags & LOCK_SPIN) || cpu->passed_over)
		return false;
	if ((flags & LOCK_MUTEX) && waiting_task(CONTEXT_TASK, bpf_get_current_task_btf()->pid))
		return false;
	cpu->passed_over = lock;
	return true;
}

static __always_inline bool is_nested(const struct site *site, const struct waiter *waiter,
				      const struct wait *wait, __u8 type)
{
	return (wait == &waiter->inner && waiter->outer.lock) ||
	       (lock_type_spins(type) && waiting_task(site->level, site->tid));
}

SEC("tp_btf/contention_begin")
int lockstat_begin(__u64 *ctx)
{
	__u32 flags = ctx[1], lost = 0;
	__u8 type = lock_type_of(flags);
	bool wanted;
	struct waiter *waiter;
	struct wait *wait;
	struct site site;

	if (!site_find_cpu(&site, HOOK_BEGIN))
		return 0;
	wanted = !settings.filter_types_or_cpus || type_and_cpu_are_wanted(type, site.cpu_id);
	if (!wanted && !tracks_holders() && pass_over(site.cpu, ctx[0], flags))
		return 0;
	if (!site_init(&site, ctx, lock_type_spins(type)) || fault_strikes(FAULT_DROP_BEGIN))
		return 0;
	wanted = wanted && site.selected && READ_ONCE(control.phase) == PHASE_ON &&
		 cgroup_is_wanted(site.context);

	if (lock_type_spins(type)) {
		site.cpu->began[site.level % NR_CONTEXTS] = true;
		waiter = site_cpu_waiter(&site);
	} else {
		struct task_state *state = task_state_claim(site.tid);

		if (!state) {
			/* A mutex's wait is counted at its first begin. */
			if (type == LOCK_MUTEX && (flags == type || is_first_in_queue(&site, ctx)))
				return 0;
			count(site.cpu, COUNT_NO_TASK, wanted);
			return 0;
		}
		waiter = &state->waiter;
		if (waiter->outer.lock) {
			wait = waiter_continued(waiter, site.lock, flags,
						is_first_in_queue(&site, ctx));
			if (wait) {
				if (settings.min_wait && needs_row_now(flags) && !wait->ignored &&
				    wait->row == NO_ROW_YET)
					wait->row = find_row(ctx, &site, wait, type);
				if (tracks_holders())
					journal_begin(site.lock, type, site.tid, ENTRY_PHASE, 0);
				wait_change_phase(wait, wait->ignored ? 0 : bpf_ktime_get_ns());
				return 0;
			}
		}
	}

	wait = waiter_make_room(waiter, site.lock, type, &lost);
	count(site.cpu, COUNT_LOST_END, lost);
	if (tracks_holders() && is_journaled(type, wanted))
		journal_begin(site.lock, type, site_actor(&site), ENTRY_BEGIN,
			      is_nested(&site, waiter, wait, type) ? ENTRY_NESTED : 0);
	if (!wanted) {
		wait_ignore(wait, site.lock, flags, site.tid);
		return 0;
	}
	check_cpu(site.cpu, lock_type_spins(type) ? site.level + 1 : CONTEXT_TASK);
	wait->nested = is_nested(&site, waiter, wait, type);
	wait->node = keyed_by(CAPTURE_NODE) ? bpf_get_numa_node_id() : 0;
	wait->cpu = site.cpu_id;
	wait->context = site.context;
	wait->row = needs_row_now(flags) ? find_row(ctx, &site, wait, type) : NO_ROW_YET;
	wait_open(wait, site.lock, flags, site.tid, bpf_ktime_get_ns());
	return 0;
}

/* An end with no begin is bad, unless it is the first event from its task or interrupt context. */
__noinline int count_orphan(struct cpu_state *cpu, __u32 level, __u32 tid)
{
	struct task_state *state;
	bool first;

	if (!cpu)
		return 0;
	if (level != CONTEXT_TASK || !tid) {
		first = !cpu->began[level % NR_CONTEXTS];
		cpu->began[level % NR_CONTEXTS] = true;
	} else {
		first = !task_state_find(tid);
		state = task_state_claim(tid);
		/* With no room for the task, its begin was counted when it found none. */
		if (!state)
			return 0;
		task_state_release(state, tid);
	}
	count(cpu, first ? COUNT_EARLY : COUNT_LOST_BEGIN, 1);
	return 0;
}

/* Returns whether a reported wait encloses @span. */
__noinline int note_nesting(struct cpu_state *cpu, __u32 level, __u32 tid, const struct span *span)
{
	struct task_state *state = waiting_task(level, tid);

	return cpu && span &&
	       (waiter_enclose(&cpu->waiters.contexts[level % NR_CONTEXTS], span) ||
		(state && waiter_enclose(&state->waiter, span)));
}

/* Reports the wait. Unless that fails, it then has its row, and is nested only in a reported wait.
 */
static __always_inline bool finish(__u64 *ctx, const struct site *site, struct wait *wait,
				   __u64 now)
{
	struct span span;

	if (unlikely(!wait_measure(wait, fault_strikes(FAULT_CLOCK) ? 0 : now, &span))) {
		count(site->cpu, COUNT_BAD_TIME, 1);
		return false;
	}
	if (settings.min_wait) {
		if (span.total < settings.min_wait) {
			site->cpu->counters[COUNT_SHORT]++;
			return false;
		}
		/* The end fires in the function that fired the begin, so the callers are the same.
		 */
		if (wait->row == NO_ROW_YET)
			wait->row = find_row(ctx, site, wait, wait->type);
	}
	tally_add(site->cpu, wait->row, &span, (int)ctx[1]);
	if (unlikely(wait->nested))
		wait->nested =
			!!note_nesting(site->cpu, site->level, site->tid,
				       &(struct span){ .total = span.total, .spin = span.spin });
	if (settings.nr_slowest)
		slowest_offer(ctx, site->cpu, wait, span.total);
	return true;
}

/* A wait that is not reported has no row to say where the next holder took the lock. */
static __always_inline void hand_over(__u64 *ctx, const struct site *site, struct wait *wait,
				      __u64 now, bool reported)
{
	__u64 stack = NO_STACK;

	if (!reported) {
		wait->row = NO_ROW_YET;
		if (settings.holders.sites && has_other_waiters(wait, site->lock))
			stack = stack_capture(ctx, site->cpu, site->task, HOOK_END, site->level,
					      site_frame(site, ctx));
	}
	journal_end(wait, site->lock, now, site_actor(site),
		    stack << 32 | ((int)ctx[1] ? ENTRY_FAILED : 0));
}

SEC("tp_btf/contention_end")
int lockstat_end(__u64 *ctx)
{
	struct task_state *state = NULL;
	struct wait *wait;
	struct site site;
	__u32 lost = 0;
	bool reported;
	__u64 now = 0;

	if (!site_find_cpu(&site, HOOK_END))
		return 0;
	site.cpu->counters[COUNT_ENDS]++;
	if (settings.filter_types_or_cpus && site.cpu->passed_over == ctx[0]) {
		site.cpu->passed_over = 0;
		return 0;
	}
	if (!site_init(&site, ctx, true) || fault_strikes(FAULT_DROP_END))
		return 0;

	wait = waiter_match(site_cpu_waiter(&site), site.lock, site.tid, &lost);
	if (!wait) {
		state = waiting_task(site.level, site.tid);
		if (state)
			wait = waiter_match(&state->waiter, site.lock, site.tid, &lost);
		if (unlikely(!wait))
			return site.selected ? count_orphan(site.cpu, site.level, site.tid) : 0;
	}
	count(site.cpu, COUNT_LOST_END, lost);

	wait_close(wait);
	if (!wait->ignored || tracks_holders())
		now = bpf_ktime_get_ns();
	reported = !wait->ignored && finish(ctx, &site, wait, now);
	if (tracks_holders())
		hand_over(ctx, &site, wait, now, reported);
	if (settings.nr_delays && !wait->ignored && !(int)ctx[1])
		inject_delay(site.lock, wait->type);
	if (state)
		task_state_release(state, site.tid);
	return 0;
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
	if ((__u8)argument(ctx, settings.holders.mmap_success_at))
		note_mmap_lock(ctx, argument(ctx, 0), true);
	return 0;
}

SEC("tp_btf/mmap_lock_released")
int lockstat_mm_drop(__u64 *ctx)
{
	note_mmap_lock(ctx, argument(ctx, 0), false);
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
	struct task_struct *previous = (void *)ctx[1], *next = (void *)ctx[2];
	bool preempted = (__u8)ctx[0];

	if (is_holder(previous->pid))
		journal_state(argument(ctx, 1),
			      preempted || !(__u32)ctx[3] ? STATE_RUNNABLE : STATE_ASLEEP,
			      STATE_RUNNING, NO_STACK);
	note_switch_in(ctx, next);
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
