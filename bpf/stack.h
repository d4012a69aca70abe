/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Taking the waiter's stack with the kernel's unwinder, and storing each distinct stack once. */
#pragma once

#include "index.h"

/* Our program, on some kernels twice, and the dispatcher are the first frames. */
#define MAX_OWN_FRAMES 4
/* The most tracing and locking frames seen between the dispatcher and a caller. */
#define MAX_PLUMBING_FRAMES 12

#define STACK_SEED 0x5354414b5354414bULL

ARRAY_MAP(stacks, struct stack_entry);

static __always_inline __u64 frame_at(const struct unwinding *unwinding, __u32 i)
{
	return unwinding->frames[i & MAX_FRAMES];
}

/* A return address can lie just past the end of its function, so the call before it is tested. */
static __always_inline bool returns_into(const struct address_range *range, __u64 address)
{
	return address - 1 - range->start < range->end - range->start;
}

__noinline int is_plumbing(__u64 address)
{
	__u64 at = 0;

	/* Unused ranges start at the highest address. Halved, the difference keeps its sign. */
	for (__u32 step = MAX_PLUMBING / 2; step; step /= 2) {
		__u64 start = control.plumbing[(at + step) % MAX_PLUMBING].start;

		at += step * (((start >> 1) - ((address - 1) >> 1) - 1) >> 63);
		barrier_var(at);
	}
	return returns_into(&control.plumbing[at % MAX_PLUMBING], address);
}

/*
 * Chooses which of @nr frames to keep: from the dispatcher's caller to settings.frames_kept past
 * the locking functions. How many those are depends on the compiler, the lock and other tracers.
 * Returns whether there were enough.
 */
__noinline int stack_trim(struct unwinding *unwinding, __u32 nr)
{
	__u32 first = 0, caller;

	if (!unwinding)
		return true;
	unwinding->first = 0;
	unwinding->end = nr;
	unwinding->is_enough = false;
	if (settings.skip_by_count)
		return true;

	while (!returns_into(&control.trace_run, frame_at(unwinding, first++)))
		if (first == MAX_OWN_FRAMES)
			return false;
	for (caller = first; caller < first + MAX_PLUMBING_FRAMES; caller++)
		if (!is_plumbing(frame_at(unwinding, caller)))
			break;

	unwinding->first = first;
	unwinding->caller = caller;
	if (caller + settings.frames_kept > nr)
		return false;
	unwinding->end = caller + settings.frames_kept;
	unwinding->is_enough = true;
	return true;
}

__noinline int stack_store(struct unwinding *unwinding)
{
	struct stack_entry *entry;
	__u64 hash = STACK_SEED, nr;
	__u32 id;

	if (!unwinding || unwinding->end <= unwinding->first)
		return NO_STACK;
	nr = unwinding->end - unwinding->first;
	if (nr > settings.frames_most)
		return NO_STACK;

	for (__u32 i = 0; i < nr; i++)
		hash = hash_mix(hash, frame_at(unwinding, unwinding->first + i));
	unwinding->hash = hash;
	id = index_find(hash);
	if (id)
		return id;

	id = take_id(&usage.stacks, settings.nr_stacks);
	entry = array_at(&stacks, id);
	if (!id || !entry)
		return NO_STACK;
	barrier_var(nr);
	if (nr > settings.frames_most)
		return NO_STACK;
	entry->nr_frames = nr;
	bpf_probe_read_kernel(entry->frames, nr * sizeof(__u64),
			      &unwinding->frames[unwinding->first & MAX_FRAMES]);
	index_insert(hash, id);
	return id;
}

static __always_inline __u32 unwind(void *ctx, struct unwinding *unwinding, __u32 nr)
{
	long size =
		bpf_get_stack(ctx, unwinding->frames, nr * sizeof(__u64), settings.frames_to_skip);

	return size < 0 ? 0 : (__u64)size / sizeof(__u64);
}

/* Each frame costs the unwinder over 100 ns, so ask first for as few as mostly do. */
static __always_inline __u32 stack_unwind(void *ctx, struct unwinding *unwinding)
{
	__u32 nr = unwind(ctx, unwinding, settings.frames_usual);

	if (!stack_trim(unwinding, nr) && nr == settings.frames_usual)
		stack_trim(unwinding, unwind(ctx, unwinding, settings.frames_most));
	return stack_store(unwinding);
}
