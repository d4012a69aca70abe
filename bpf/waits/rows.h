/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Finding the row of a wait, and creating the row on its first wait. */
#pragma once

#include "bpf/common/index.h"
#include "bpf/common/task.h"
#include "bpf/waits/attributes.h"
#include "bpf/waits/lock_facts.h"

#define ROW_SEED	0x524f5753524f5753ULL
#define SAMPLE_SEED	0x53414d5053414d50ULL
#define COARSE_ROW_SEED 0x434f5253434f5253ULL

ARRAY_MAP(rows, struct row_entry);
ARRAY_MAP(row_attributes, struct row_attributes); /* by row */

/* Part of a row's key. The rest comes from the current task. */
struct wait_key {
	__u64 lock;
	__u32 stack; /* may have ESTIMATED_STACK */
	__u16 cpu;
	__u8 kind, context;
};

static __always_inline bool keyed_by(__u32 parts)
{
	return settings.parts & parts;
}

/* Holder chains take the name of a sleep's lock from its row, so the row must be per-lock. */
static __always_inline bool is_keyed_by_lock(const struct wait_key *wait)
{
	return keyed_by(PART_LOCK) || (tracks_holders() && is_sleep(wait->kind));
}

static __always_inline __u64 hash_path(__u64 seed, const struct wait_key *wait)
{
	return hash_mix(seed, (__u64)wait->stack << 16 | wait->kind << 8 | wait->context);
}

/* The hash includes comm, so that a renamed task gets a row with its new name. */
static __always_inline __u64 hash_task(__u64 hash, struct task_struct *task)
{
	hash = hash_mix(hash, task->pid);
	hash = hash_mix(hash, task->start_time);
	hash = hash_mix(hash, *(__u64 *)task->comm);
	return hash_mix(hash, *(__u64 *)(task->comm + sizeof(__u64)));
}

/* Mixes the attributes into @hash. Unless @row is OVERFLOW_ROW, also stores them for that row. */
__noinline __u64 gather_attributes(__u64 hash, __u32 context, __u32 row)
{
	struct row_attributes *stored = row == OVERFLOW_ROW ? NULL : array_at(&row_attributes, row);

#pragma unroll
	for (__u32 i = 0; i < NR_ATTRIBUTES; i++) {
		struct attribute_value value = {};

		if (!(settings.attributes >> i & 1))
			continue;
		read_attribute(i, context == CONTEXT_TASK, &value);
		hash = hash_mix(hash_mix(hash, value.words[0]), value.words[1]);
		if (stored)
			stored->values[i] = value;
	}
	return hash;
}

static __always_inline __u64 hash_row(const struct wait_key *wait, struct task_struct *task)
{
	__u64 hash = hash_path(ROW_SEED, wait);

	if (is_keyed_by_lock(wait))
		hash = hash_mix(hash, wait->lock);
	if (keyed_by(PART_CPU))
		hash = hash_mix(hash, wait->cpu);
	if (settings.attributes)
		hash = gather_attributes(hash, wait->context, OVERFLOW_ROW);
	/* In an interrupt, the current task is unrelated to the wait. */
	if (wait->context != CONTEXT_TASK)
		return hash;
	if (keyed_by(PART_THREAD))
		hash = hash_task(hash, task);
	if (keyed_by(PART_PROCESS))
		hash = hash_task(hash, task->group_leader);
	if (keyed_by(PART_CGROUP))
		hash = hash_mix(hash, cgroup_id(task_cgroup(bpf_get_current_task())));
	return hash;
}

static __always_inline void row_describe(struct row_entry *row, const struct wait_key *wait)
{
	struct task_struct *task = bpf_get_current_task_btf();

	row->lock = wait->lock;
	row->cpu = wait->cpu;
	if (keyed_by(PART_THREAD))
		task_describe(task, &row->thread);
	if (keyed_by(PART_PROCESS))
		task_describe(task->group_leader, &row->process);
	if (keyed_by(PART_CGROUP))
		row->cgroup = cgroup_id(task_cgroup(bpf_get_current_task()));
}

__noinline int row_create(const struct wait_key *wait, __u64 hash, bool is_sample)
{
	__u32 id = take_id(POOL_ROWS);
	struct row_entry *row;

	if (!wait)
		return OVERFLOW_ROW;
	if (!id) {
		hash = hash_path(COARSE_ROW_SEED + is_sample, wait);
		id = index_find(hash);
		if (id)
			return id;
		id = take_id(POOL_COARSE_ROWS);
		if (!id)
			return OVERFLOW_ROW;
		id += settings.nr_rows;
	}

	row = array_at(&rows, id);
	if (!row)
		return OVERFLOW_ROW;
	row->stack = wait->stack & ~ESTIMATED_STACK;
	row->is_estimated = wait->stack & ESTIMATED_STACK;
	row->type = wait->kind;
	row->context = wait->context;
	row->is_sample = is_sample;
	if (id <= settings.nr_rows)
		row_describe(row, wait);
	if (id <= settings.nr_rows && settings.attributes)
		gather_attributes(0, wait->context, id);
	if (id <= settings.nr_rows && keyed_by(PART_LOCK) && !is_sample && !is_sleep(wait->kind))
		lock_facts_gather(array_at(&lock_facts, id), wait->lock);
	index_insert(hash, id);
	return id;
}

static __always_inline __u32 row_find(const struct wait_key *wait, struct task_struct *task)
{
	__u64 hash = hash_row(wait, task);
	__u32 id = index_find(hash);

	if (likely(id) && !(keyed_by(PART_INCARNATION) && lock_was_reused(id)))
		return id;
	return row_create(wait, hash, false);
}

/* Samples never share a row with traced waits: an estimate must not be added to measured time. */
static __always_inline __u32 sample_row_find(const struct wait_key *wait, struct task_struct *task)
{
	__u64 hash = hash_mix(SAMPLE_SEED, hash_row(wait, task));

	return index_find(hash) ?: row_create(wait, hash, true);
}
