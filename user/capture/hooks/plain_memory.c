// SPDX-License-Identifier: BSD-2-Clause
/* The part of hooks.h that gives a replay its tables. */
#include <sys/mman.h>

#include "capture/hooks/hooks.h"

/* All tables exist, whatever the settings. Pages that are never touched cost nothing. */
static void *new_table(struct hooks *hooks, size_t nr, size_t entry_size)
{
	size_t size = (nr ?: 1) * entry_size;
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	vec_push(&hooks->mappings,
		 (struct mapping){ must(start == MAP_FAILED ? NULL : start), size });
	return start;
}

#define NEW_TABLE(member, nr) (hooks->member = new_table(hooks, nr, sizeof(*hooks->member)))

struct hooks *hooks_new_for_replay(struct kernel *kernel, const struct settings *settings)
{
	struct hooks *hooks = xcalloc(1, sizeof(*hooks));
	size_t nr_cpus = kernel->nr_cpus, nr_rows;

	*hooks = (struct hooks){
		.kernel = kernel, .log = kernel->log, .settings = *settings, .nr_cpus = nr_cpus
	};
	nr_rows = hooks_nr_rows(hooks);
	NEW_TABLE(control, 1);
	NEW_TABLE(usage, 1);
	NEW_TABLE(cpus, nr_cpus);
	NEW_TABLE(tasks, settings->nr_task_slots * hooks_task_size(hooks));
	NEW_TABLE(task_addresses, settings->nr_task_slots);
	NEW_TABLE(first_runs, settings->nr_task_slots);
	NEW_TABLE(rows, nr_rows);
	NEW_TABLE(lock_facts, nr_rows);
	NEW_TABLE(row_attributes, nr_rows);
	NEW_TABLE(row_sums, 2 * nr_rows);
	NEW_TABLE(cells, 2 * (size_t)settings->nr_cells);
	NEW_TABLE(index_slots, settings->nr_index_slots);
	NEW_TABLE(free_ids, pool_start(settings, NR_POOLS));
	NEW_TABLE(stacks, (1 + settings->nr_stacks) * hooks_stack_size(hooks));
	NEW_TABLE(sleep_infos, 1 + settings->nr_stacks);
	NEW_TABLE(pending_stacks, NR_PENDING_STACKS);
	NEW_TABLE(slow_waits, 2 * nr_cpus * settings->nr_slowest * hooks_slow_size(hooks));
	NEW_TABLE(held_locks, NR_HELD_SLOTS);
	NEW_TABLE(lock_watches, NR_LOCK_WATCHES);
	NEW_TABLE(holder_rings, nr_cpus);
	NEW_TABLE(holder_events, nr_cpus * settings->holders.nr_entries);
	NEW_TABLE(ring_pause, 1);
	NEW_TABLE(user_files, NR_USER_FILES);
	NEW_TABLE(unwind_rules, NR_UNWIND_RULES);
	NEW_TABLE(stack_copies, SLEEPER_COPY + 1);
	NEW_TABLE(sleeper, 1);
	NEW_TABLE(restarts, nr_cpus);
	NEW_TABLE(restart_suspects, 1);
	NEW_TABLE(budget_keys, settings->nr_budget_slots);
	NEW_TABLE(budget_slots, settings->nr_budget_slots);
	NEW_TABLE(pending_sleeps, NR_PENDING_SLEEPS);
	return hooks;
}
