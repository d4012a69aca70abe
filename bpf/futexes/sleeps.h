/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* A wait for a user lock: from when its task is switched out in a futex call until it runs again. */
#pragma once

#include "bpf/common/filter.h"
#include "bpf/futexes/events.h"
#include "bpf/futexes/locks.h"
#include "bpf/futexes/owners.h"
#include "bpf/holders/waits.h"
#include "bpf/waits/slowest.h"
#include "bpf/waits/sums.h"

/* A waiter that is back asleep this soon after a timeout has only looked at the lock. */
#define MAX_RETRY_TIME 200000

ARRAY_MAP(verdicts, struct verdict);	   /* by stack */
ARRAY_MAP(futex_calls, struct futex_call); /* scratch space for each CPU */

__u32 pending_stacks[NR_PENDING_STACKS];

static __always_inline struct verdict verdict_of(__u32 stack)
{
	const struct verdict *verdict = array_at(&verdicts, stack);

	return (struct verdict){ .word = verdict ? READ_ONCE(verdict->word) : 0 };
}

static __always_inline void offer_sleep(struct cpu_state *cpu, struct task_state *state, __u64 task,
					__u64 total, bool failed)
{
	__u32 was_adding = READ_ONCE(cpu->adding);
	struct slow_entry *entry = slowest_begin(cpu, total);

	if (entry) {
		entry->failed = failed;
		slowest_describe(entry, &state->waiter.outer, 0, task);
		describe_user_lock(&entry->facts, task, &state->sleep->word);
		entry->stack = (struct stack_entry){ .other_part = state->sleep->stack };
	}
	slowest_end(cpu, was_adding);
}

static __always_inline bool add_sleep(struct cpu_state *cpu, struct task_state *state, __u64 task,
				      struct end *end)
{
	const struct verdict verdict = verdict_of(state->sleep->stack);
	const struct wait *wait = &state->waiter.outer;
	const struct span span = { end->now - wait->start };

	cpu->counters[COUNT_ENDS]++;
	if (state->sleep->has_no_waker && state->sleep->has_timeout &&
	    !(verdict.traits & SLEEP_RETRIES))
		end->flags = END_FAILED;
	if (span.total < settings.min_wait) {
		cpu->counters[COUNT_SHORT]++;
		return false;
	}
	sums_add(cpu, wait->row, &span, end->flags);
	if (settings.nr_slowest && verdict.class == SLEEP_LOCK && may_be_slowest(span.total))
		offer_sleep(cpu, state, task, span.total, end->flags);
	return true;
}

/* Ends the open sleep of @task, which need not be the current one. If @time is 0, its end was lost. */
__noinline int end_sleep(__u64 task, __u64 time)
{
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());
	__u32 tid = peek_field(task, struct task_struct, pid);
	struct task_state *state = sleeping_task(tid);
	struct wait *wait;
	struct end end;

	if (!cpu || !state)
		return 0;
	wait = &state->waiter.outer;
	end = (struct end){ wait->lock, time, tid,
			    settings.holders.sites ? state->sleep->stack : NO_STACK };
	wait_close(wait);
	if (time < wait->start) {
		count(cpu,
		      verdict_of(state->sleep->stack).class == SLEEP_LOCK ? COUNT_LOST_END :
									    COUNT_LOST_SLEEP,
		      1);
		end.now = bpf_ktime_get_ns();
		end.flags = END_FAILED;
	}
	if (time < wait->start || !add_sleep(cpu, state, task, &end))
		wait->row = NO_ROW_YET;
	if (tracks_holders() && wait->tracking)
		track_end(wait, &end);
	task_state_release(state, sleeper_id(tid, settings.nr_task_slots));
	return 0;
}

/* For a sleep that is open though its task runs: it may have gone on, or its switch had no event. */
static __always_inline void end_own_sleep(const struct task_state *state)
{
	const struct futex_sleep *sleep = state->sleep;
	__u64 delay = task_run_delay(bpf_get_current_task_btf()) - sleep->run_delay;

	end_sleep(bpf_get_current_task(), sleep->resumed       ?:
						  sleep->woken ? sleep->woken + delay :
								 0);
}

static __always_inline void track_sleep(struct wait *wait, struct futex_call *call, __u64 lock,
					struct verdict verdict, bool is_first)
{
	struct begin begin = { .lock = lock,
			       .now = bpf_ktime_get_ns(),
			       .locker = wait->tid,
			       .lock_flags = wait->lock_flags,
			       .is_first = is_first,
			       .may_sleep = true };
	__u32 owner;

	if (verdict.class == SLEEP_LOCK && !(verdict.traits & SLEEP_STORES_OWNER))
		call->owner = 0;
	if (verdict.traits & SLEEP_ON_GIL)
		read_gil_owner(call);
	owner = call->owner ? peek_field(call->owner, struct task_struct, pid) : 0;
	forget_held(held_by(begin.locker), lock);
	/* The end of the wait is seen from another task. */
	emit_names(begin.locker, bpf_get_current_task(), begin.now);
	if (owner && owner != begin.locker)
		note_owner(&begin, owner, call->owner);
	track_begin(wait, &begin);
}

static __always_inline __u32 find_sleeps_row(struct futex_call *call, __u32 stack, __u64 lock,
					     struct verdict verdict)
{
	struct wait_key key = { lock, stack, bpf_get_smp_processor_id(),
				LOCK_USER | verdict.lock_flags, CONTEXT_TASK };
	struct lock_facts *facts;
	__u32 row;

