/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* What a holder is doing: running, runnable, or asleep and where. */
#pragma once

#include "bpf/holders/waits.h"
#include "bpf/user_stacks/unwind.h"
#include "bpf/sleeps/infos.h"

#define SLEEPS_TO_KEEP 16

enum holding {
	HOLDS_NOTHING,
	HOLDS_FOLLOWED_LOCK, /* a lock that is not sampled, so user space has all its events */
	HOLDS_SAMPLED_LOCK,  /* held across a tick, so the next sample will be of this hold */
};

/* A sleep is counted as a wait until it has a class, and an idle one can last for the whole trace. */
static __always_inline bool has_only_idlers(const struct lock_watch *watch)
{
	__u32 stack = settings.user_locks ? READ_ONCE(watch->pending_stack) : NO_STACK;

	return stack && sleep_info_of(stack).class == SLEEP_IGNORED;
}

__noinline int holding_of(__u32 tid, __u64 lock, bool is_known_holder)
{
	const struct lock_watch *watch = watch_of(lock);
	__u64 seen;

	if (!watch || nr_waiters(watch) <= 0 || has_only_idlers(watch))
		return HOLDS_NOTHING;
	if (!is_sampled(watch, lock))
		return HOLDS_FOLLOWED_LOCK;
	seen = READ_ONCE(watch->holder);
	return (is_known_holder || (sighting_locker(seen) == tid && is_certain(seen))) &&
			       bpf_ktime_get_ns() >= READ_ONCE(watch->due) ?
		       HOLDS_SAMPLED_LOCK :
		       HOLDS_NOTHING;
}

/* Whether the task may hold a lock that is waited for. */
static __always_inline bool is_holder(const struct held_locks_hint *held, __u32 tid,
				      struct named_lock *named)
{
	__u64 mmap_lock = mmap_lock_held(held, tid);
	bool holds = mmap_lock && holding_of(tid, mmap_lock, true);

	*named = (struct named_lock){ .lock = holds ? mmap_lock : 0 };
	for (int i = 0; i < MAX_HELD_LOCKS; i++) {
		__u64 lock = hinted_lock(held->locks[i]);
		int holding = lock && lock != mmap_lock ? holding_of(tid, lock, false) : 0;

		if (holding == HOLDS_SAMPLED_LOCK)
			*named = (struct named_lock){ .lock = lock, .flags = EVENT_WHILE_SAMPLED };
		holds |= holding != HOLDS_NOTHING;
	}
	return holds;
}

__noinline int emit_state(__u64 task, const struct named_lock *named, __u32 state, __u32 was,
			  __u32 stack)
{
	__u32 tid = peek_field(task, struct task_struct, pid);
	const struct lock_watch *watch = named ? watch_of(named->lock) : NULL;
	__u64 now = bpf_ktime_get_ns();
	struct holder_event *event;

	emit_names(tid, task, now);
	event = named ? ring_reserve(tid, now) : NULL;
	if (!event || !named)
		return 0;
	event->lock = named->lock;
	event->flags = named->flags;
	event->stack = stack;
	event->state = state;
	event->was = was;
	event->sleeper = (struct sleeping_task){};
	if (watch && (named->flags & EVENT_WHILE_SAMPLED)) {
		event->flags |= STATE_OPENS_LOCK;
		event->start = READ_ONCE(watch->due);
		event->type = watch->type;
	}
	if (settings.user.nr_frames && named->is_from_snapshot)
		event->sleeper =
			(struct sleeping_task){ peek_field(task, struct task_struct, nvcsw),
						task_local_pid((struct task_struct *)task) };
	ring_commit(event, HOLDER_STATE);
	return 0;
}

/* The stack of a task that is off its CPU. User space trims it. */
static __always_inline __u32 sleeper_stack(struct task_struct *task, enum stack_writer writer)
{
	struct holder_ring *ring = this_ring();
	__u64 start = stack_start();
	struct unwinding *unwinding;
	long size;

	if (!ring)
		return NO_STACK;
	unwinding = &ring->unwindings[writer];
	size = bpf_get_task_stack(task, unwinding->frames, settings.frames_most * sizeof(__u64), 0);
	count_stack(start);
	unwinding->first = 0;
	unwinding->end = size < 0 ? 0 : (__u64)size / sizeof(__u64);
	return stack_store(unwinding);
}

/* The task's hint, cleared of any other task's switch times. NULL for the idle task. */
static __always_inline struct held_locks_hint *switch_hint(__u32 tid)
{
	struct held_locks_hint *held = tid ? held_by(tid) : NULL;

	if (held && unlikely(held->switched != tid)) {
		held->switched = tid;
		held->left = held->arrived = 0;
		held->slept = true;
	}
	return held;
}

static __always_inline void note_waking(void *ctx, struct task_struct *task)
{
	struct held_locks_hint *held = held_by(task->pid);
	struct named_lock named;

	if (held && unlikely(has_stale_queue_time(task)) && held->switched == (__u32)task->pid &&
	    held->slept && held->left)
		held->run_delay = task_run_delay(task) + (bpf_ktime_get_ns() - held->left);
	/* A task can be woken before it has got off its CPU. */
	if (held && is_holder(held, task->pid, &named))
		emit_state(argument(ctx, 0), &named, STATE_RUNNABLE,
			   task_is_on_cpu(task) ? STATE_UNKNOWN : STATE_ASLEEP, NO_STACK);
}

