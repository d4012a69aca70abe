// SPDX-License-Identifier: BSD-2-Clause
#include "sources/waits/slow_waits.h"

#include "hooks/logging.h"

static size_t entry_size(const struct hooks *hooks)
{
	return offsetof(struct slow_entry, stack) + hooks_kernel_stack_size(hooks);
}

void slow_waits_declare(struct hooks *hooks)
{
	hooks_add_table(hooks, "slow_waits", 2UL * hooks->nr_cpus * hooks->settings.nr_slowest,
			entry_size(hooks));
}

struct slow_entry *slow_wait_at(const struct hooks *hooks, size_t cpu, uint32_t buffer, uint32_t i)
{
	size_t index = (2 * cpu + buffer) * hooks->settings.nr_slowest + i;
	char *table = hooks_table(hooks, "slow_waits");

	return (struct slow_entry *)(table + index * entry_size(hooks));
}

static void take_entry(struct naming *naming, const struct slow_entry *entry)
{
	struct slow slow = { .start = entry->start,
			     .length = entry->total,
			     .failed = entry->failed };
	struct slowest *slowest = &naming->profile->slowest;

	log_slow_wait(naming->hooks, entry);
	/* A sleep's stack may have been classified only after its end. */
	if (slow.length <= slowest_floor(slowest) ||
	    classify_row(naming, &entry->row).class != SLEEP_LOCK)
		return;
	slow.subject = name_slow(naming, entry);
	slowest_add(slowest, &slow);
}

void slow_waits_take(struct hooks *hooks, uint32_t buffer, struct naming *naming)
{
	struct slowest *slowest = &naming->profile->slowest;

	for (unsigned int cpu = 0; cpu < hooks->nr_cpus; cpu++) {
		for (uint32_t i = 0; i < hooks->settings.nr_slowest; i++) {
			struct slow_entry *entry = slow_wait_at(hooks, cpu, buffer, i);

			if (entry->total)
				take_entry(naming, entry);
			entry->total = 0;
		}
		hooks->cpus[cpu].slow_floors[buffer] = 0;
	}
	__atomic_store_n(&hooks->control->slow_floor, slowest_floor(slowest), __ATOMIC_RELAXED);
}