	if (verdict.class == SLEEP_UNCLASSIFIED || (verdict.traits & SLEEP_ON_OWN_WORD) ||
	    call->word.event)
		key.lock = call->word.event;
	row = row_find(&key, bpf_get_current_task_btf());
	facts = row != OVERFLOW_ROW && is_keyed_by_lock(&key) ? array_at(&lock_facts, row) : NULL;
	if (facts && !facts->kind)
		describe_user_lock(facts, bpf_get_current_task(), &call->word);
	return row;
}

/* Begins the current task's wait, or goes on with the one that a timeout has interrupted. */
__noinline int open_sleep(struct futex_call *call, __u32 stack, __u64 verdict_word)
{
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 id = sleeper_id(task->pid, settings.nr_task_slots);
	const struct verdict verdict = { .word = verdict_word };
	struct task_state *state;
	struct wait *wait;
	bool is_first;
	__u64 lock;

	if (!settings.user_locks || !call || !cpu)
		return 0;
	state = task_state_claim(id);
	if (!state) {
		count(cpu, verdict.class == SLEEP_LOCK ? COUNT_NO_TASK : COUNT_LOST_SLEEP, 1);
		return 0;
	}
	wait = &state->waiter.outer;
	is_first = !wait->lock;
	lock = wait->lock ?: user_lock_id(bpf_get_current_task(), &call->word);
	if (is_first) {
		*wait = (struct wait){ .row = find_sleeps_row(call, stack, lock, verdict),
				       .tid = task->pid,
				       .lock_flags = LOCK_USER | verdict.lock_flags,
				       .cpu = bpf_get_smp_processor_id() };
		state->sleep->word = call->word;
		state->sleep->stack = stack;
		state->sleep->has_timeout = call->has_timeout;
	}
	/* Nothing could take idling out of that row again. */
	if (wait->row == OVERFLOW_ROW && verdict.class != SLEEP_LOCK) {
		count(cpu, COUNT_LOST_SLEEP, 1);
		task_state_release(state, id);
		return 0;
	}
	state->sleep->run_delay = task_run_delay(task);
	state->sleep->woken = state->sleep->resumed = state->sleep->has_no_waker = 0;
	if (settings.kernel.pid_level)
		task_state_note_address(id);
	if (tracks_holders() && verdict.class != SLEEP_UNCLASSIFIED)
		track_sleep(wait, call, lock, verdict, is_first);
	if (is_first) {
		wait->start = bpf_ktime_get_ns();
		/* Pairs with the acquire in is_still_open(), in user/capture/waits/open_waits.c. */
		store_release(&wait->lock, lock);
	}
	return 0;
}

/* A condition's waiter can change its value and its word at each try, and with them its stack's id. */
static __always_inline bool is_retry(const struct futex_sleep *sleep, const struct futex_call *call,
				     struct verdict verdict)
{
	return sleep->resumed &&
	       (verdict.class == SLEEP_PENDING || (verdict.traits & SLEEP_RETRIES)) &&
	       sleep->word.address / 8 == call->word.address / 8 &&
	       bpf_ktime_get_ns() - sleep->resumed < MAX_RETRY_TIME;
}

static __always_inline bool is_selected(struct task_struct *task)
{
	return READ_ONCE(control.phase) == PHASE_ON && task_is_target(task) &&
	       cpu_is_wanted(bpf_get_smp_processor_id()) && cgroup_is_wanted(CONTEXT_TASK);
}

/* Reads the call, and gives its stack and what is known of that. */
static __always_inline struct verdict
examine_call(struct futex_call *call, struct task_struct *task, __u32 kind, __u32 *stack)
{
	struct verdict verdict;

	read_futex_call(call, task, kind);
	if (!(call->word.signature & IS_PRIVATE) || kind == CALL_POLL)
		call->word.event = read_event();
	/* A backend polls for each message of its client, which is not worth a stack. */
	if (kind == CALL_POLL && call->word.event &&
	    EVENT_CLASS(call->word.event) != EVENT_CLASS_LOCK)
		return (struct verdict){ .class = SLEEP_IGNORED };
	if (may_store_owner(call))
		read_owner(call);
	*stack = futex_stack(call->word.signature, USER_HOOK_SWITCH);
	verdict = verdict_of(*stack);
	if (verdict.class == SLEEP_PENDING)
		WRITE_ONCE(pending_stacks[*stack % NR_PENDING_STACKS], *stack);
	if (verdict.event_at && !call->word.event) {
		learn_event_offset(verdict.event_at);
		call->word.event = read_event();
	}
	return verdict;
}

/* A sleep on a kernel lock or a page within the call is not interruptible. */
static __always_inline void note_sleep(struct task_struct *task, bool is_interruptible)
{
	__u32 kind = is_interruptible && is_selected(task) ? futex_wait_of(task) : 0,
	      stack = NO_STACK;
	struct futex_call *call = kind ? array_at(&futex_calls, bpf_get_smp_processor_id()) : NULL;
	struct verdict verdict = { .class = SLEEP_IGNORED };
	const struct task_state *state;

	if (call)
		verdict = examine_call(call, task, kind, &stack);
	state = sleeping_task(task->pid);
	if (state && !(call && is_retry(state->sleep, call, verdict)))
		end_own_sleep(state);
	if (call && verdict.class != SLEEP_IGNORED)
		open_sleep(call, stack, verdict.word);
}

/* @address is that of @task, as a scalar. */
static __always_inline void note_resumption(struct task_state *state, __u64 address)
{
	struct futex_sleep *sleep = state->sleep;

	if (sleep->has_no_waker && (verdict_of(sleep->stack).traits & SLEEP_RETRIES))
		sleep->resumed = bpf_ktime_get_ns();
	else
		end_sleep(address, bpf_ktime_get_ns());
}
