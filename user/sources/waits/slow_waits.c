// SPDX-License-Identifier: BSD-2-Clause
#include "sources/waits/slow_waits.h"

#include <sys/param.h>

#include "hooks/logging.h"

static size_t entry_size(const struct hooks *hooks)
{
	return offsetof(struct slow_entry, stack) + hooks_kernel_stack_size(hooks);
}

void slow_waits_declare(struct hooks *hooks)
{
	hooks_add_table(hooks, "slow_waits", 2UL * hooks->nr_cpus * hooks->settings.nr_slow_entries,
			entry_size(hooks));
}

struct slow_entry *slow_wait_at(const struct hooks *hooks, size_t cpu, uint32_t buffer, uint32_t i)
{
	size_t index = (2 * cpu + buffer) * hooks->settings.nr_slow_entries + i;
	char *table = hooks_table(hooks, "slow_waits");

	return (struct slow_entry *)(table + index * entry_size(hooks));
}

/* Returns false for a sleep whose stack, classified after its end, is that of no wait for a lock. */
static bool take_entry(struct naming *naming, const struct slow_entry *entry)
{
	struct slow slow = { .start = entry->start,
			     .length = entry->total,
			     .failed = entry->failed };
	struct slowest *slowest = &naming->profile->slowest;

	log_slow_wait(naming->hooks, entry);
	if (slow.length <= slowest_floor(slowest))
		return true;
	if (classify_row(naming, &entry->row).class != SLEEP_LOCK)
		return false;
	slow.subject = name_slow(naming, entry);
	slowest_add(slowest, &slow);
	return true;
}

/* Returns the length up to which this list may have lost waits to sleeps that were none, or 0. */
static uint64_t take_list(struct hooks *hooks, size_t cpu, uint32_t buffer, struct naming *naming)
{
	uint64_t shortest = UINT64_MAX;
	bool has_other_sleeps = false;

	for (uint32_t i = 0; i < hooks->settings.nr_slow_entries; i++) {
		struct slow_entry *entry = slow_wait_at(hooks, cpu, buffer, i);

		shortest = MIN(shortest, entry->total);
		if (entry->total && !take_entry(naming, entry))
			has_other_sleeps = true;
		entry->total = 0;
	}
	hooks->cpus[cpu].slow_floors[buffer] = 0;
	return has_other_sleeps ? shortest : 0;
}

void slow_waits_take(struct hooks *hooks, uint32_t buffer, struct naming *naming)
{
	struct slowest *slowest = &naming->profile->slowest;
	uint64_t in_doubt = 0;

	for (unsigned int cpu = 0; cpu < hooks->nr_cpus; cpu++) {
		uint64_t length = take_list(hooks, cpu, buffer, naming);

		in_doubt = MAX(in_doubt, length);
	}
	if (in_doubt > slowest_floor(slowest))
		profile_note(
			naming->profile, NOTE_LIMIT,
			"some of the slowest waits may not be listed: other sleeps took their room before their stacks were classified. Raise --slowest");
	__atomic_store_n(&hooks->control->slow_floor, slowest_floor(slowest), __ATOMIC_RELAXED);
}
