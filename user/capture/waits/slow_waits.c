// SPDX-License-Identifier: BSD-2-Clause
#include "capture/waits/slow_waits.h"
#include "capture/replay/logging.h"

/* A sleep's stack may have been classified only after its end. */
static bool is_on_lock(struct naming *naming, const struct slow_entry *entry)
{
	return !wait_kind_is_user(entry->row.type) ||
	       user_locks_info(&naming->user_locks, naming->profile, entry->row.stack).class ==
		       SLEEP_LOCK;
}

void slow_waits_take(struct hooks *hooks, uint32_t buffer, struct naming *naming)
{
	struct slowest *slowest = &naming->profile->slowest;

	for (unsigned int cpu = 0; cpu < hooks->nr_cpus; cpu++) {
		for (uint32_t i = 0; i < hooks->settings.nr_slowest; i++) {
			struct slow_entry *entry = hooks_slow_wait(hooks, cpu, buffer, i);

			if (entry->total)
				log_slow_wait(hooks, entry);
			if (entry->total > slowest_floor(slowest) && is_on_lock(naming, entry))
				slowest_add(slowest, &(struct slow){
							     .subject = name_slow(naming, entry),
							     .start = entry->start,
							     .length = entry->total,
							     .failed = entry->failed,
						     });
			entry->total = 0;
		}
		hooks->cpus[cpu].slow_floors[buffer] = 0;
	}
	__atomic_store_n(&hooks->control->slow_floor, slowest_floor(slowest), __ATOMIC_RELAXED);
}
