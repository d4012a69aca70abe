/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * The rules that pair a begin with its end. Compiles for BPF and the host.
 *
 * A waiter is whoever can be held up: a task for sleeping locks, and one context of one CPU for
 * spinning locks. A waiter has at most two waits open, as only a lock that is built on another one
 * nests: an rwlock queues on a spinlock, and on PREEMPT_RT sleeping locks queue on an rt-mutex. So
 * each wait has a fixed place, outer or inner, and a begin that finds its place taken proves that
 * an end was lost. The stale wait is dropped and counted; nothing can jam.
 *
 * The caller finds the waiters, and keeps the clock: it starts a wait only after its own work.
 */
#pragma once

#include "bpf/abi/barrier.h"
#include "bpf/abi/events.h"

#ifndef __always_inline
#define __always_inline inline __attribute__((always_inline))
#endif

struct wait {
	__u64 lock; /* 0 while the place is free */
	__u64 start;
	__u64 spin;	    /* time spent spinning; while it spins, less the present time */
	__u64 overlap;	    /* time that the same task's inner waits took */
	__u64 overlap_spin; /* the part of that while both were spinning */
	__u32 row;	    /* the caller's */
	__u32 tid;
	__u8 lock_flags;
	__u8 spinning;
	__u8 ignored; /* a filter left it out: it is kept only to account for its end */
	__u8 context; /* the caller's */
	__u16 cpu;    /* the caller's, as are those below */
	__u8 nested;  /* whether waiter_enclose() has anything to do */
};

struct waiter {
	struct wait outer, inner;
};

struct cpu_waiters {
	struct waiter contexts[NR_CONTEXTS];
};

/* A wait that is over. */
struct span {
	__u64 total, spin, overlap, overlap_spin;
};

/* A queued rwlock is a 4-byte count and then its spinlock. */
#define RWLOCK_SPINLOCK_OFFSET 4

static __always_inline bool waiter_is_idle(const struct waiter *waiter)
{
	return !(waiter->outer.lock | waiter->inner.lock);
}

/* The drop functions give up waits whose end was lost, and return how many of them mattered. */
static __always_inline __u32 wait_drop(struct wait *wait)
{
	if (__builtin_expect(!wait->lock, 1))
		return 0;
	wait->lock = 0;
	return !wait->ignored;
}

static __always_inline __u32 waiter_drop(struct waiter *waiter)
{
	return wait_drop(&waiter->inner) + wait_drop(&waiter->outer);
}

/*
 * Any event proves that its CPU spins in no context above the event's own. An event of a sleeping
 * lock proves it for the task context too. So @first is the lowest context that cannot be spinning.
 */
static __always_inline __u32 cpu_drop_from(struct cpu_waiters *cpu, __u32 first)
{
	__u32 lost = 0;

	for (__u32 i = 0; i < NR_CONTEXTS; i++)
		if (i >= first)
			lost += waiter_drop(&cpu->contexts[i]);
	return lost;
}

/*
 * A mutex waiter repeats its begin whenever it changes between spinning and sleeping. Returns the
 * open wait that this begin continues, if any. Going back to spinning looks just like a new wait
 * after a lost end; @queued, whether the task is in the mutex's queue, tells them apart. Pass true
 * if that is not known.
 */
static __always_inline struct wait *waiter_continued(struct waiter *waiter, __u64 lock, __u32 flags,
						     bool queued)
{
	struct wait *wait = &waiter->outer;

	if (!(flags & LOCK_MUTEX) || wait->lock != lock || wait->lock_flags != LOCK_MUTEX)
		return 0;
	if (flags & LOCK_SPIN)
		return !wait->spinning && queued ? wait : 0;
	return wait->spinning ? wait : 0;
}

static __always_inline void wait_change_phase(struct wait *wait, __u64 now)
{
	wait->spin += wait->spinning ? now : -now;
	wait->spinning = !wait->spinning;
}

/*
 * A mutex's spinner yields its CPU when it is asked to, and fires no event for that. So that such
 * time is not taken for spinning, call this with the task's total run-queue delay just after a
 * spinning phase has begun, and just after it has ended. For a phase that ends the wait, or that is
 * measured while it lasts, call wait_discount_delay() instead.
 */
