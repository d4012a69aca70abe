// SPDX-License-Identifier: BSD-2-Clause
#include <sys/param.h>

#include "hooks/tables.h"

size_t hooks_kernel_stack_size(const struct hooks *hooks)
{
	return sizeof(struct stack_entry) + hooks->settings.frames_most * sizeof(__u64);
}

static size_t stack_size(const struct hooks *hooks)
{
	return MAX(hooks_kernel_stack_size(hooks),
		   sizeof(struct stack_entry) + hooks->settings.user.nr_frames * sizeof(__u64));
}

static size_t task_size(const struct hooks *hooks)
{
	size_t size =
		sizeof(struct task_state) + traces_sleeps(&hooks->settings) * sizeof(struct sleep);

	/* Avoid false sharing: adjacent slots often hold threads that run on different CPUs. */
	return roundup(size, CACHE_LINE);
}

void hooks_add_common_tables(struct hooks *hooks)
{
	const struct settings *settings = &hooks->settings;
	size_t nr_facts = hooks_have_lock_facts(hooks) ? settings->nr_rows : 0;
	size_t nr_attributes = settings->attributes ? settings->nr_rows : 0;
	size_t nr_addresses = settings->kernel.pid_level ? settings->nr_task_slots : 0;

	hooks_add_variable(hooks, "control", sizeof(struct control));
	hooks_add_variable(hooks, "usage", sizeof(struct usage));
	hooks_add_table(hooks, "cpus", hooks->nr_cpus, sizeof(struct cpu_state));
	hooks_add_table(hooks, "tasks", settings->nr_task_slots, task_size(hooks));
	hooks_add_table(hooks, "task_addresses", nr_addresses, sizeof(__u64));
	hooks_add_table(hooks, "stacks", 1 + settings->nr_stacks, stack_size(hooks));
	hooks_add_table(hooks, "rows", hooks_nr_rows(hooks), sizeof(struct row_entry));
	hooks_add_table(hooks, "lock_facts", 1 + nr_facts, sizeof(struct lock_facts));
	hooks_add_table(hooks, "row_attributes", 1 + nr_attributes, sizeof(struct row_attributes));
}

void hooks_find_common_tables(struct hooks *hooks)
{
	hooks->control = hooks_table(hooks, "control");
	hooks->usage = hooks_table(hooks, "usage");
	hooks->cpus = hooks_table(hooks, "cpus");
	hooks->tasks = hooks_table(hooks, "tasks");
	hooks->task_addresses = hooks_table(hooks, "task_addresses");
	hooks->stacks = hooks_table(hooks, "stacks");
	hooks->rows = hooks_table(hooks, "rows");
	hooks->lock_facts = hooks_table(hooks, "lock_facts");
	hooks->row_attributes = hooks_table(hooks, "row_attributes");
}

void hooks_set_phase(struct hooks *hooks, enum phase phase)
{
	__atomic_store_n(&hooks->control->phase, phase, __ATOMIC_SEQ_CST);
}

struct task_state *hooks_task_slot(const struct hooks *hooks, size_t index)
{
	return (struct task_state *)(hooks->tasks + index * task_size(hooks));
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
	return (struct stack_entry *)(hooks->stacks + id * stack_size(hooks));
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
