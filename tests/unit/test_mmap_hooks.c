// SPDX-License-Identifier: BSD-2-Clause
/* When the hooks on mmap_lock run. See "Cost" in docs/holders.md. */
#include "base/units.h"
#include "sources/holders/mmap_hooks.h"
#include "unit.h"

#define NR_CPUS 2

TEST(they_are_detached_for_ten_seconds_while_the_lock_is_busy_but_not_contended)
{
	/* On each CPU, since the step before. */
	static const struct {
		uint64_t ms, nr_locks, waited_ms;
		bool run;
	} steps[] = {
		{ 1000, 25000, 0, true },   { 1000, 25000, 0, true },
		{ 39, 1001, 0, true }, /* too short to judge by */
		{ 1, 0, 0, false },	    { 10000, 0, 0, false },
		{ 40, 0, 0, true },	    { 1000, 25001, 25, false },
		{ 1000, 0, 25, false },	    { 1000, 0, 26, true },
		{ 10000, 300000, 0, true }, { 40, 1200, 0, false },
	};
	/* Only in a replay can a program that is not loaded be attached. */
	struct kernel kernel = { .nr_cpus = NR_CPUS, .log = event_log_open(file_of_text("")) };
	struct hooks *hooks =
		hooks_new(&kernel, &(struct settings){ .holders.mmap_success_at = 1 });
	struct held_locks_hint *hint;
	struct holder_ring *rings;
	struct mmap_hooks mmap;
	uint64_t now = 0;

	hooks_add_common_tables(hooks);
	hooks_add_table(hooks, "holder_rings", NR_CPUS, sizeof(*rings));
	hooks_add_table(hooks, "held_locks", NR_HELD_SLOTS, sizeof(*hint));
	hooks_allocate(hooks);
	hooks_find_common_tables(hooks);
	rings = hooks_table(hooks, "holder_rings");
	hint = (struct held_locks_hint *)hooks_table(hooks, "held_locks") + NR_HELD_SLOTS - 1;
	mmap_hooks_init(&mmap, hooks);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		bool ran = hooks->control->mmap_hooks_run;

		for (int cpu = 0; cpu < NR_CPUS; cpu++) {
			rings[cpu].mmap_locks += steps[i].nr_locks;
			rings[cpu].mmap_waited += steps[i].waited_ms * NS_PER_MS;
		}
		hint->mmap_lock = 1;
		now += steps[i].ms * NS_PER_MS;
		mmap_hooks_adjust(&mmap, now);
		assert_int_equal(hooks->control->mmap_hooks_run, steps[i].run);
		/* The lock may have been released while they were detached. */
		assert_int_equal(hint->mmap_lock, ran || !steps[i].run);
	}
	hooks_free(hooks);
	event_log_free(kernel.log);
}

RUN_TESTS(T(they_are_detached_for_ten_seconds_while_the_lock_is_busy_but_not_contended))