static __always_inline void wait_note_delay(struct wait *wait, __u64 run_delay)
{
	wait->spin += wait->spinning ? run_delay : -run_delay;
}

static __always_inline void wait_discount_delay(struct wait *wait, __u64 run_delay)
{
	if (wait->spinning)
		wait->spin -= run_delay;
}

/* Makes room for a new wait and returns its place, adding the waits given up to @lost. */
static __always_inline struct wait *waiter_make_room(struct waiter *waiter, __u64 lock,
						     __u8 lock_flags, __u32 *lost)
{
	*lost += wait_drop(&waiter->inner);
	if (lock_flags == LOCK_RT)
		return &waiter->inner;
	if (lock_flags == LOCK_SPIN && waiter->outer.lock + RWLOCK_SPINLOCK_OFFSET == lock)
		return &waiter->inner;
	*lost += wait_drop(&waiter->outer);
	return &waiter->outer;
}

/* The release pairs with the acquire in user/capture/waits/open_waits.c, which copies open waits. */
static __always_inline void wait_publish(struct wait *wait, __u64 lock, __u32 flags, __u32 tid,
					 bool ignored)
{
	wait->tid = tid;
	wait->lock_flags = lock_flags_of(flags);
	wait->spinning = flags & LOCK_SPIN;
	wait->ignored = ignored;
	store_release(&wait->lock, lock);
}

/* Opens a wait that a filter has left out. */
static __always_inline void wait_ignore(struct wait *wait, __u64 lock, __u32 flags, __u32 tid)
{
	wait_publish(wait, lock, flags, tid, true);
}

static __always_inline void wait_open(struct wait *wait, __u64 lock, __u32 flags, __u32 tid,
				      __u64 now)
{
	wait->start = now;
	wait->spin = flags & LOCK_SPIN ? -now : 0;
	wait->overlap = 0;
	wait->overlap_spin = 0;
	wait_publish(wait, lock, flags, tid, false);
}

/*
 * Returns the wait that an end belongs to, if this waiter has it. An end carries no flags, and the
 * spinlock inside a semaphore has the semaphore's address: ask the CPU's waiter before the task's.
 */
static __always_inline struct wait *waiter_match(struct waiter *waiter, __u64 lock, __u32 tid,
						 __u32 *lost)
{
	if (__builtin_expect(waiter->inner.lock == lock, 0) && waiter->inner.tid == tid)
		return &waiter->inner;
	if (waiter->outer.lock != lock || waiter->outer.tid != tid)
		return 0;
	*lost += wait_drop(&waiter->inner);
	return &waiter->outer;
}

/* Frees the place. The wait can still be measured, until its waiter begins another. */
static __always_inline void wait_close(struct wait *wait)
{
	wait->lock = 0;
}

/* Measures a wait up to @now. Fails if the clock went backwards. */
static __always_inline bool wait_measure(const struct wait *wait, __u64 now, struct span *span)
{
	__u64 spin = wait->spin + (wait->spinning ? now : 0);

	if (now < wait->start)
		return false;
	/* The scheduler has a clock of its own, so its delay can be a little more than the phase. */
	if ((__s64)spin < 0)
		spin = 0;
	span->total = now - wait->start;
	span->spin = spin < span->total ? spin : span->total;
	span->overlap = wait->overlap;
	span->overlap_spin = wait->overlap_spin;
	return true;
}

/* Notes that @span lay within @wait, so that sums can count that time once. */
static __always_inline void wait_enclose(struct wait *wait, const struct span *span)
{
	wait->overlap += span->total;
	if (wait->spinning)
		wait->overlap_spin += span->spin;
}

/* Does so for the innermost reported wait of @waiter. Returns false if there is none. */
static __always_inline bool waiter_enclose(struct waiter *waiter, const struct span *span)
{
	struct wait *wait = &waiter->inner;

	if (!wait->lock || wait->ignored)
		wait = &waiter->outer;
	if (!wait->lock || wait->ignored)
		return false;
	wait_enclose(wait, span);
	return true;
}
