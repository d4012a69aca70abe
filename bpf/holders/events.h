/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* What the hooks can see of a lock's holder. docs/holders.md weighs the sources. */
#pragma once

#include "bpf/common/context.h"
#include "bpf/holders/ring.h"
#include "bpf/stacks/store.h"
#include "bpf/waits/task_states.h"

/* The low bits of an owner field are flags. An rwsem's first says that it names some reader. */
#define OWNER_FLAGS  7
#define READER_OWNED 1

#define TASK_WAKING 0x200

#ifdef __TARGET_ARCH_arm64
#define SIGNAL_PENDING (1 << 0)
#else
#define SIGNAL_PENDING (1 << 2)
#endif

static __always_inline enum holder_state state_of(__u64 task)
{
	__u32 state = peek_field(task, struct task_struct, __state);

	if (task_is_on_cpu((struct task_struct *)task))
		return STATE_RUNNING;
	return state & ~TASK_WAKING ? STATE_ASLEEP : STATE_RUNNABLE;
}

/* Returns the owner's id in the upper half, and its state in the lower, or 0. */
__noinline __u64 observe_owner(__u64 lock, __u32 lock_flags, __u64 now)
{
	__u32 offset = settings.holders.owner_offsets[lock_flags & LOCK_FLAGS], tid;
	__u64 word = offset == NO_OWNER_FIELD ? 0 : peek(lock + offset);
	__u64 task = word & ~(__u64)OWNER_FLAGS;

	tid = task ? peek_field(task, struct task_struct, pid) : 0;
	if (!tid || tid >= MAX_PIDS)
		return 0;
	/* That reader may be long gone. Only the mmap_lock tracepoints can vouch for one. */
	if ((lock_flags == LOCK_READER || lock_flags == LOCK_WRITER) && (word & READER_OWNED) &&
	    mmap_lock_held(held_by(tid), tid) != lock)
		return 0;
	note_held(tid, lock);
	emit_names(tid, task, now);
	return (__u64)tid << 32 | state_of(task);
}

/* A sleeping wait is in the journal even if it is filtered out, as it may be a link of a chain. */
static __always_inline bool is_emitted(__u8 lock_flags, bool wanted)
{
	return wanted || !lock_spins(lock_flags);
}

static __always_inline bool has_other_waiters(const struct wait *wait, __u64 lock)
{
	const __u64 *count = waiter_count_of(lock);

	return count && READ_ONCE(*count) > is_emitted(wait->lock_flags, !wait->ignored);
}

__noinline int emit_begin(__u64 lock, __u32 lock_flags, __u32 locker, __u32 kind, __u32 flags)
{
	__u64 now = bpf_ktime_get_ns(), owner = 0;
	struct holder_event *entry;

	if (kind == HOLDER_WAIT_BEGIN)
		count_waiter(lock, 1);
	if (!lock_spins(lock_flags)) {
		forget_held(locker, lock);
		owner = observe_owner(lock, lock_flags, now);
	}
	emit_names(locker, bpf_get_current_task(), now);
	entry = ring_reserve(locker, now);
	if (!entry)
		return 0;
	entry->lock = lock;
	entry->type = wait_kind_of(lock_flags);
	entry->flags = flags;
	entry->other = owner >> 32;
	entry->state = owner;
	ring_commit(entry, kind);
	return 0;
}

/* @wait is closed, and has a row only if it was reported. */
__noinline int emit_end(const struct wait *wait, __u64 lock, __u64 now, __u32 locker,
			__u64 stack_and_flags)
{
	struct holder_event *entry;

	if (!wait)
		return 0;
	if (is_emitted(wait->lock_flags, !wait->ignored))
		count_waiter(lock, -1);
	else if (has_waiters(lock))
		emit_names(locker, bpf_get_current_task(), now);
	else
		return 0;
	if (!lock_spins(wait->lock_flags) && !(stack_and_flags & END_FAILED) && has_waiters(lock))
		note_held(locker, lock);

	entry = ring_reserve(locker, now);
	if (!entry)
		return 0;
	entry->lock = lock;
	entry->start = wait->start;
	entry->overlap = wait->overlap;
	entry->row = wait->ignored ? NO_ROW_YET : wait->row;
	entry->type = wait_kind_of(wait->lock_flags);
	entry->stack = stack_and_flags >> 32;
	entry->flags = stack_and_flags | (wait->nested ? END_NESTED : 0);
	ring_commit(entry, HOLDER_WAIT_END);
	return 0;
}

/* The present stack, or else that of @task, which is off its CPU. User space trims it. */
static __always_inline __u32 holder_stack(void *ctx, struct task_struct *task,
					  enum stack_writer writer)
{
	struct holder_ring *ring = array_at(&holder_rings, bpf_get_smp_processor_id());
	__u32 room = settings.frames_most * sizeof(__u64);
	struct unwinding *unwinding;
	long size;

	if (!ring)
		return NO_STACK;
	unwinding = &ring->unwindings[writer];
	size = ctx ? bpf_get_stack(ctx, unwinding->frames, room, 0) :
		     bpf_get_task_stack(task, unwinding->frames, room, 0);
	unwinding->first = 0;
	unwinding->end = size < 0 ? 0 : (__u64)size / sizeof(__u64);
	return stack_store(unwinding);
}

/* The current actor, or 0 if the journal is off. */
__noinline int current_locker(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 cpu_id = bpf_get_smp_processor_id();
	struct cpu_state *cpu = array_at(&cpus, cpu_id);

	if (!cpu || READ_ONCE(control.phase) == PHASE_OFF)
		return 0;
	return locker_id(task->pid, cpu_id,
			 settings.kernel.hardirq_shift ? cpu_context(cpu, task) : CONTEXT_TASK);
}

