/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* A wait that is seen as a sleep: from when its task is switched out until it runs again. */
#pragma once

#include "bpf/budget/slots.h"
#include "bpf/futexes/locks.h"
#include "bpf/futexes/managed.h"
#include "bpf/holders/handoffs.h"
#include "bpf/sleeps/objects.h"
#include "bpf/sleeps/infos.h"
#include "bpf/sleeps/refusals.h"
#include "bpf/waits/slowest.h"
#include "bpf/waits/sums.h"

static __always_inline bool is_other_wait(struct sleep_info info)
{
	return settings.other_waits && kind_is_in(info.kind, settings.kinds.other);
}

/* A futex sleep is traced as a wait for a lock until it is classified. */
static __always_inline __u8 kind_of_sleep(struct sleep_info info)
{
	return info.class == SLEEP_PENDING ? WAIT_USER_LOCK : info.kind;
}

/* Then the word has the address of an inode, and not of a futex. */
static __always_inline bool polls_file(const struct futex_word *word)
{
	return (word->signature & CALL_SLEEP) && word->address;
}

static __always_inline void describe_lock(struct lock_facts *facts, __u64 task,
					  const struct sleep *sleep)
{
	if (is_other_wait(sleep->info))
		describe_sleep_object(facts, &sleep->object, sleep->info.target, task);
	else if (polls_file(&sleep->word))
		describe_polled_file(facts, sleep->word.address);
	else
		describe_user_lock(facts, task, &sleep->word);
}

static __always_inline void offer_sleep(struct cpu_state *cpu, struct task_state *state, __u64 task,
					__u64 total, bool failed)
{
	__u32 was_adding = READ_ONCE(cpu->adding);
	struct slow_entry *entry = slowest_begin(cpu, total);

	if (entry) {
		entry->failed = failed;
		slowest_describe(entry, &state->waiter.outer, 0, task);
		describe_lock(&entry->facts, task, state->sleep);
		entry->row.stack = state->sleep->stack;
		entry->user_stack = NO_STACK;
		entry->stack.nr_frames = 0;
	}
	slowest_end(cpu, was_adding);
}

static __always_inline bool has_failed(const struct sleep *sleep, struct sleep_info info)
{
	if (!sleep->has_no_waker)
		return false;
	if (sleep->has_signal && !is_other_wait(info))
		return true;
	return sleep->may_fail && !(info.traits & SLEEP_RETRIES);
}

/* Returns whether the sleep is reported. Not inlined, to keep the frame of end_sleep() small. */
static __noinline bool add_sleep(struct cpu_state *cpu, struct task_state *state, __u64 task,
				 struct end *end)
{
	const struct sleep_info info = present_info(state->sleep);
	const struct wait *wait = &state->waiter.outer;
	const struct span span = { .total = end->now - wait->start };

	if (keeps_budget())
		budget_add_sleep(task, state->sleep, info, span.total, 0);
	if (info.class == SLEEP_IO ||
	    (info.class != SLEEP_LOCK && is_inferred_lock(state->sleep->info)))
		return false;
	if (info.class == SLEEP_IGNORED && wait->row == NO_ROW_YET) {
		count(cpu, COUNT_LOST_SLEEP_END, state->sleep->is_deferred && state->sleep->weight);
		return false;
	}
	cpu->counters[COUNT_ENDS]++;
	if (has_failed(state->sleep, info))
		end->flags = END_FAILED;
	if (span.total < settings.min_wait) {
		cpu->counters[COUNT_SHORT]++;
		return false;
	}
	if (wait->row == NO_ROW_YET) {
		/* A deferred sleep that is not in the sample, or that could not be examined. */
		count(cpu, info.class == SLEEP_LOCK ? COUNT_LOST_END : COUNT_LOST_SLEEP_END,
		      state->sleep->weight != 0);
		return false;
	}
	sums_add_many(cpu, wait->row, &span, end->flags, state->sleep->weight);
	/* User space drops a pending sleep that turns out not to be a wait for a lock. */
	if (settings.nr_slowest && (info.class == SLEEP_LOCK || info.class == SLEEP_PENDING) &&
	    may_be_slowest(span.total))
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
	end = (struct end){ .lock = wait->lock,
			    .now = time,
			    .locker = tid,
			    .stack = settings.holders.sites ? state->sleep->stack : NO_STACK };
	wait_close(wait);
	if (time < wait->start) {
		count(cpu,
		      present_info(state->sleep).class == SLEEP_LOCK ? COUNT_LOST_END :
								       COUNT_LOST_SLEEP_END,
		      1);
		end.now = bpf_ktime_get_ns();
		end.flags = END_FAILED;
	}
	if (time < wait->start || !add_sleep(cpu, state, task, &end))
		wait->row = NO_ROW_YET;
	/* The last try of a thread that polls is not seen, and may have failed too. */
	if (!is_other_wait(state->sleep->info) && polls_file(&state->sleep->word))
		end.flags |= END_FAILED;
	/* Its waker's own wait may have had no events, and would then pass for a hold. */
	if (is_handed_off(present_info(state->sleep)) && is_overloaded())
		end.flags |= END_ESTIMATED;
	if (tracks_holders() && wait->tracking)
		track_end(wait, &end);
	else if (tracks_holders() && state->sleep->handoff.waker)
		end_handoff(tid, &end);
	task_state_release(state, sleeper_id(tid, settings.nr_task_slots));
	return 0;
}

