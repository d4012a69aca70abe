// SPDX-License-Identifier: BSD-2-Clause
#include "sources/holders/watches.h"

#define load(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)

static struct lock_watch *watches_of(const struct hooks *hooks)
{
	return hooks_table(hooks, "lock_watches");
}

static void count_wait(int32_t *counts, const struct wait *wait, int32_t amount)
{
	uint64_t lock = load(wait->lock);

	if (lock && (wait->tracking & WAIT_COUNTED))
		counts[lock_watch_index(lock)] += amount;
}

/*
 * A count is corrected only if no wait began or ended on that watch during the scan, and the
 * previous call found the same error: a hook may have counted a wait but not yet published it.
 */
void watches_recount(const struct hooks *hooks, const struct stale_waits *stale)
{
	struct lock_watch *watches = watches_of(hooks);
	int32_t *counts = xcalloc(NR_LOCK_WATCHES, sizeof(*counts));
	__u64 *before = xcalloc(NR_LOCK_WATCHES, sizeof(*before));
	bool any = false;

	for (size_t i = 0; i < NR_LOCK_WATCHES; i++) {
		before[i] = load(watches[i].waiters);
		any |= (int32_t)before[i] != 0;
	}
	for (size_t i = 0; any && i < hooks_nr_waiters(hooks); i++) {
		count_wait(counts, &hooks_waiter(hooks, i)->outer, 1);
		count_wait(counts, &hooks_waiter(hooks, i)->inner, 1);
	}
	vec_for_each(wait, stale)
		count_wait(counts, wait->live, -1);
	for (size_t i = 0; any && i < NR_LOCK_WATCHES; i++) {
		struct lock_watch *watch = &watches[i];
		int32_t excess = (int32_t)before[i] - counts[i];

		if (excess && excess == watch->excess &&
		    __atomic_compare_exchange_n(&watch->waiters, &before[i], before[i] - excess,
						false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
			excess = 0;
		if (excess != watch->excess)
			watch->excess = excess;
	}
	free(before);
	free(counts);
}

bool watches_pending_sample(const struct hooks *hooks, uint32_t index, uint64_t now,
			    struct holder_event *sample)
{
	const struct lock_watch *watch = &watches_of(hooks)[index];
	uint64_t lock = load(watch->sampled_lock), seen, due;

	if (!lock || (int32_t)load(watch->waiters) <= 0)
		return false;
	seen = load(watch->holder);
	due = load(watch->due);
	*sample = (struct holder_event){ .kind = HOLDER_SAMPLE,
					 .locker = sighting_locker(seen),
					 .time = now,
					 .lock = lock,
					 .start = due,
					 .stack = sighting_stack(seen),
					 .type = watch->type,
					 .flags = SAMPLE_LAST,
					 .evidence = sighting_evidence(seen),
					 .period_shift = SAMPLE_PERIOD_SHIFT };
	return due <= now && sighting_evidence(seen) >= EVIDENCE_ACQUIRED;
}

void watches_keep_stacks(const struct hooks *hooks, struct reclaim *reclaim)
{
	const struct lock_watch *watches = watches_of(hooks);

	for (size_t i = 0; i < NR_LOCK_WATCHES; i++) {
		const struct lock_watch *watch = &watches[i];

		if (!load(watch->sampled_lock))
			continue;
		reclaim_keep_stack(reclaim, sighting_stack(load(watch->holder)));
		reclaim_keep_stack(reclaim, sighting_stack(load(watch->previous)));
	}
}
