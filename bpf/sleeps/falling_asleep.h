/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Finding out what the task that is being switched out waits for. */
#pragma once

#include "bpf/common/filter.h"
#include "bpf/sleeps/deferred.h"
#include "bpf/sleeps/others.h"
#include "bpf/sleeps/refusals.h"
#include "bpf/stacks/capture.h"

/*
 * A waiter that is back asleep within this much CPU time is still in the same wait. MAX_LOOK_TIME
 * is for runtimes known to poll the lock (SLEEP_RETRIES). MAX_RETRY_TIME allows any other waiter to
 * run a signal handler or repeat the call.
 */
#define MAX_LOOK_TIME  200000
#define MAX_RETRY_TIME 1000000
/* A thread that runs for more than this percentage of such a wait does work between its tries. */
#define MAX_RETRY_SHARE 10

static __always_inline bool has_only_retried(const struct task_state *state, bool is_looking)
{
	__u64 runtime = bpf_get_current_task_btf()->se.sum_exec_runtime;
	const struct sleep *sleep = state->sleep;

	/* Its return to a CPU had no event, so this counts from when it fell asleep. */
	if (!sleep->resumed)
		return may_lack_waker(sleep) && runtime - sleep->runtime < MAX_RETRY_TIME;
	if (is_looking)
		return runtime - sleep->runtime < MAX_LOOK_TIME;
	return runtime - sleep->runtime < MAX_RETRY_TIME &&
	       (runtime - sleep->first_runtime) * 100 <
		       (sleep->resumed - state->waiter.outer.start) * MAX_RETRY_SHARE;
}

/* Whether the current task's open sleep continues. @found is NULL if it is only preempted. */
__noinline int is_retry(const struct falling_asleep *found, __u32 stack, __u64 info_word)
{
	const struct task_state *state = sleeping_task(bpf_get_current_task_btf()->pid);
	const struct sleep_info info = { .word = info_word };
	const struct sleep *sleep;
	__u32 traits;

	if (!state)
		return false;
	sleep = state->sleep;
	traits = present_info(sleep).traits;
	if (!has_only_retried(state, traits & SLEEP_RETRIES))
		return false;
	if (!found)
		return true;
	if ((info.class != SLEEP_LOCK && info.class != SLEEP_PENDING) ||
	    is_other_wait(info) != is_other_wait(sleep->info))
		return false;
	if (is_other_wait(info))
		return other_lock_id(&found->other) == state->waiter.outer.lock;
	/* A per-thread futex is used for all of the thread's locks, and for idling. */
	if ((traits & SLEEP_ON_OWN_WORD) && !(traits & SLEEP_RETRIES) && stack != sleep->stack)
		return false;
	/* A condition variable's waiter can switch between its two futexes at each try. */
	return first_futex(sleep->word.address, traits) ==
	       first_futex(found->call.word.address, traits);
}

static __always_inline bool is_selected(struct task_struct *task)
{
	return !is_closing() && task_is_target(task) &&
	       settings_have_cpu(&settings, bpf_get_smp_processor_id()) &&
	       cgroup_is_wanted(CONTEXT_TASK);
}

/* Examines the futex call that @found has. Returns its stack's classification so far. */
static __always_inline struct sleep_info examine_futex_sleep(struct falling_asleep *found,
							     struct call_site *site, __u32 *stack)
{
	struct sleep_info info;
	__u32 condition;

	if (may_store_owner(&found->call))
		read_owner(&found->call);
	info = examine_call(&found->call.word, USER_HOOK_SWITCH, stack);
	condition = condition_of(info, USER_HOOK_SWITCH);
	if (site)
		learn_call(site, found->fingerprint, *stack, info, condition);
	if (keeps_budget() && condition) {
		turns_name_place(condition, *stack);
		turns_note_sleep(condition);
	}
	return info;
}

/* Nearly all such sleeps are idle. They are never deferred, since only the hooks see a refusal. */
static __always_inline struct sleep_info examine_timed_sleep(struct falling_asleep *found,
							     __u32 *stack)
{
	struct sleep_info info = { .class = SLEEP_IGNORED };

	found->fingerprint = call_fingerprint(&found->call.word);
	if (skip_idle_call(found->fingerprint))
		return info;
	info = examine_call(&found->call.word, USER_HOOK_SWITCH, stack);
	learn_call(NULL, found->fingerprint, *stack, info, 0);
	return info;
}

