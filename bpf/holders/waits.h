/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* What the begin and the end of a wait show of the lock's holder. */
#pragma once

#include "bpf/holders/watch.h"
#include "bpf/waits/task_states.h"

/* The low bits of an owner field are flags. In an rwsem, bit 0 says that it names some reader. */
#define OWNER_FLAGS  7
#define READER_OWNED 1

#define TASK_WAKING 0x200

static __always_inline enum holder_state state_of(__u64 task)
{
	__u32 state = peek_field(task, struct task_struct, __state);

	if (task_is_on_cpu((struct task_struct *)task))
		return STATE_RUNNING;
	return state & ~TASK_WAKING ? STATE_ASLEEP : STATE_RUNNABLE;
}

struct begin {
	__u64 lock, now;
	__u32 locker;
	__u32 owner;	     /* 0 if unknown */
	__u32 pending_stack; /* of a sleep that has no class yet */
	__u8 owner_state;
	__u8 kind, flags;
	bool is_first : 1;  /* the wait's first begin: a mutex fires one for each phase */
	bool may_sleep : 1; /* in this phase */
	bool is_for_sleeping_lock : 1; /* a sleeping lock that has the contention tracepoints */
	bool is_deferred : 1; /* it has no row, so it can have no begin event and its lock is sampled */
};

static __always_inline void note_owner(struct begin *begin, __u32 tid, __u64 task)
{
	note_held(tid, begin->lock, begin->kind);
	emit_names(tid, task, begin->now);
	begin->owner = tid;
	begin->owner_state = state_of(task);
}

/* Returns whether the locker itself may own the lock. */
__noinline int observe_owner(struct begin *begin)
{
	__u32 offset, tid;
	__u64 word, task;

	if (!begin)
		return true;
	offset = settings.holders.owner_offsets[begin->kind % MAX_WAIT_KINDS];
	word = offset == NO_OWNER_FIELD ? 0 : peek(begin->lock + offset);
	if ((begin->kind == WAIT_RWSEM_READ || begin->kind == WAIT_RWSEM_WRITE) &&
	    (word & READER_OWNED))
		begin->flags |= BEGIN_READ_HELD;
	task = word & ~(__u64)OWNER_FLAGS;
	tid = task ? peek_field(task, struct task_struct, pid) : 0;
	if (!tid || tid >= MAX_PIDS || tid == begin->locker)
		return task || offset == NO_OWNER_FIELD || (begin->flags & BEGIN_READ_HELD);
	/* That reader may have released long ago. Only the mmap_lock tracepoints can confirm it. */
	if ((begin->flags & BEGIN_READ_HELD) && mmap_lock_held(held_by(tid), tid) != begin->lock)
		return true;
	note_owner(begin, tid, task);
	return !!(begin->flags & BEGIN_READ_HELD);
}

/* A begin that only confirms the holder takes no sample, so that a long hold stays in one piece. */
__noinline int sample_at_begin(struct lock_watch *watch, const struct begin *begin)
{
	struct sample sample = {};
	__u64 before, after;
	bool is_alone;

	if (!watch || !begin)
		return 0;
	is_alone = begin->flags & BEGIN_FIRST_WAITER;
	sample.seen = before = after = READ_ONCE(watch->holder);
	if (begin->owner == sighting_locker(before) && begin->owner && is_certain(before)) {
		after = with_evidence(before, EVIDENCE_OBSERVED);
	} else if (begin->owner) {
		sample.seen = after = sighting(begin->owner, NO_STACK, EVIDENCE_OBSERVED);
		/* An owner that still waits has only just been handed the lock. */
		if (waiting_task(CONTEXT_TASK, begin->owner))
			sample.seen = before;
		else if (is_certain(before))
			sample.seen = with_evidence(after, EVIDENCE_GUESS);
		else if (sighting_evidence(before) == EVIDENCE_FREE)
			sample.flags = SAMPLE_AFTER_RELEASE;
	} else if (is_alone || (sighting_locker(before) == begin->locker && is_certain(before))) {
		after = watch_guess(watch, begin->locker);
	}
	if (after != before)
		watch_set_holder(watch, after);
	if (!is_alone && sighting_locker(after) == sighting_locker(before) &&
	    is_certain(after) == is_certain(before))
		return 0;

	count_hold(sighting_locker(after), begin->lock);
	sample.lock = begin->lock;
	sample.now = begin->now;
	sample.since = begin->now < READ_ONCE(watch->due) ? 0 : watch_take_ticks(watch, begin->now);
	if (sample.since && !is_alone)
		emit_sample(&sample);
	return 0;
}

