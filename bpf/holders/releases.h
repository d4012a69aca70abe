/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* What releases, wake-ups and the mmap_lock tracepoints show about a lock's holder. */
#pragma once

#include "bpf/holders/watch.h"
#include "bpf/stacks/capture.h"
#include "bpf/waits/task_states.h"
#include "bpf/user_stacks/sampled.h"

/* The most frames between a tracepoint and the caller of the unlock function. */
#define MAX_RELEASE_FRAMES 8

/* The most nanoseconds between the tracepoints that a single release fires. */
#define MAX_ECHO_DELAY 100000

struct release {
	struct sample sample; /* its @since is 0 if none is due */
	__u64 woken_since;    /* when the waiter that is woken began to wait */
	__u32 locker, level, writer;
	__u32 woken; /* the waiter, if this is a wake-up */
	bool wakes_reader;

	/* What is to be done: */
	bool needs_event, needs_stack;
	bool is_echo; /* an earlier hook has seen this release */
};

static __always_inline __u32 release_stack(void *ctx, enum stack_writer writer, enum context level)
{
	struct cpu_state *cpu = array_at(&cpus, bpf_get_smp_processor_id());
	struct holder_ring *ring = this_ring();

	if (!ring || !cpu)
		return NO_STACK;
	ring->unwindings[writer].extra_frames = MAX_RELEASE_FRAMES;
	ring->unwindings[writer].dispatcher = 1 + writer;
	return with_user_stack(stack_capture(ctx, cpu, &ring->unwindings[writer], level,
					     as_scalar(ctx, &ring->scalars[writer])),
			       USER_HOOK_RELEASE + writer, level);
}

/* A sample of a single tick is marked as an estimate, so its site may be one too. */
static __always_inline __u32 wake_stack(const struct release *release)
{
	const struct sample *sample = &release->sample;

	if (release->needs_event || (sample->now - sample->since) >> period_shift())
		return futex_stack(CALL_WAKE, USER_HOOK_RELEASE + WRITER_WAKING);
	return sampled_wake_stack(USER_HOOK_RELEASE + WRITER_WAKING, sample->now) &
	       ~ESTIMATED_STACK;
}

/* Returns whether an earlier hook has seen the same release. */
static __always_inline bool mark_released(struct held_locks_hint *held, __u64 lock, __u32 writer,
					  __u64 now)
{
	bool is_echo = held && held->released == lock && held->released_in < writer &&
		       now < held->released_at + MAX_ECHO_DELAY;

	if (held && !is_echo) {
		held->released = lock;
		held->released_in = writer;
		held->released_at = now;
	}
	return is_echo;
}

static __always_inline void sample_at_release(struct lock_watch *watch, struct release *release)
{
	enum evidence evidence = release->woken ? EVIDENCE_WAKEUP : EVIDENCE_OBSERVED;
	__u64 before = READ_ONCE(watch->holder), due = READ_ONCE(watch->due);
	struct sample *sample = &release->sample;
	__u32 site = NO_STACK;

	if (sighting_locker(before) == release->locker && is_certain(before)) {
		site = sighting_stack(before);
	} else if (is_certain(before) &&
		   (release->woken ||
		    (sighting_locker(READ_ONCE(watch->previous)) == release->locker &&
		     sample->now < due + (1ULL << period_shift())))) {
		/* The events of a release can come after the next holder's. */
		return;
	} else {
		count_hold(release->locker, sample->lock);
	}
	watch_set_holder(watch, sighting(release->locker, site, EVIDENCE_FREE));
	sample->since = sample->now < due ? 0 : watch_take_ticks(watch, sample->now);
	sample->seen = sighting(release->locker, site, evidence);
	sample->flags = sighting_evidence(before) == EVIDENCE_FREE ? SAMPLE_AFTER_RELEASE : 0;
	if (release->woken && release->woken_since <= sample->since)
		sample->flags |= SAMPLE_SLEPT_THROUGH;
	release->needs_stack = sample->since && !site;
}

__noinline int plan_release(struct lock_watch *watch, struct release *release)
{
	struct held_locks_hint *held;
	int level = current_level();

	if (!watch || !release || level < 0)
		return 0;
	release->level = level;
	release->locker = current_locker(level);
	/* A wake-up from an interrupt is usually the waiter's timeout, not a release. */
	if (release->woken && (release->locker & LOCKER_IS_CPU))
		release->is_echo = true;
	held = held_by(release->locker);
	release->is_echo |=
		mark_released(held, release->sample.lock, release->writer, release->sample.now);
	forget_held(held, release->sample.lock);
	note_running(held, release->locker, release->sample.now);

	if (!release->is_echo && is_sampled(watch, release->sample.lock))
		sample_at_release(watch, release);
	if (!release->is_echo && !is_sampled(watch, release->sample.lock))
		release->needs_event = release->needs_stack = true;
	/* Readers are woken together, and then wait only for a CPU. */
	if (release->wakes_reader && !is_overloaded())
		release->needs_event = true;
	return 0;
}