/* Classifies a stored kernel stack if it is new. Returns its struct sleep_info as a word. */
__noinline __u64 classify_stack(__u32 stack)
{
	const struct stack_entry *entry =
		settings.other_waits && stack ? array_at(&stacks, stack) : NULL;

	if (!entry)
		return UNCLASSIFIED_IN_KERNEL.word;
	if (sleep_info_of(stack).class == SLEEP_PENDING)
		set_sleep_info(stack,
			       (struct sleep_info){ .word = classify_frames((void *)entry->frames,
									    entry->nr_frames) });
	return sleep_info_of(stack).word;
}

/* Takes and classifies the stack of a sleep in the kernel, and finds what it waits for. */
static __always_inline struct sleep_info
examine_kernel_sleep(void *ctx, struct falling_asleep *found, __u32 task_state, __u32 *stack)
{
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());
	struct other_wait *wait = &found->other;

	if (!cpu)
		return (struct sleep_info){ .class = SLEEP_IGNORED };
	found->unwinding.extra_frames = settings.frames_most;
	found->unwinding.dispatcher = SWITCH_DISPATCHER;
	*stack = stack_capture(ctx, cpu, &found->unwinding, CONTEXT_TASK,
			       as_scalar(ctx, &found->scalar));
	wait->info.word = classify_stack(*stack);
	examine_other_wait(wait, bpf_get_current_task_btf(), bpf_get_current_task(), task_state,
			   found->scalar);
	if (wait->info.class == SLEEP_LOCK || wait->info.class == SLEEP_UNCLASSIFIED) {
		*stack = with_user_stack(*stack, USER_HOOK_SWITCH, CONTEXT_TASK);
		set_sleep_info(*stack, wait->info);
	}
	return wait->info;
}

/*
 * @task_state is 0 if the task was preempted. A sleep on a kernel lock or a page within a futex
 * call is uninterruptible, which tells it from the futex wait itself.
 */
static __always_inline void note_sleep(void *ctx, struct task_struct *task, __u32 task_state)
{
	struct falling_asleep *found =
		task_state && is_selected(task) ?
			array_at(&falling_asleep, bpf_get_smp_processor_id()) :
			NULL;
	__u32 kind = found && settings.user_locks && (task_state & TASK_INTERRUPTIBLE) ?
			     futex_wait_of(task) :
			     0;
	struct sleep_info info = { .class = SLEEP_IGNORED };
	struct task_state *state = sleeping_task(task->pid);
	struct call_site *site = NULL;
	__u32 stack = NO_STACK;

	if (state && stays_open(state->sleep))
		return;
	if (state && state->sleep->is_deferred) {
		if (continue_deferred_sleep(state, task_state))
			return;
		state = NULL;
	}
	if (found && kind) {
		read_futex_call(&found->call, task, kind);
		if (READ_ONCE(nr_managed_processes) && (kind & (CALL_WAIT | CALL_WAIT_BITSET)) &&
		    !read_script_wait(&found->call.word) &&
		    may_be_parked(found->call.word.signature))
			read_managed_wait(found);
		/* A server polls for each client message, so do not take a stack for that. */
		if (!polls_for_work(&found->call.word)) {
			if (!state && defers_sleeps() && defer_sleep(found, &site)) {
				count_saved_stack();
				return;
			}
			info = examine_futex_sleep(found, site, &stack);
		}
	} else if (found && settings.user_locks && (task_state & TASK_INTERRUPTIBLE) &&
		   is_in_timed_sleep(task)) {
		read_futex_call(&found->call, task, CALL_SLEEP);
		take_refusal(&found->call);
		info = examine_timed_sleep(found, &stack);
	} else if (found && settings.other_waits && may_be_other_wait(task, task_state)) {
		if (!waiting_task(CONTEXT_TASK, task->pid))
			info = examine_kernel_sleep(ctx, found, task_state, &stack);
	} else if (found && keeps_budget() && is_in_iowait(task)) {
		info = (struct sleep_info){ .class = SLEEP_IO, .kind = WAIT_KERNEL_SLEEP };
	}
	if (state && ((task_state && !found) || !is_retry(found, stack, info.word)))
		end_own_sleep(state);
	if (found && info.class != SLEEP_IGNORED && (info.class != SLEEP_IO || keeps_budget()))
		open_sleep(found, stack, info.word);
}
