/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Taking the waiter's stack with the kernel's unwinder, and storing each distinct stack once. */
#pragma once

#include "bpf/common/index.h"

/* The first frames are our program (twice on some kernels) and the dispatcher. */
#define MAX_OWN_FRAMES 4
/* The most tracing and locking frames seen between the dispatcher and a caller. */
#define MAX_LOCKING_FRAMES 12

#define STACK_SEED 0x5354414b5354414bULL

ARRAY_MAP(stacks, struct stack_entry);

static __always_inline __u32 stack_find(__u64 hash)
{
	return index_find(hash) & ~INDEX_STACK;
}

static __always_inline __u64 frame_at(const struct unwinding *unwinding, __u32 i)
{
	return unwinding->frames[i & MAX_FRAMES];
}

/* A return address can be just past the end of its function, so this tests @address - 1. */
static __always_inline bool returns_into(const struct address_range *range, __u64 address)
{
	return address - 1 - range->start < range->end - range->start;
}

__noinline int is_locking_code(__u64 address)
{
	__u64 at = 0;

	/*
	 * A branchless binary search. Unused ranges start at the highest address. Both operands are
	 * halved so that the sign of their difference is right.
	 */
	for (__u32 step = MAX_LOCKING_RANGES / 2; step; step /= 2) {
		__u64 start = control.locking_code[(at + step) % MAX_LOCKING_RANGES].start;

		at += step * (((start >> 1) - ((address - 1) >> 1) - 1) >> 63);
		barrier_var(at);
	}
	return returns_into(&control.locking_code[at % MAX_LOCKING_RANGES], address);
}

/*
 * Of @nr frames, keeps those from @first up to settings.frames_kept past the locking functions. The
 * number of locking frames depends on the compiler, the lock and other tracers. Returns whether @nr
 * was enough.
 */
__noinline int stack_trim_from(struct unwinding *unwinding, __u32 first, __u32 nr)
{
	__u32 caller = first;

	if (!unwinding)
		return true;
	for (__u32 i = 0; i < MAX_LOCKING_FRAMES && is_locking_code(frame_at(unwinding, caller));
	     i++)
		caller++;
	unwinding->first = first;
	unwinding->caller = caller;
	unwinding->end = caller + settings.frames_kept + unwinding->extra_frames;
	unwinding->is_enough = unwinding->end <= nr;
	if (!unwinding->is_enough)
		unwinding->end = nr;
	return unwinding->is_enough;
}

/* Trims from the dispatcher's caller on. If the dispatcher is not found, keeps all frames. */
__noinline int stack_trim(struct unwinding *unwinding, __u32 nr)
{
	if (!unwinding)
		return true;
	for (__u32 i = 0; i < MAX_OWN_FRAMES && !settings.skip_by_count; i++)
		if (returns_into(&control.trace_run, frame_at(unwinding, i)))
			return stack_trim_from(unwinding, i + 1, nr);
	unwinding->first = 0;
	unwinding->end = nr;
	unwinding->is_enough = false;
	return settings.skip_by_count;
}

static __always_inline __u64 frames_kept(const struct unwinding *unwinding)
{
	__u64 nr = unwinding->end - unwinding->first;

	return nr <= settings.frames_most ? nr : 0;
}

static __always_inline __u64 stack_hash(const struct unwinding *unwinding)
{
	__u64 hash = STACK_SEED, nr = frames_kept(unwinding);

	for (__u32 i = 0; i < settings.frames_most && i < nr; i++)
		hash = hash_mix(hash, frame_at(unwinding, unwinding->first + i));
	return hash;
}

static __always_inline void stack_copy(struct stack_entry *entry, const struct unwinding *unwinding)
{
	__u64 nr = frames_kept(unwinding);

	/* Older verifiers lose a bound that was checked on a copy of the register. */
	barrier_var(nr);
	if (nr > settings.frames_most)
		return;
	*entry = (struct stack_entry){ .nr_frames = nr };
	bpf_probe_read_kernel(entry->frames, nr * sizeof(__u64),
			      &unwinding->frames[unwinding->first & MAX_FRAMES]);
}

__noinline int stack_store(struct unwinding *unwinding)
{
	struct stack_entry *entry;
	__u32 id;

	if (!unwinding || !frames_kept(unwinding))
		return NO_STACK;
	unwinding->hash = stack_hash(unwinding);
	id = stack_find(unwinding->hash);
	if (id)
		return id;

	id = take_id(POOL_STACKS);
	entry = array_at(&stacks, id);
	if (!id || !entry)
		return NO_STACK;
	stack_copy(entry, unwinding);
	index_insert(unwinding->hash, INDEX_STACK | id);
	return id;
}

static __always_inline __u32 unwind(void *ctx, struct unwinding *unwinding, __u32 nr)
{
	long size =
		bpf_get_stack(ctx, unwinding->frames, nr * sizeof(__u64), settings.frames_to_skip);

	return size < 0 ? 0 : (__u64)size / sizeof(__u64);
}

/* Each frame costs the unwinder over 100 ns, so first ask for only as many as usually suffice. */
static __always_inline __u32 stack_unwind(void *ctx, struct unwinding *unwinding)
{
	__u32 nr = unwinding->extra_frames ? 0 : unwind(ctx, unwinding, settings.frames_usual);

	if (unwinding->extra_frames || (!stack_trim(unwinding, nr) && nr == settings.frames_usual))
		stack_trim(unwinding, unwind(ctx, unwinding, settings.frames_most));
	return stack_store(unwinding);
}