/* Ends the running task's sleep, which was left open for a retry or by a switch with no event. */
static __always_inline void end_own_sleep(const struct task_state *state)
{
	const struct sleep *sleep = state->sleep;
	__u64 delay = task_run_delay(bpf_get_current_task_btf()) - sleep->run_delay;
	__u64 task = bpf_get_current_task(), time = sleep->resumed;

	if (!time)
		time = sleep->woken ? sleep->woken + delay : 0;
	end_sleep(task, time);
}

/* The task that the lock names as its owner, or 0. */
static __always_inline __u64 stated_owner(struct falling_asleep *found, struct sleep_info info)
{
	if (is_other_wait(info))
		return found->other.owner;
	if (info.class == SLEEP_LOCK && !(info.traits & SLEEP_STORES_OWNER))
		found->call.owner = 0;
	if (info.class == SLEEP_LOCK)
		probe_owner(&found->call, info.rule);
	return found->call.owner;
}

static __always_inline void track_sleep(struct task_state *state, __u64 owner, __u64 lock,
					bool is_first)
{
	struct wait *wait = &state->waiter.outer;
	struct begin begin = { .lock = lock,
			       .now = is_first ? wait->start : bpf_ktime_get_ns(),
			       .locker = wait->tid,
			       .kind = wait->kind,
			       .is_first = is_first,
			       .may_sleep = true,
			       .is_deferred = state->sleep->is_deferred };
	__u32 tid = owner ? peek_field(owner, struct task_struct, pid) : 0;

	if (state->sleep->info.class == SLEEP_PENDING && !state->sleep->is_deferred)
		begin.pending_stack = state->sleep->stack;
	forget_held(held_by(begin.locker), lock);
	/* Name the waiter now, since its wait will end in another task's context. */
	emit_names(begin.locker, bpf_get_current_task(), begin.now);
	if (tid && tid != begin.locker)
		note_owner(&begin, tid, owner);
	track_begin(wait, &begin);
}

static __always_inline __u32 find_sleeps_row(const struct sleep *sleep, __u64 lock, __u32 cpu)
{
	struct wait_key key = { .lock = lock,
				.stack = sleep->stack | (sleep->is_estimated ? ESTIMATED_STACK : 0),
				.cpu = cpu,
				.kind = kind_of_sleep(sleep->info),
				.context = CONTEXT_TASK };
	struct lock_facts *facts;
	__u32 row;

	if (!is_other_wait(sleep->info) &&
	    (sleep->info.class == SLEEP_UNCLASSIFIED || (sleep->info.traits & SLEEP_ON_OWN_WORD) ||
	     sleep->word.event))
		key.lock = sleep->word.event;
	else if (!is_other_wait(sleep->info) && sleep->word.object)
		key.lock = hash_mix(bpf_get_current_pid_tgid() >> 32, sleep->word.object);
	row = row_find(&key, bpf_get_current_task_btf());
	facts = row != OVERFLOW_ROW && is_keyed_by_lock(&key) ? array_at(&lock_facts, row) : NULL;
	if (facts && !facts->kind)
		describe_lock(facts, bpf_get_current_task(), sleep);
	return row;
}

/* Returns the lock's id. */
static __always_inline __u64 identify_lock(struct sleep *sleep, const struct falling_asleep *found)
{
	if (is_other_wait(sleep->info)) {
		sleep->object = found->other.object;
		sleep->may_fail = bpf_get_current_task_btf()->__state & TASK_INTERRUPTIBLE;
		return other_lock_id(&found->other);
	}
	sleep->word = found->call.word;
	sleep->may_fail = found->call.has_timeout;
	if (polls_file(&sleep->word))
		return (hash_inode(sleep->word.address) >> 8 | 1) << 3;
	return user_lock_handle(bpf_get_current_task(), &sleep->word, sleep->info.traits);
}

