/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Samples of spinning in user space. bpf/abi/spins.h has the scheme. */
#pragma once

#include "bpf/abi/spins.h"
#include "bpf/sleeps/falling_asleep.h"
#include "bpf/futexes/locks.h"
#include "bpf/sleeps/restarts.h"
#include "bpf/spins/atomics.h"
#include "bpf/spins/loops.h"
#include "bpf/spins/yields.h"
#include "bpf/waits/rows.h"
#include "bpf/waits/sums.h"

/* In ns. A thread that is never found in its yields does not spin in them. */
#define MAX_YIELDED_TIME 1000000000

ARRAY_MAP(locking_functions, struct locking_function);

__u32 nr_locking_functions;
__u32 sampled_files[NR_SAMPLED_FILES] __line_aligned;

/* For a thread's first sample: in a fair share, each other task on its CPU runs as long as it does. */
static __always_inline __u64 likely_delay(__u64 task)
{
	__u32 nr = 1;

	if (kernel_has(struct cfs_rq, rq))
		nr = peek_field(peek_field(peek_field(task, struct task_struct, se.cfs_rq),
					   struct cfs_rq, rq),
				struct rq, nr_running);
	return nr ? (nr - 1) * settings.sample_period : 0;
}

/*
 * How long the current task has been preempted since its last sample. Call it for each. The delay that
 * follows a yield does not come at random, and so is kept for the next sample that @is_in_yield.
 */
__noinline __u64 take_preempted_time(bool is_in_yield)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct sampled_counters *last = counters_of(task);
	struct sampled_counters now = { .tid = task->pid,
					.sleeps = task->nvcsw,
					.preemptions = task->nivcsw,
					.run_delay = task_run_delay(task) };
	__u64 preemptions, switches, yields, each, yielded;

	if (!last)
		return 0;
	if (last->tid != now.tid || last->run_delay > now.run_delay) {
		*last = now;
		return likely_delay(bpf_get_current_task());
	}
	preemptions = (__u16)(now.preemptions - last->preemptions);
	switches = preemptions + (__u16)(now.sleeps - last->sleeps);
	yields = last->yields < preemptions ? last->yields : preemptions;
	each = switches ? (now.run_delay - last->run_delay) / switches : 0;
	yielded = last->yielded_us * 1000ULL + yields * each;
	if (!is_in_yield && yielded < MAX_YIELDED_TIME)
		now.yielded_us = yielded / 1000;
	*last = now;
	return (preemptions - yields) * each + (is_in_yield ? yielded : 0);
}

struct function_search {
	__u64 frame;
	int index;
};

static long try_locking_function(__u32 i, struct function_search *search)
{
	const struct locking_function *function = array_at(&locking_functions, i);

	if (function && search->frame - function->start < function->size)
		search->index = i;
	return search->index >= 0;
}

/* Returns the index of the known function that the current task is in, or -1. */
__noinline int find_locking_function(__u64 ip)
{
	struct function_search search = { .index = -1 };
	struct user_mapping mapping = {};
	const struct user_file *file;

	if (find_mapping(&mapping, bpf_get_current_task(), ip) || mapping.is_anonymous)
		return -1;
	file = array_at(&user_files, mapping.file);
	if (file && !READ_ONCE(file->is_searched))
		WRITE_ONCE(sampled_files[mapping.file % NR_SAMPLED_FILES], mapping.file);
	search.frame =
		(__u64)mapping.file << FRAME_FILE_SHIFT | (ip - mapping.start + mapping.offset);
	bpf_loop(READ_ONCE(nr_locking_functions), try_locking_function, &search, 0);
	return search.index;
}

/* @address is that of the lock, or 0. */
__noinline int add_spin_sample(__u32 stack, __u64 address, __u64 preempted)
{
	const struct span span = { .total = settings.sample_period + preempted,
				   .spin = settings.sample_period };
	const struct futex_word word = { .address = address };
	struct wait_key key = { .stack = stack,
				.cpu = bpf_get_smp_processor_id(),
				.kind = WAIT_USER_SPINLOCK,
				.context = CONTEXT_TASK };
	struct cpu_state *cpu = array_at(&cpus, key.cpu);
	__u64 task = bpf_get_current_task();
	struct lock_facts *facts;
	__u32 row;

	if (!cpu)
		return 0;
	key.lock = address ? user_lock_handle(task, &word, 0) : 0;
	row = stack ? sample_row_find(&key, bpf_get_current_task_btf()) : OVERFLOW_ROW;
	if (row == OVERFLOW_ROW) {
		count(cpu, COUNT_LOST_SAMPLE, 1);
		return 0;
	}
	facts = address && keyed_by(PART_LOCK) ? array_at(&lock_facts, row) : NULL;
	if (facts && !facts->kind)
		describe_user_lock(facts, task, &word);
	sums_add(cpu, row, &span, false);
	if (keeps_budget())
		budget_add_pending(task, stack, span.total, preempted);
	return 0;
}

/* Its spinning is then a part of a traced wait. */
static __always_inline bool is_between_tries(struct task_struct *task)
{
	const struct task_state *state = sleeping_task(task->pid);

	return state && state->sleep->resumed && has_only_retried(state, true);
}

/* The current task is one of those that are traced. @ip is its own, or 0 if it is in the kernel. */
static __always_inline void sample_user_spinning(struct task_struct *task, __u64 ip)
{
	bool is_in_yield = !ip && is_yielding(task);
	__u64 preempted = take_preempted_time(is_in_yield), address = 0;
	__u32 signature = CALL_SPIN | EXPECTS_OTHER, stack;
	const struct locking_function *function = NULL;
	enum atomic_outcome outcome = NO_OUTCOME;
	enum spin_sign sign = AT_HINT;

	if (is_in_restarted_call(task)) {
		signature |= IS_RESTARTED;
	} else if (ip) {
		function = array_at(&locking_functions, find_locking_function(ip));
		sign = find_spin_sign(ip);
		outcome = find_atomic_outcome(ip);
	} else if (!is_in_yield) {
		return;
	}
	if ((!function && !sign && outcome != HAS_FAILED) || is_between_tries(task) ||
	    is_compat_call(task) || !user_memory(bpf_get_current_task()))
		return;
	if (sign == AT_HINT)
		signature |= AT_SPIN_HINT;
	if (outcome == HAS_SUCCEEDED)
		signature |= IS_NOT_WAITING;
	if (2 * preempted >= settings.sample_period)
		signature |= WAS_PREEMPTED;
	if (function && function->keeps_lock_in_argument)
		address = syscall_word(task, FIRST_WORD);
	stack = futex_stack(signature, USER_HOOK_SAMPLE);
	if (sleep_info_of(stack).class != SLEEP_IGNORED)
		add_spin_sample(stack, address, preempted);
}
