// SPDX-License-Identifier: BSD-2-Clause
#include "sources/holders/governor.h"

#include "base/units.h"

#define MEASURING_TIME (40 * NS_PER_MS)

/* Events per second. Processing EASY_RATE takes about 0.3% of one CPU, and MAX_RATE 5%. */
#define EASY_RATE 10000
#define MAX_RATE  150000
/* The sampling period is then 17 ms. */
#define MAX_THROTTLE  8
#define RECOVERY_TIME (500 * NS_PER_MS)

/* Acquisitions per second and CPU. At this rate the hooks take about 0.2% of the machine. */
#define MAX_MMAP_LOCKS 25000
/* mmap_lock counts as contended if the waits for it exceed 1/N of the elapsed time. */
#define MMAP_CONTENDED_SHARE 20
#define MMAP_QUIET_TIME	     (10 * NS_PER_SEC)

/* The rate of events that makes the throttle rise above @throttle. */
static uint64_t rate_limit(uint32_t throttle)
{
	return throttle + 1 < THROTTLE_OVERLOAD ? EASY_RATE : MAX_RATE;
}

static void adjust_sampling(struct governor *governor, uint64_t now, uint64_t elapsed)
{
	uint64_t rate = scale(governor->nr_events, NS_PER_SEC, elapsed);
	uint32_t throttle = governor->hooks->control->holder_throttle;

	for (; rate > rate_limit(throttle) && throttle < MAX_THROTTLE; rate /= 2) {
		governor->throttled_at = now;
		throttle++;
	}
	if (throttle && rate < rate_limit(throttle - 1) / 4 &&
	    now > governor->throttled_at + RECOVERY_TIME)
		throttle--;
	__atomic_store_n(&governor->hooks->control->holder_throttle, throttle, __ATOMIC_RELAXED);
}

static void detach_mmap_hooks(struct hooks *hooks)
{
	__atomic_store_n(&hooks->control->mmap_hooks_run, false, __ATOMIC_SEQ_CST);
	hooks_detach(hooks, "lockstat_mm_take");
	hooks_detach(hooks, "lockstat_mm_drop");
}

static void attach_mmap_hooks(struct hooks *hooks)
{
	struct held_locks_hint *hints = hooks_table(hooks, "held_locks");

	if (hooks->control->mmap_hooks_run)
		return;
	for (size_t i = 0; i < NR_HELD_SLOTS; i++)
		__atomic_store_n(&hints[i].mmap_lock, 0, __ATOMIC_RELAXED);
	/* Attach the release hook first, or a lock could stay marked as held for ever. */
	if (hooks_attach(hooks, "lockstat_mm_drop") && hooks_attach(hooks, "lockstat_mm_take"))
		__atomic_store_n(&hooks->control->mmap_hooks_run, true, __ATOMIC_SEQ_CST);
	else
		detach_mmap_hooks(hooks);
}

void governor_init(struct governor *governor, struct hooks *hooks)
{
	*governor = (struct governor){ .hooks = hooks, .since = kernel_now(hooks->kernel) };
	hooks->control->mmap_hooks_run = !!hooks->settings.holders.mmap_success_at;
}

static void adjust_mmap_hooks(struct governor *governor, uint64_t now, uint64_t elapsed)
{
	struct hooks *hooks = governor->hooks;
	const struct holder_ring *rings = hooks_table(hooks, "holder_rings");
	uint64_t locks = 0, waited = 0, rate;
	bool is_quiet =
		!governor->mmap_contended_at || now > governor->mmap_contended_at + MMAP_QUIET_TIME;

	for (unsigned int cpu = 0; cpu < hooks->nr_cpus; cpu++) {
		locks += __atomic_load_n(&rings[cpu].mmap_locks, __ATOMIC_RELAXED);
		waited += __atomic_load_n(&rings[cpu].mmap_waited, __ATOMIC_RELAXED);
	}
	rate = scale(locks - governor->mmap_locks, NS_PER_SEC, elapsed);
	if (waited - governor->mmap_waited > elapsed / MMAP_CONTENDED_SHARE) {
		governor->mmap_contended_at = now;
		attach_mmap_hooks(hooks);
	} else if (rate > (uint64_t)MAX_MMAP_LOCKS * hooks->nr_cpus && is_quiet) {
		detach_mmap_hooks(hooks);
		governor->mmap_detached_at = now;
	} else if (now > governor->mmap_detached_at + MMAP_QUIET_TIME) {
		/* Only the hooks can tell whether the load is still as heavy. */
		attach_mmap_hooks(hooks);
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