/*
 * A release often has no event. So check the owner field when a presumed holder is switched out, or
 * all that the task does from here on would be counted as part of its hold.
 */
__noinline int check_still_held(__u32 tid, __u64 hint, __u64 now)
{
	struct begin check = { .lock = hinted_lock(hint), .now = now, .locker = tid };
	struct lock_watch *watch = watch_of(check.lock);
	struct holder_event *event;

	if ((hint & OWNER_FIELD_BITS) == OWNER_FIELD_MUTEX)
		check.kind = WAIT_MUTEX;
	else if ((hint & OWNER_FIELD_BITS) == OWNER_FIELD_RWSEM)
		check.kind = WAIT_RWSEM_WRITE;
	else
		check.kind = WAIT_RT_MUTEX;
	if (!watch || nr_waiters(watch) <= 0 || observe_owner(&check))
		return 0;
	forget_held(held_by(tid), check.lock);
	if (is_sampled(watch, check.lock))
		sample_at_begin(watch, &check);
	event = is_sampled(watch, check.lock) ? NULL : ring_reserve(tid, now);
	if (!event)
		return 0;
	event->lock = check.lock;
	event->other = check.owner;
	event->state = check.owner_state;
	ring_commit(event, HOLDER_NOT_OWNER);
	return 0;
}

static __always_inline void note_switch_out(__u64 *ctx, struct task_struct *task, __u64 now)
{
	struct held_locks_hint *held = switch_hint(task->pid);
	bool is_runnable = (__u8)ctx[0] || !(__u32)ctx[3];
	struct named_lock named;

	if (!held)
		return;
	held->left = now;
	held->run_delay = task_run_delay(task);
	held->slept = !is_runnable;
	held->arrived = 0;
	if (settings.user.nr_frames && !is_runnable && held->sleeps_to_keep) {
		held->sleeps_to_keep--;
		keep_user_stack(task->pid, add_user_stack(NO_STACK, 0, USER_HOOK_SWITCH));
	}
	for (int i = 0; i < MAX_HELD_LOCKS; i++)
		if (held->locks[i] & OWNER_FIELD_BITS)
			check_still_held(task->pid, held->locks[i], now);
	if (is_holder(held, task->pid, &named))
		emit_state(argument(ctx, 1), &named, is_runnable ? STATE_RUNNABLE : STATE_ASLEEP,
			   STATE_RUNNING, NO_STACK);
}

/*
 * A holder usually falls asleep before anyone waits for it, and may still be on its CPU when it is
 * woken. But just before it is switched in, its kernel stack is still the one on which it slept.
 * Its memory cannot be read then. So its event is left to note_holder_resumed(), or if the kernel
 * lacks that tracepoint, the user stack is the one saved by note_switch_out().
 */
static __always_inline void note_switch_in(void *ctx, struct task_struct *task, __u64 now)
{
	struct held_locks_hint *held = switch_hint(task->pid);
	struct named_lock named;
	__u32 stack = NO_STACK;

	if (!held)
		return;
	held->arrived = now;
	if (!is_holder(held, task->pid, &named))
		return;
	if (held->slept)
		stack = sleeper_stack(task, WRITER_SWITCH);
	if (stack && settings.throttle.resume_hook == RESUME_BY_SCHEDULER) {
		struct holder_ring *ring = this_ring();

		if (ring)
			ring->resuming = (struct resuming_holder){ .tid = task->pid,
								   .stack = stack,
								   .named = named };
		return;
	}
	if (settings.user.nr_frames && stack) {
		stack = add_kept_stack(stack, 0, task->pid, held->left ?: now);
		held->sleeps_to_keep = SLEEPS_TO_KEEP >> throttle() ?: 1;
	}
	emit_state(argument(ctx, 2), &named, STATE_RUNNING, STATE_RUNNABLE, stack);
}

static __always_inline void note_holder_resumed(void)
{
	struct holder_ring *ring = this_ring();
	struct resuming_holder *holder = ring ? &ring->resuming : NULL;

	if (!holder || likely(!holder->tid))
		return;
	if (holder->tid == (__u32)bpf_get_current_task_btf()->pid)
		emit_state(bpf_get_current_task(), &holder->named, STATE_RUNNING, STATE_RUNNABLE,
			   add_user_stack(holder->stack, 0, USER_HOOK_RESUME));
	holder->tid = 0;
}

/* Reports a holder that never changes its state, and so fires no scheduler event. */
static __always_inline void note_snapshot_state(struct task_struct *task, __u64 address)
{
	const struct held_locks_hint *held = held_by(task->pid);
	enum holder_state state;
	struct named_lock named;

	if (!held || !is_holder(held, task->pid, &named))
		return;
	state = state_of(address);
	named.is_from_snapshot = true;
	emit_state(address, &named, state, state,
		   state == STATE_ASLEEP ? sleeper_stack(task, WRITER_SNAPSHOT) : NO_STACK);
}