static __always_inline void fall_asleep(struct sleep *sleep)
{
	sleep->run_delay = task_run_delay(bpf_get_current_task_btf());
	sleep->runtime = bpf_get_current_task_btf()->se.sum_exec_runtime;
	sleep->woken = sleep->resumed = sleep->has_no_waker = 0;
}

static __always_inline bool may_have_holder(struct sleep_info info)
{
	return tracks_holders() && (info.class == SLEEP_LOCK || info.class == SLEEP_PENDING) &&
	       !(info.traits & SLEEP_HAS_NO_HOLDER);
}

/* Begins the current task's wait, or continues one that a timeout or a signal has interrupted. */
__noinline int open_sleep(struct falling_asleep *found, __u32 stack, __u64 info_word)
{
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 id = sleeper_id(task->pid, settings.nr_task_slots);
	const struct sleep_info info = { .word = info_word };
	struct task_state *state;
	struct wait *wait;
	bool is_first;
	__u64 lock;

	if (!traces_sleeps(&settings) || !found || !cpu)
		return 0;
	state = task_state_claim(id);
	if (!state) {
		count(cpu, info.class == SLEEP_LOCK ? COUNT_NO_TASK : COUNT_LOST_SLEEP, 1);
		return 0;
	}
	wait = &state->waiter.outer;
	lock = wait->lock;
	is_first = !lock;
	if (is_first) {
		*state->sleep = (struct sleep){ .info = info, .stack = stack, .weight = 1 };
		lock = identify_lock(state->sleep, found);
		*wait = (struct wait){ .row = NO_ROW_YET,
				       .start = tracks_holders() ? bpf_ktime_get_ns() : 0,
				       .tid = task->pid,
				       .kind = kind_of_sleep(info),
				       .ignored = info.class == SLEEP_IO,
				       .cpu = bpf_get_smp_processor_id() };
		if (!wait->ignored)
			wait->row = find_sleeps_row(state->sleep, lock, wait->cpu);
	}
	/* The overflow row has no stack, so an idle sleep in it could not be reclassified later. */
	if (wait->row == OVERFLOW_ROW && info.class != SLEEP_LOCK) {
		count(cpu, COUNT_LOST_SLEEP, 1);
		task_state_release(state, id);
		return 0;
	}
	fall_asleep(state->sleep);
	if (settings.kernel.pid_level)
		task_state_note_address(id);
	if (may_have_holder(info))
		track_sleep(state, stated_owner(found, info), lock, is_first);
	if (is_first) {
		wait->start = bpf_ktime_get_ns();
		/* Pairs with the acquire in is_still_open(), in user/sources/waits/open_wait.h. */
		store_release(&wait->lock, lock);
	}
	return 0;
}

/* Some kernels skip the event of some wake-ups, and that may have been a timeout. */
static __always_inline bool may_lack_waker(const struct sleep *sleep)
{
	return sleep->has_no_waker || (!sleep->woken && sleep->may_fail);
}

static __always_inline bool is_closing(void)
{
	return unlikely(READ_ONCE(control.phase) != PHASE_ON);
}

/* Whether the task may go straight back to sleep, as it was not woken by a release of its lock. */
static __always_inline bool may_retry(const struct sleep *sleep, struct sleep_info info)
{
	return (info.class == SLEEP_LOCK || (info.class == SLEEP_PENDING && is_closing())) &&
	       may_lack_waker(sleep) && !sleep->is_deferred && !sleep->is_estimated &&
	       (!is_other_wait(info) || sleep->may_fail);
}

/* No sleep is opened while tracing is closing, so one that may be retried is left as it is. */
static __always_inline bool stays_open(const struct sleep *sleep)
{
	return is_closing() && may_retry(sleep, present_info(sleep));
}

/* The task at @address has got a CPU at @time. */
static __always_inline void resume_sleep(struct task_state *state, __u64 address, __u64 time)
{
	struct sleep *sleep = state->sleep;
	const struct sleep_info info = present_info(sleep);

	if (keeps_budget() && info.class != SLEEP_IGNORED)
		budget_add_sleep(address, sleep, info, 0,
				 runnable_time(address) - sleep->run_delay);
	if (may_retry(sleep, info)) {
		sleep->resumed = time;
		sleep->runtime = peek_field(address, struct task_struct, se.sum_exec_runtime);
		sleep->first_runtime = sleep->first_runtime ?: sleep->runtime;
	} else {
		end_sleep(address, time);
	}
}