static __always_inline void emit_begin(struct wait *wait, const struct begin *begin)
{
	bool is_announced = wait->tracking & WAIT_ANNOUNCED;
	struct holder_event *event;

	emit_names(begin->locker, bpf_get_current_task(), begin->now);
	event = ring_reserve(begin->locker, begin->now);
	if (!event)
		return;
	wait->tracking |= WAIT_ANNOUNCED;
	event->lock = begin->lock;
	event->start = begin->is_first ? 0 : wait->start;
	event->type = begin->kind;
	event->flags = begin->flags;
	event->other = begin->owner;
	event->row = wait->row; /* set by now only for a user lock */
	event->state = begin->owner_state;
	event->period_shift = wait->tracking & WAIT_SAMPLED ? period_shift() : 0;
	ring_commit(event, is_announced ? HOLDER_WAIT_PHASE : HOLDER_WAIT_BEGIN);
}

/* Has the lock sampled until the end of the window, at least. */
static __always_inline void keep_sampling(struct lock_watch *watch, __u64 lock, __u64 now)
{
	if (is_sampled(watch, lock))
		WRITE_IF_CHANGED(watch->window, now >> QUOTA_WINDOW_SHIFT);
	else
		watch_start_sampling(watch, lock, now, 0);
}

/* For has_only_idlers(). */
static __always_inline void note_pending_stack(struct lock_watch *watch, const struct begin *begin)
{
	__u16 lock = begin->lock >> 3;

	if (!settings.user_locks)
		return;
	if ((begin->flags & BEGIN_FIRST_WAITER) ||
	    (watch->pending_stack && watch->pending_lock == lock))
		watch->pending_stack = begin->pending_stack;
	else
		watch->pending_stack = NO_STACK;
	watch->pending_lock = lock;
}

__noinline int track_begin(struct wait *wait, struct begin *begin)
{
	struct lock_watch *watch = begin ? watch_of(begin->lock) : NULL;

	if (!wait || !begin || !watch)
		return 0;
	begin->now = bpf_ktime_get_ns();
	if (!watch_is_taken(watch, begin->now) || is_sampled(watch, begin->lock))
		watch->type = begin->kind;
	if (begin->is_for_sleeping_lock) {
		struct held_locks_hint *held = held_by(begin->locker);

		note_running(held, begin->locker, begin->now);
		forget_held(held, begin->lock);
		observe_owner(begin);
	}
	/* A deferred sleep can be untracked until it is retried. */
	if (begin->is_first || (!wait->tracking && is_sleep(begin->kind))) {
		if (begin->is_deferred || (unlikely(is_overloaded()) && nr_waiters(watch) <= 0))
			keep_sampling(watch, begin->lock, begin->now);
		if ((__s32)__sync_fetch_and_add(&watch->waiters, WAITER_ARRIVES) <= 0)
			begin->flags |= BEGIN_FIRST_WAITER;
		note_pending_stack(watch, begin);
		wait->tracking = WAIT_COUNTED;
	}
	if (begin->is_first)
		wait->start = begin->now;

	if (is_sampled(watch, begin->lock))
		sample_at_begin(watch, begin);
	if (is_sampled(watch, begin->lock)) {
		wait->tracking |= begin->is_first ? WAIT_SAMPLED : 0;
		begin->flags |= EVENT_WHILE_SAMPLED;
		/* A sleeper needs a begin event: it may outlast the samples kept, or be in a chain. */
		if ((wait->tracking & WAIT_ANNOUNCED) || !begin->may_sleep ||
		    throttle() >= THROTTLE_UNANNOUNCED)
			return 0;
	}
	if (!begin->is_deferred)
		emit_begin(wait, begin);
	return 0;
}

/* A sleeping wait is tracked even if it is filtered out, as it may be a link of a chain. */
static __always_inline void note_begin(struct wait *wait, __u64 lock, __u32 flags, __u32 locker,
				       bool is_wanted, bool is_nested)
{
	struct begin begin = { .lock = lock,
			       .locker = locker,
			       .kind = wait->kind,
			       .is_for_sleeping_lock = !lock_spins(flags),
			       .flags = is_nested ? END_NESTED : 0,
			       .is_first = true,
			       .may_sleep = !(flags & LOCK_SPIN) };

	if (is_wanted || begin.is_for_sleeping_lock)
		track_begin(wait, &begin);
	else
		wait->tracking = 0;
}

