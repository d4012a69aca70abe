// SPDX-License-Identifier: BSD-2-Clause
/* The part of hooks.h that finds the entries of the mapped tables. */
#include <sys/param.h>

#include "capture/hooks/hooks.h"

static size_t kernel_stack_size(const struct hooks *hooks)
{
	return sizeof(struct stack_entry) + hooks->settings.frames_most * sizeof(__u64);
}

size_t hooks_stack_size(const struct hooks *hooks)
{
	return MAX(kernel_stack_size(hooks),
		   sizeof(struct stack_entry) + hooks->settings.user.nr_frames * sizeof(__u64));
}

size_t hooks_slow_size(const struct hooks *hooks)
{
	return offsetof(struct slow_entry, stack) + kernel_stack_size(hooks);
}

size_t hooks_task_size(const struct hooks *hooks)
{
	size_t size =
		sizeof(struct task_state) + traces_sleeps(&hooks->settings) * sizeof(struct sleep);

	/* Neighbours are mostly threads of one process, on different CPUs. */
	return roundup(size, CACHE_LINE);
}

struct task_state *hooks_task_slot(const struct hooks *hooks, size_t index)
{
	return (struct task_state *)(hooks->tasks + index * hooks_task_size(hooks));
}

bool hooks_have_lock_facts(const struct hooks *hooks)
{
	return (hooks->settings.parts & PART_LOCK) ||
	       (traces_sleeps(&hooks->settings) && hooks->settings.holders.nr_entries);
}

uint32_t hooks_nr_rows(const struct hooks *hooks)
{
	return 1 + hooks->settings.nr_rows + hooks->settings.nr_coarse_rows;
}

uint32_t hooks_nr_taken_ids(const struct hooks *hooks, enum id_pool pool)
{
	return MIN(hooks->usage->fresh[pool], pool_size(&hooks->settings, pool));
}

struct stack_entry *hooks_stack(const struct hooks *hooks, uint32_t id)
{
	return (struct stack_entry *)(hooks->stacks + id * hooks_stack_size(hooks));
}

struct slow_entry *hooks_slow_wait(const struct hooks *hooks, unsigned int cpu, uint32_t buffer,
				   uint32_t i)
{
	size_t index = (2 * cpu + buffer) * hooks->settings.nr_slowest + i;

	return (struct slow_entry *)(hooks->slow_waits + index * hooks_slow_size(hooks));
}

const struct task_state *hooks_task(const struct hooks *hooks, uint32_t tid)
{
	for (uint32_t i = 0; i < TASK_PROBES; i++) {
		const struct task_state *state =
			hooks_task_slot(hooks, (tid + i) % hooks->settings.nr_task_slots);

		if (__atomic_load_n(&state->owner, __ATOMIC_RELAXED) >> 1 == tid)
			return state;
	}
	return NULL;
}

const struct task_state *hooks_sleeper(const struct hooks *hooks, uint32_t tid)
{
	return hooks_task(hooks, sleeper_id(tid, hooks->settings.nr_task_slots));
}

uint64_t hooks_first_run(const struct hooks *hooks, uint32_t tid)
{
	for (uint32_t i = 0; hooks->first_runs && i < FIRST_RUN_PROBES; i++) {
		const struct first_run *entry =
			&hooks->first_runs[first_run_index(tid, i, hooks->settings.nr_task_slots)];

		if (entry->tid == tid)
			return __atomic_load_n(&entry->time, __ATOMIC_RELAXED);
	}
	return 0;
}

size_t hooks_nr_waiters(const struct hooks *hooks)
{
	return hooks->settings.nr_task_slots + hooks->nr_cpus * NR_CONTEXTS;
}

struct waiter *hooks_waiter(const struct hooks *hooks, size_t i)
{
	if (i < hooks->settings.nr_task_slots)
		return &hooks_task_slot(hooks, i)->waiter;
	i -= hooks->settings.nr_task_slots;
	return &hooks->cpus[i / NR_CONTEXTS].waiters.contexts[i % NR_CONTEXTS];
}

uint64_t hooks_counter(const struct hooks *hooks, enum counter counter)
{
	uint64_t sum = 0;

	for (unsigned int cpu = 0; cpu < hooks->nr_cpus; cpu++)
		sum += __atomic_load_n(&hooks->cpus[cpu].counters[counter], __ATOMIC_RELAXED);
	return event_log_number(hooks->log, RECORD_COUNTER, counter, sum);
}
