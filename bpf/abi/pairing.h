/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * The rules that pair a begin event with its end event. Compiles for BPF and the host.
 *
 * A waiter is a task for sleeping locks, and one context of one CPU for spinning locks. A waiter
 * has at most two open waits, because waits nest only where one lock is built on another: an rwlock
 * queues on a spinlock, and on PREEMPT_RT sleeping locks queue on an rt-mutex. So each wait has a
 * fixed slot, outer or inner, and a begin that finds its slot taken proves that an end was lost.
 * The stale wait is dropped and counted, so a lost event never blocks a slot for good.
 *
 * The caller looks up the waiters and reads the clock, so that it can start timing a wait after its
 * own work is done.
 */
#pragma once

#include "bpf/abi/barrier.h"
#include "bpf/abi/events.h"
#include "bpf/abi/kinds.h"

#ifndef __always_inline
#define __always_inline inline __attribute__((always_inline))
#endif

struct wait {
	__u64 lock; /* 0 while the slot is free */
	__u64 start;
	__u64 spin;	    /* time spent spinning; while spinning, add the current time */
	__u64 overlap;	    /* time that the same task's inner waits took */
	__u64 overlap_spin; /* the part of that while both were spinning */
	__u32 row;	    /* set by the caller */
	__u32 tid;
	__u8 kind; /* enum wait_kind */
	__u8 spinning;
	__u8 ignored;  /* filtered out, and kept only to match its end event */
	__u8 context;  /* set by the caller */
	__u16 cpu;     /* set by the caller, as are the fields below */
	__u8 nested;   /* whether waiter_enclose() has anything to do */
	__u8 tracking; /* WAIT_COUNTED and the other flags of holder_events.h */
};

struct waiter {
	struct wait outer, inner;
};

struct cpu_waiters {
	struct waiter contexts[NR_CONTEXTS];
};

/* The durations of a finished wait. */
struct span {
	__u64 total, spin, overlap, overlap_spin;
};

/* A queued rwlock is a 4-byte count and then its spinlock. */
#define RWLOCK_SPINLOCK_OFFSET 4

/* Like lock_spins(). Only a mutex's waiter has phases. */
static __always_inline bool wait_spins(const struct wait *wait)
{
	return wait->spinning && wait->kind != WAIT_MUTEX;
}

static __always_inline bool waiter_is_idle(const struct waiter *waiter)
{
	return !(waiter->outer.lock | waiter->inner.lock);
}

/* The drop functions discard waits whose end was lost, and return how many were not ignored. */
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
 * An event proves that its CPU is not spinning in any context above the event's own. An event of a
 * sleeping lock proves that for the task context too. @first is the lowest context that cannot be
 * spinning.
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
 * A mutex waiter fires another begin whenever it switches between spinning and sleeping. Returns
 * the open wait that this begin continues, if any. A return to spinning looks just like a new wait
 * after a lost end. @queued, whether the task is on the mutex's wait list, distinguishes the two.
 * Pass true if that is not known.
 */
static __always_inline struct wait *waiter_continued(struct waiter *waiter, __u64 lock, __u32 flags,
						     bool queued)
{
	struct wait *wait = &waiter->outer;

	if (!(flags & LOCK_MUTEX) || wait->lock != lock || wait->kind != WAIT_MUTEX)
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
 * A task that spins on a mutex reschedules when asked to, and fires no event for that. To keep this
 * time out of the spin time, call this with the task's total run-queue delay just after a spinning
 * phase begins, and just after it ends. For a phase that ends the wait, or that is measured while
 * still in progress, call wait_discount_delay() instead.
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

/* Frees and returns the slot for a new wait of @kind. Adds the number of dropped waits to @lost. */
static __always_inline struct wait *waiter_make_room(struct waiter *waiter, __u64 lock, __u8 kind,
						     __u32 *lost)
{
	struct wait *wait = &waiter->inner;

	*lost += wait_drop(&waiter->inner);
	if (kind != WAIT_RT_MUTEX &&
	    (kind != WAIT_SPINLOCK || waiter->outer.lock + RWLOCK_SPINLOCK_OFFSET != lock)) {
		wait = &waiter->outer;
		*lost += wait_drop(wait);
	}
	wait->kind = kind;
	return wait;
}

/*
 * Stores @lock last. The release pairs with the acquire in is_still_open(), in
 * user/sources/waits/open_wait.h, which checks after a wait is copied that @lock and @start are
 * unchanged.
 */
static __always_inline void wait_publish(struct wait *wait, __u64 lock, __u32 flags, __u32 tid,
					 bool ignored)
{
	wait->tid = tid;
	wait->spinning = flags & LOCK_SPIN;
	wait->ignored = ignored;
	store_release(&wait->lock, lock);
}

/* Opens a wait that is filtered out. */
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
 * Returns the wait that an end event belongs to, if this waiter has it. An end carries no flags,
 * and a semaphore's internal spinlock has the same address as the semaphore, so try the CPU's
 * waiter before the task's.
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

/* Frees the slot. The wait can still be measured, until its waiter begins another. */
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
	/* The scheduler uses another clock, so its delay can slightly exceed the spin time. */
	if ((__s64)spin < 0)
		spin = 0;
	span->total = now - wait->start;
	span->spin = spin < span->total ? spin : span->total;
	span->overlap = wait->overlap;
	span->overlap_spin = wait->overlap_spin;
	return true;
}

/* Records that @span was nested in @wait, so that totals count that time only once. */
static __always_inline void wait_enclose(struct wait *wait, const struct span *span)
{
	wait->overlap += span->total;
	if (wait->spinning)
		wait->overlap_spin += span->spin;
}

/* Calls wait_enclose() on @waiter's innermost reported wait. Returns false if there is none. */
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