static __always_inline void note_phase(struct wait *wait, __u32 flags)
{
	track_begin(wait, &(struct begin){ .lock = wait->lock,
					   .locker = wait->tid,
					   .kind = wait->kind,
					   .is_for_sleeping_lock = true,
					   .may_sleep = !(flags & LOCK_SPIN) });
}

static __always_inline bool has_other_waiters(const struct wait *wait, __u64 lock)
{
	return nr_waiters(watch_of(lock)) > !!(wait->tracking & WAIT_COUNTED);
}

struct end {
	__u64 lock, now;
	__u32 locker;
	__u32 stack; /* where the locker took the lock */
	__u8 flags;
	bool stands_for_many;
};

static __always_inline void sample_at_end(struct lock_watch *watch, const struct end *end)
{
	struct sample sample = { .lock = end->lock,
				 .now = end->now,
				 .seen = READ_ONCE(watch->holder) };

	if (sighting_locker(sample.seen) == end->locker &&
	    sighting_evidence(sample.seen) == EVIDENCE_ACQUIRED)
		sample.seen = watch_guess(watch, end->locker);
	if (!(end->flags & END_FAILED)) {
		watch_set_holder(watch, sighting(end->locker, end->stack, EVIDENCE_ACQUIRED));
		if (nr_waiters(watch) > 0)
			count_hold(end->locker, end->lock);
	}
	sample.since = end->now < READ_ONCE(watch->due) ? 0 : watch_take_ticks(watch, end->now);
	if (sample.since)
		emit_sample(&sample);
}

static __always_inline void emit_end(const struct wait *wait, const struct end *end, __u32 row,
				     __u32 shift)
{
	struct holder_event *event = ring_reserve(end->locker, end->now);

	if (!event)
		return;
	event->lock = end->lock;
	event->start = wait->start;
	event->overlap = wait->overlap;
	event->row = row;
	event->type = wait->kind;
	event->stack = end->stack;
	event->flags = end->flags | (wait->nested ? END_NESTED : 0);
	event->period_shift = shift;
	event->stands_for_many = end->stands_for_many;
	ring_commit(event, HOLDER_WAIT_END);
}

/* User space keeps the mmap_lock hooks attached while ring->mmap_waited grows. */
static __always_inline void count_mmap_wait(const struct wait *wait, const struct end *end)
{
	__u64 mm = peek_field(bpf_get_current_task(), struct task_struct, mm);
	struct holder_ring *ring = this_ring();

	/* On PREEMPT_RT a writer queues on the rt-mutex that follows the lock's first word. */
	if (ring && end->lock - mm - kernel_offset(struct mm_struct, mmap_lock) <= sizeof(__u64))
		ring->mmap_waited += end->now - wait->start;
}

/* @wait is closed, and has a row only if it was reported. */
__noinline int track_end(const struct wait *wait, struct end *end)
{
	struct lock_watch *watch = end ? watch_of(end->lock) : NULL;
	__u32 row, shift;

	if (!wait || !end || !watch)
		return 0;
	if (wait->tracking & WAIT_COUNTED)
		__sync_fetch_and_add(&watch->waiters, -1);
	else if (nr_waiters(watch) <= 0)
		return 0;
	if (!wait_spins(wait)) {
		if (!(end->flags & END_FAILED) && nr_waiters(watch) > 0)
			note_held(end->locker, end->lock, wait->kind);
		if (settings.holders.mmap_success_at && wait->kind != WAIT_MUTEX)
			count_mmap_wait(wait, end);
	}
	if (!(wait->tracking & WAIT_ANNOUNCED) && !is_sleep(wait->kind))
		emit_names(end->locker, bpf_get_current_task(), end->now);

	shift = wait->tracking & WAIT_SAMPLED ? period_shift() : 0;
	row = shift && tick_after(wait->start, shift) > end->now ? NO_ROW_YET : wait->row;
	if (is_sampled(watch, end->lock))
		sample_at_end(watch, end);
	if (is_sampled(watch, end->lock)) {
		end->flags |= EVENT_WHILE_SAMPLED;
		if ((wait->tracking & WAIT_ANNOUNCED) || row != NO_ROW_YET)
			emit_end(wait, end, row, shift);
		return 0;
	}
	emit_end(wait, end, row, shift);
	if (!(end->flags & END_FAILED))
		watch_use_quota(watch, end->lock, end->now,
				sighting(end->locker, end->stack, EVIDENCE_ACQUIRED));
	return 0;
}
