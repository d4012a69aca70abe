// SPDX-License-Identifier: BSD-2-Clause
#include "capture/holders/governor.h"

#include "base/units.h"

#define MEASURING_TIME (40 * NS_PER_MS)

/* A second. Following that many takes some 5% of one CPU. */
#define MAX_EVENTS 150000
/* The longest sampling period is then 17 ms. */
#define MAX_OVERLOAD  8
#define RECOVERY_TIME (500 * NS_PER_MS)

/* A second and CPU. The hooks then take about 0.2% of the machine. */
#define MAX_MMAP_LOCKS 25000
/* An mmap_lock is contended if tasks wait for it for over one part in so many of the time. */
#define MMAP_CONTENDED_SHARE 20
#define MMAP_QUIET_TIME	     (10 * NS_PER_SEC)

static void adjust_sampling(struct governor *governor, uint64_t now, uint64_t elapsed)
{
	uint64_t rate = scale(governor->nr_events, NS_PER_SEC, elapsed);
	uint32_t overload = governor->hooks->control->holder_overload;

	if (rate > MAX_EVENTS) {
		for (; rate > MAX_EVENTS && overload < MAX_OVERLOAD; rate /= 2)
			overload++;
		governor->overloaded_at = now;
	} else if (overload && rate < MAX_EVENTS / 4 &&
		   now > governor->overloaded_at + RECOVERY_TIME) {
		overload--;
	}
	__atomic_store_n(&governor->hooks->control->holder_overload, overload, __ATOMIC_RELAXED);
}

static void adjust_mmap_hooks(struct governor *governor, uint64_t now, uint64_t elapsed)
{
	struct hooks *hooks = governor->hooks;
	uint64_t locks = 0, waited = 0;

	for (unsigned int cpu = 0; cpu < hooks->nr_cpus; cpu++) {
		locks += __atomic_load_n(&hooks->holder_rings[cpu].mmap_locks, __ATOMIC_RELAXED);
		waited += __atomic_load_n(&hooks->holder_rings[cpu].mmap_waited, __ATOMIC_RELAXED);
	}
	if (waited - governor->mmap_waited > elapsed / MMAP_CONTENDED_SHARE) {
		governor->mmap_contended_at = now;
		hooks_run_mmap_hooks(hooks, true);
	} else if (scale(locks - governor->mmap_locks, NS_PER_SEC, elapsed) >
			   (uint64_t)MAX_MMAP_LOCKS * hooks->nr_cpus &&
		   (!governor->mmap_contended_at ||
		    now > governor->mmap_contended_at + MMAP_QUIET_TIME)) {
		hooks_run_mmap_hooks(hooks, false);
		governor->mmap_detached_at = now;
	} else if (now > governor->mmap_detached_at + MMAP_QUIET_TIME) {
		/* Only the hooks can tell whether the load is still as heavy. */
		hooks_run_mmap_hooks(hooks, true);
	}
	governor->mmap_locks = locks;
	governor->mmap_waited = waited;
}

void governor_adjust(struct governor *governor, uint64_t now)
{
	uint64_t elapsed = now - governor->since;

	if (elapsed < MEASURING_TIME)
		return;
	adjust_sampling(governor, now, elapsed);
	if (governor->hooks->settings.holders.mmap_success_at)
		adjust_mmap_hooks(governor, now, elapsed);
	governor->since = now;
	governor->nr_events = 0;
}