__noinline int emit_release(struct lock_watch *watch, struct release *release, __u32 stack)
{
	struct holder_event *event;
	struct sample *sample;
	bool is_evidence;

	if (!watch || !release)
		return 0;
	sample = &release->sample;
	emit_names(release->locker, bpf_get_current_task(), sample->now);
	if (sample->since) {
		if (stack && !sighting_stack(sample->seen)) {
			sample->seen |= sighting(0, stack, 0);
			sample->flags |= SAMPLE_RELEASE_SITE;
		}
		emit_sample(sample);
	}
	event = release->needs_event ? ring_reserve(release->locker, sample->now) : NULL;
	if (!event)
		return 0;
	is_evidence = !release->is_echo && !is_sampled(watch, sample->lock);
	event->lock = sample->lock;
	event->stack = stack;
	event->other = release->woken;
	event->flags = is_evidence ? 0 : EVENT_WHILE_SAMPLED;
	describe_off_cpu(&event->off_cpu, release->locker, sample->now);
	ring_commit(event, release->woken ? HOLDER_WAKEUP : HOLDER_RELEASE);
	if (is_evidence)
		watch_use_quota(watch, sample->lock, sample->now,
				sighting(release->locker, NO_STACK, EVIDENCE_FREE));
	return 0;
}

/* @waiter is the task that is being woken, or NULL. */
static __always_inline void note_release(void *ctx, enum stack_writer writer, __u64 lock,
					 const struct wait *waiter, bool is_of_user)
{
	struct lock_watch *watch = watch_of(lock);
	__u32 stack = NO_STACK;
	struct release release;
	__u64 now;

	if (!watch || nr_waiters(watch) <= 0)
		return;
	now = bpf_ktime_get_ns();
	/* The commonest case by far: tasks take turns at a busy lock while others sleep on it. */
	if (!waiter && is_sampled(watch, lock) && now < READ_ONCE(watch->due) &&
	    sighting_evidence(READ_ONCE(watch->holder)) == EVIDENCE_FREE) {
		struct held_locks_hint *held = held_by(bpf_get_current_task_btf()->pid);

		if (held && !mark_released(held, lock, writer, now))
			++*holds_of(held, lock);
		return;
	}

	release = (struct release){ .sample = { .lock = lock, .now = now }, .writer = writer };
	if (waiter) {
		release.woken = waiter->tid;
		release.woken_since = waiter->start;
		release.wakes_reader = kind_is_in(waiter->kind, settings.kinds.reading);
	}
	plan_release(watch, &release);
	if (settings.holders.sites && release.needs_stack)
		stack = is_of_user ? wake_stack(&release) :
				     release_stack(ctx, writer, release.level);
	if (release.needs_event || release.sample.since)
		emit_release(watch, &release, stack);
}

/* Not inlined: its frame and that of end_sleep() together would exceed BPF's stack limit. */
static __noinline void note_wakeup(void *ctx, const struct wait *wait, bool is_of_user)
{
	note_release(ctx, WRITER_WAKING, wait->lock, wait, is_of_user);
}

/* Unless it is a signal or a timeout, whoever wakes a lock's waiter has just released the lock. */
static __always_inline void note_waiter_woken(void *ctx, struct task_struct *task)
{
	const struct task_state *state = waiting_task(CONTEXT_TASK, task->pid);
	const struct wait *wait;

	if (!state || has_signal_pending(task))
		return;
	wait = state->waiter.outer.lock ? &state->waiter.outer : &state->waiter.inner;
	note_wakeup(ctx, wait, false);
}

/* The verifier takes only a constant offset into the context, so the two reads must stay apart. */
static __always_inline bool got_mmap_lock(const __u64 *ctx)
{
	__u64 success;

	if (settings.holders.mmap_success_at == 2)
		return (__u8)READ_ONCE(ctx[2]);
	success = READ_ONCE(ctx[3]);
	barrier_var(success);
	return (__u8)success;
}

/* A sampled lock gets no event: its holder is seen at its release, or when its state changes. */
__noinline int emit_acquire(__u32 tid, __u64 lock)
{
	const struct lock_watch *watch = watch_of(lock);
	struct holder_event *event;
	__u64 now;

	if (!watch || is_sampled(watch, lock) || READ_ONCE(control.phase) == PHASE_OFF)
		return 0;
	now = bpf_ktime_get_ns();
	emit_names(tid, bpf_get_current_task(), now);
	event = ring_reserve(tid, now);
	if (!event)
		return 0;
	event->lock = lock;
	ring_commit(event, HOLDER_ACQUIRE);
	return 0;
}

/* The mmap_lock tracepoints fire at every acquisition, so the usual case only sets a mark. */
static __always_inline void note_mmap_lock(__u64 *ctx, bool is_held)
{
	__u32 tid = bpf_get_current_task_btf()->pid;
	struct held_locks_hint *held = held_by(tid);
	struct holder_ring *ring = this_ring();
	__u64 lock;

	if (!ring || !held)
		return;
	lock = as_scalar((void *)ctx[0],
			 &ring->scalars[is_held ? NR_WRITERS : WRITER_MMAP_RELEASE]) +
	       kernel_offset(struct mm_struct, mmap_lock);
	if (is_held) {
		ring->mmap_locks++;
		held->mmap_lock = lock;
		held->mmap_holder = tid;
		if (nr_waiters(watch_of(lock)) > 0)
			emit_acquire(tid, lock);
		return;
	}
	if (mmap_lock_held(held, tid) == lock)
		held->mmap_lock = 0;
	note_release(ctx, WRITER_MMAP_RELEASE, lock, NULL, false);
}
