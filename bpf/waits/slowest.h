/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * The longest individual waits. Each CPU keeps its own list for each buffer. An entry is
 * self-contained, so that a rare stall is recorded in full even when the row and stack tables are
 * full.
 */
#pragma once

#include "bpf/user_stacks/unwind.h"
#include "bpf/waits/rows.h"

ARRAY_MAP(slow_waits, struct slow_entry); /* settings.nr_slow_entries for each CPU and buffer */

struct shortest {
	__u64 total, next_total;
	__u32 first, index;
};

static long find_shortest(__u32 i, struct shortest *shortest)
{
	const struct slow_entry *entry = array_at(&slow_waits, shortest->first + i);

	if (!entry)
		return 1;
	if (entry->total < shortest->total) {
		shortest->next_total = shortest->total;
		shortest->total = entry->total;
		shortest->index = i;
	} else if (entry->total < shortest->next_total) {
		shortest->next_total = entry->total;
	}
	return 0;
}

/* Returns the index of the shortest stored wait, which a wait of length @total will replace. */
__noinline int slowest_make_room(struct cpu_state *cpu, __u32 buffer, __u64 total)
{
	/*
	 * Do not initialize these with constants: older verifiers check only the first iteration of
	 * bpf_loop(), and remove the branches that the constants rule out in it.
	 */
	struct shortest shortest = {
		.total = total,
		.next_total = total,
		.first = (2 * bpf_get_smp_processor_id() + buffer) * settings.nr_slow_entries,
	};

	bpf_loop(settings.nr_slow_entries, find_shortest, &shortest, 0);
	if (cpu)
		cpu->slow_floors[buffer & 1] = shortest.next_total;
	return shortest.first + shortest.index;
}

__noinline int slowest_describe(struct slow_entry *entry, const struct wait *wait, __u64 lock,
				__u64 task)
{
	if (!entry || !wait)
		return 0;
	entry->start = wait->start;
	entry->row.lock = lock;
	entry->row.stack = NO_STACK;
	entry->row.cpu = wait->cpu;
	entry->row.type = wait->kind;
	entry->row.context = wait->context;
	entry->row.cgroup = cgroup_id(task_cgroup(task));
	task_describe((struct task_struct *)task, &entry->row.thread);
	task_describe((struct task_struct *)peek_field(task, struct task_struct, group_leader),
		      &entry->row.process);
	entry->facts = (struct lock_facts){};
	return 0;
}

static __always_inline bool may_be_slowest(__u64 total)
{
	return unlikely(total > READ_ONCE(control.slow_floor));
}

/* Returns the entry to fill in, or NULL. Always call slowest_end(). Ordered as in sums_add(). */
static __always_inline struct slow_entry *slowest_begin(struct cpu_state *cpu, __u64 total)
{
	struct slow_entry *entry = NULL;
	__u32 buffer;

	WRITE_ONCE(cpu->adding, true);
	buffer = READ_ONCE(control.buffer) & 1;
	if (total > cpu->slow_floors[buffer])
		entry = array_at(&slow_waits, slowest_make_room(cpu, buffer, total));
	if (entry)
		entry->total = total;
	return entry;
}

/* Pairs with the acquire in sums_switch_buffers(), in user/sources/waits/sums.c. */
static __always_inline void slowest_end(struct cpu_state *cpu, __u32 was_adding)
{
	store_release(&cpu->adding, was_adding);
}

static __always_inline void slowest_offer(__u64 *ctx, struct cpu_state *cpu,
					  const struct wait *wait, __u64 total)
{
	struct slow_entry *entry;
	__u32 was_adding;
	long size;

	if (!may_be_slowest(total))
		return;
	was_adding = READ_ONCE(cpu->adding);
	entry = slowest_begin(cpu, total);
	if (entry) {
		entry->failed = !!(int)ctx[1];
		slowest_describe(entry, wait, ctx[0], bpf_get_current_task());
		lock_facts_gather(&entry->facts, ctx[0]);
		size = bpf_get_stack(ctx, entry->stack.frames, settings.frames_most * sizeof(__u64),
				     settings.frames_to_skip);
		entry->stack.nr_frames = size < 0 ? 0 : (__u64)size / sizeof(__u64);
		entry->user_stack = user_stack_alone(USER_HOOK_END, wait->context);
	}
	slowest_end(cpu, was_adding);
}
