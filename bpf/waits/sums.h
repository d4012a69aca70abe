/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * Adding a finished wait to its row. This runs while the lock is held.
 *
 * A row's first waits in each second, and its first on each CPU, are added atomically to sums that
 * all CPUs share. Once the row is busy it gets per-CPU sums if a slot is free, so that no cache
 * line bounces. All sums are double-buffered: user space switches the hooks to the other buffer,
 * then reads and clears the first. That also frees the per-CPU sums of rows that are no longer
 * busy.
 */
#pragma once

#include "bpf/common/index.h"

#define BUSY_ROW_WAITS 8
#define CELL_PROBES    32
#define RAISE_TRIES    16

ARRAY_MAP(row_sums, struct sums); /* at 2 * row + buffer */
ARRAY_MAP(cells, __u64);	  /* settings.nr_cells for each buffer */

struct finished {
	struct span span;
	__u32 row, buffer, bucket;
	__u32 weight; /* the number of waits that it counts as */
	bool failed;
};

static __always_inline void raise_to(__u64 *value, __u64 floor)
{
	__u64 seen = READ_ONCE(*value);

	/* An attempt fails only because another CPU has raised the value. */
	for (int i = 0; i < RAISE_TRIES && seen < floor; i++) {
		if (__sync_val_compare_and_swap(value, seen, floor) == seen)
			break;
		seen = READ_ONCE(*value);
	}
}

static __always_inline void add_if_any(__u64 *sum, __u64 value)
{
	if (value)
		__sync_fetch_and_add(sum, value);
}

/* Histograms of shared rows are sparse: most such rows touch only a few buckets. */
__noinline int cell_add(__u32 buffer, __u32 row, __u32 bucket, __u32 count)
{
	__u64 tag = empty_cell(row, bucket);
	__u32 home = hash_mix(0, tag >> CELL_BUCKET_SHIFT);

	for (__u32 i = 0; i < CELL_PROBES; i++) {
		__u64 *cell = array_at(&cells, buffer * settings.nr_cells +
						       ((home + i) & (settings.nr_cells - 1)));
		__u64 word;

		if (!cell)
			break;
		word = READ_ONCE(*cell);
		if (!word)
			word = __sync_val_compare_and_swap(cell, 0, tag) ?: tag;
		if (!((word ^ tag) >> CELL_BUCKET_SHIFT)) {
			__sync_fetch_and_add(cell, count);
			return true;
		}
	}
	return false;
}

__noinline int sums_raise(struct sums *sums, __u64 total)
{
	if (sums) {
		raise_to(&sums->max, total);
		raise_to(&sums->not_min, ~total);
	}
	return 0;
}

/* Returns whether the row is busy. */
__noinline int shared_add(struct cpu_state *cpu, const struct finished *wait)
{
	struct sums *sums;

	if (!cpu || !wait)
		return false;
	sums = array_at(&row_sums, 2 * wait->row + wait->buffer);
	if (!sums)
		return false;

	__sync_fetch_and_add(&sums->count, wait->weight);
	__sync_fetch_and_add(&sums->total, wait->span.total * wait->weight);
	add_if_any(&sums->spin, wait->span.spin);
	add_if_any(&sums->failed, wait->failed ? wait->weight : 0);
	add_if_any(&sums->overlap, wait->span.overlap);
	add_if_any(&sums->overlap_spin, wait->span.overlap_spin);
	sums_raise(sums, wait->span.total);
	if (!cell_add(wait->buffer, wait->row, wait->bucket, wait->weight))
		count(cpu, COUNT_NO_CELL, wait->weight);
	return READ_ONCE(sums->count) >= BUSY_ROW_WAITS;
}

static __always_inline void local_add(struct local_sums *local, const struct span *span,
				      __u64 bucket)
{
	struct sums *sums = &local->sums;

	sums->count++;
	sums->total += span->total;
	sums->spin += span->spin;
	if (unlikely(sums->max < span->total))
		sums->max = span->total;
	if (unlikely(sums->not_min < ~span->total))
		sums->not_min = ~span->total;
	local->buckets[bucket]++;
}

/*
 * A row's per-CPU sums are in the slot of its id, or one of the next few. Ids are dense, so
 * collisions are rare.
 */
static __always_inline struct local_sums *local_sums_at(struct cpu_state *cpu, __u64 buffer,
							__u64 slot)
{
	return &cpu->local_sums[buffer & 1][slot % NR_LOCAL_SUMS];
}

/* The slow path of sums_add_many(). @must_share keeps the wait out of the per-CPU sums. */
__noinline int sums_add_slowly(struct cpu_state *cpu, struct finished *wait, bool must_share)
{
	struct local_sums *local = NULL;
	__u64 bucket;

	if (!cpu || !wait)
		return 0;
	bucket = wait->bucket = bucket_of(wait->span.total);
	for (__u32 way = 0; way < LOCAL_WAYS && !local && !must_share; way++) {
		local = local_sums_at(cpu, wait->buffer, wait->row + way);
		if (local->owner && local->owner != wait->row + 1)
			local = NULL;
	}

	barrier_var(bucket);
	if (local && local->owner && bucket < LOCAL_BUCKETS) {
		local_add(local, &wait->span, bucket);
		local->sums.failed += wait->failed;
		local->sums.overlap += wait->span.overlap;
		local->sums.overlap_spin += wait->span.overlap_spin;
	} else if (shared_add(cpu, wait) && local) {
		local->owner = wait->row + 1;
	}
	return 0;
}

/* Adds @weight waits that are all alike. */
static __always_inline void sums_add_many(struct cpu_state *cpu, __u32 row, const struct span *span,
					  bool failed, __u32 weight)
{
	/* Before 6.1 the kernel lets a program interrupt itself. */
	__u32 nested = READ_ONCE(cpu->adding), buffer;
	__u64 total = span->total, bucket = LOCAL_BUCKETS;
	struct local_sums *local;

	/*
	 * No fence between this store and the load: after it flips control.buffer, user space
	 * sleeps for 100 us, which outlasts a store buffer, and then waits for @adding to clear. An
	 * RCU grace period would never end while a CPU is stuck on a spinlock.
	 */
	WRITE_ONCE(cpu->adding, true);
	buffer = READ_ONCE(control.buffer) & 1;
	local = local_sums_at(cpu, buffer, row);
	barrier_var(total);
	if (likely(total < SHORT_WAITS))
		bucket = settings.short_buckets[total];

	barrier_var(bucket);
	if (likely(bucket < LOCAL_BUCKETS && local->owner == row + 1 &&
		   !(nested | failed | span->overlap) && weight == 1))
		local_add(local, span, bucket);
	else
		sums_add_slowly(cpu,
				&(struct finished){ .span = *span,
						    .row = row,
						    .buffer = buffer,
						    .weight = weight,
						    .failed = failed },
				nested || weight != 1);
	/* Pairs with the acquire in sums_switch_buffers(), in user/sources/waits/sums.c. */
	store_release(&cpu->adding, nested);
}

static __always_inline void sums_add(struct cpu_state *cpu, __u32 row, const struct span *span,
				     bool failed)
{
	sums_add_many(cpu, row, span, failed, 1);
}
