/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * A spinlock has no owner field, but its holder stays on a CPU with preemption off ("pinned"). So a
 * task that is pinned at consecutive samples, and is not spinning itself, may be a long holder.
 */
#pragma once

#include "bpf/holders/lockers.h"

#define PREEMPT_DEPTH 0xff

/* The complement of the lowest preempt depth seen, which is what the sampler's own interrupt adds. */
__u32 not_sampler_depth;

static __always_inline bool has_preemption_off(struct cpu_state *cpu, struct task_struct *task)
{
	/* The idle task always has preemption off. */
	__u32 depth = (preempt_count(cpu, task) & PREEMPT_DEPTH) - !task->pid;

	if (~depth > not_sampler_depth)
		not_sampler_depth = ~depth;
	return depth > ~not_sampler_depth;
}

static __always_inline void emit_pinned(const struct holder_ring *ring, __u64 now, __u32 kind)
{
	struct holder_event *event = ring_reserve(ring->pinned, now);

	if (!event)
		return;
	event->start = ring->pinned_after;
	event->last_sample = ring->last_sample;
	ring_commit(event, kind);
}

/* @locker is the interrupted locker if it has preemption off, and else 0. */
__noinline int note_pinned(__u32 locker, bool is_in_interrupt)
{
	struct holder_ring *ring = this_ring();
	__u64 now = bpf_ktime_get_ns();

	if (!ring)
		return 0;
	/* A softirq that interrupts the pinned task says nothing about that task. */
	if (is_in_interrupt && ring->pinned && ring->pinned == (__u32)bpf_get_current_pid_tgid())
		return 0;
	if (locker != ring->pinned) {
		if (ring->pinned && ring->nr_pinned > 1)
			emit_pinned(ring, now, HOLDER_UNPINNED);
		ring->pinned = locker;
		ring->pinned_after = ring->last_sample;
		ring->nr_pinned = 0;
	}
	if (locker && ++ring->nr_pinned > 1) {
		emit_names(locker, bpf_get_current_task(), now);
		emit_pinned(ring, now, HOLDER_PINNED);
	}
	ring->last_sample = now;
	return 0;
}
