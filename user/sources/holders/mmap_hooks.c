// SPDX-License-Identifier: BSD-2-Clause
#include "sources/holders/mmap_hooks.h"

#include "base/units.h"

#define MEASURING_TIME (40 * NS_PER_MS)

/* Acquisitions per second and CPU. At this rate the hooks take about 0.2% of the machine. */
#define MAX_MMAP_LOCKS 25000
/* mmap_lock counts as contended if the waits for it exceed 1/N of the elapsed time. */
#define MMAP_CONTENDED_SHARE 20
#define MMAP_QUIET_TIME	     (10 * NS_PER_SEC)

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

void mmap_hooks_init(struct mmap_hooks *mmap, struct hooks *hooks)
{
	*mmap = (struct mmap_hooks){ .hooks = hooks, .since = kernel_now(hooks->kernel) };
	hooks->control->mmap_hooks_run = !!hooks->settings.holders.mmap_success_at;
}

static void adjust_mmap_hooks(struct mmap_hooks *mmap, uint64_t now, uint64_t elapsed)
{
	struct hooks *hooks = mmap->hooks;
	const struct holder_ring *rings = hooks_table(hooks, "holder_rings");
	uint64_t locks = 0, waited = 0, rate;
	bool is_quiet = !mmap->contended_at || now > mmap->contended_at + MMAP_QUIET_TIME;

	for (unsigned int cpu = 0; cpu < hooks->nr_cpus; cpu++) {
		locks += __atomic_load_n(&rings[cpu].mmap_locks, __ATOMIC_RELAXED);
		waited += __atomic_load_n(&rings[cpu].mmap_waited, __ATOMIC_RELAXED);
	}
	rate = scale(locks - mmap->mmap_locks, NS_PER_SEC, elapsed);
	if (waited - mmap->mmap_waited > elapsed / MMAP_CONTENDED_SHARE) {
		mmap->contended_at = now;
		attach_mmap_hooks(hooks);
	} else if (rate > (uint64_t)MAX_MMAP_LOCKS * hooks->nr_cpus && is_quiet) {
		detach_mmap_hooks(hooks);
		mmap->detached_at = now;
	} else if (now > mmap->detached_at + MMAP_QUIET_TIME) {
		/* Only the hooks can tell whether the load is still as heavy. */
		attach_mmap_hooks(hooks);
	}
	mmap->mmap_locks = locks;
	mmap->mmap_waited = waited;
}

void mmap_hooks_adjust(struct mmap_hooks *mmap, uint64_t now)
{
	uint64_t elapsed = now - mmap->since;

	if (elapsed < MEASURING_TIME || !mmap->hooks->settings.holders.mmap_success_at)
		return;
	adjust_mmap_hooks(mmap, now, elapsed);
	mmap->since = now;
}