/* The current actor has taken, let go of or passed on @lock, which someone waits for. */
static __always_inline void emit_event(void *ctx, enum stack_writer writer,
				       enum holder_event_kind kind, __u64 lock, __u32 other)
{
	__u32 locker = current_locker(), stack = NO_STACK;
	struct holder_event *entry;
	__u64 now;

	if (!locker)
		return;
	if (ctx && settings.holders.sites)
		stack = holder_stack(ctx, NULL, writer);
	now = bpf_ktime_get_ns();
	emit_names(locker, bpf_get_current_task(), now);
	entry = ring_reserve(locker, now);
	if (!entry)
		return;
	entry->lock = lock;
	entry->stack = stack;
	entry->other = other;
	/* Had such a holder stopped running, the journal would have said so. */
	entry->was =
		mmap_lock_held(held_by(locker), locker) == lock ? STATE_RUNNING : STATE_UNKNOWN;
	ring_commit(entry, kind);
}

static __always_inline void note_release(void *ctx, enum stack_writer writer, __u64 lock)
{
	if (!has_waiters(lock))
		return;
	emit_event(ctx, writer, HOLDER_RELEASE, lock, 0);
	forget_held(bpf_get_current_pid_tgid(), lock);
}

/* The verifier takes only a constant place in the context, so the two reads must stay apart. */
static __always_inline bool got_mmap_lock(const __u64 *ctx)
{
	__u64 success;

	if (settings.holders.mmap_success_at == 2)
		return (__u8)READ_ONCE(ctx[2]);
	success = READ_ONCE(ctx[3]);
	barrier_var(success);
	return (__u8)success;
}

/* The mmap_lock tracepoints fire at every acquisition, so the usual case only sets a mark. */
static __always_inline void note_mmap_lock(__u64 *ctx, bool is_held)
{
	struct holder_ring *ring = array_at(&holder_rings, bpf_get_smp_processor_id());
	__u32 tid = bpf_get_current_task_btf()->pid;
	struct held_locks_hint *held = held_by(tid);
	__u64 lock;

	if (!ring || !held)
		return;
	lock = as_scalar((void *)ctx[0], &ring->scalars[is_held]) +
	       kernel_offset(struct mm_struct, mmap_lock);
	if (is_held) {
		held->mmap_lock = lock;
		held->mmap_holder = tid;
		if (has_waiters(lock))
			emit_event(NULL, 0, HOLDER_ACQUIRE, lock, 0);
		return;
	}
	note_release(ctx, WRITER_MMAP_RELEASE, lock);
	if (mmap_lock_held(held, tid) == lock)
		held->mmap_lock = 0;
}

__noinline int emit_state(__u64 task, __u32 state, __u32 was, __u32 stack)
{
	__u32 tid = peek_field(task, struct task_struct, pid);
	__u64 now = bpf_ktime_get_ns();
	struct holder_event *entry;

	emit_names(tid, task, now);
	entry = ring_reserve(tid, now);
	if (!entry)
		return 0;
	entry->lock = mmap_lock_held(held_by(tid), tid);
	entry->stack = stack;
	entry->state = state;
	entry->was = was;
	ring_commit(entry, HOLDER_STATE);
	return 0;
}

/* Whoever wakes a lock's waiter has, but for a signal or a timeout, just released the lock. */
static __always_inline void note_waking(void *ctx, struct task_struct *task)
{
	__u32 tid = task->pid;
	const struct task_state *state = waiting_task(CONTEXT_TASK, tid);
	struct held_locks_hint *held;

	if (state && !(task->thread_info.flags & SIGNAL_PENDING))
		emit_event(ctx, WRITER_WAKING, HOLDER_WAKEUP,
			   state->waiter.outer.lock ?: state->waiter.inner.lock, tid);
	if (!is_holder(tid))
		return;
	held = held_by(tid);
	if (held)
		held->woken = tid;
	/* A task can be woken before it has got off its CPU. */
	emit_state(argument(ctx, 0), STATE_RUNNABLE,
		   task_is_on_cpu(task) ? STATE_UNKNOWN : STATE_ASLEEP, NO_STACK);
}

static __always_inline void note_switch_out(__u64 *ctx, struct task_struct *task)
{
	bool preempted = (__u8)ctx[0];

	if (is_holder(task->pid))
		emit_state(argument(ctx, 1),
			   preempted || !(__u32)ctx[3] ? STATE_RUNNABLE : STATE_ASLEEP,
			   STATE_RUNNING, NO_STACK);
}

/*
 * A holder mostly falls asleep before anyone waits for it, and when it is woken it may still be
 * running. But just before it runs again, its stack is the one on which it slept.
 */
static __always_inline void note_switch_in(void *ctx, struct task_struct *task)
{
	struct held_locks_hint *held = is_holder(task->pid) ? held_by(task->pid) : NULL;
	__u32 stack = NO_STACK;

	if (!held)
		return;
	if (held->woken == (__u32)task->pid)
		stack = holder_stack(NULL, task, WRITER_SWITCH);
	held->woken = 0;
	emit_state(argument(ctx, 2), STATE_RUNNING, STATE_RUNNABLE, stack);
}

/* For a holder that never stirs. */
static __always_inline void note_snapshot_state(struct task_struct *task, __u64 address)
{
	enum holder_state state;

	if (!is_holder(task->pid))
		return;
	state = state_of(address);
	emit_state(address, state, state,
		   state == STATE_ASLEEP ? holder_stack(NULL, task, WRITER_SNAPSHOT) : NO_STACK);
}
