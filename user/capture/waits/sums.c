// SPDX-License-Identifier: BSD-2-Clause
#include "capture/waits/sums.h"

#include <sys/param.h>
#include <unistd.h>

#define SETTLE_US   100
#define MAX_SETTLES 10000

struct harvest {
	struct hooks *hooks;
	harvest_target *target;
	void *context;
	uint32_t bank;
	uint64_t waits;
};

/*
 * Waits until no hook is still adding to the bank that is left. A hook
 * raises its flag before it reads the bank, but with no fence, which would cost every wait; the
 * first pause is far longer than a store stays in a CPU's buffer. An RCU grace period would be
 * exact, but never ends while a CPU is stuck on a spinlock, which is when lockstat is needed most.
 */
uint32_t harvest_switch_banks(struct hooks *hooks)
{
	uint32_t bank = __atomic_fetch_xor(&hooks->control->bank, 1, __ATOMIC_SEQ_CST);
	unsigned int pauses = 0;

	usleep(SETTLE_US);
	for (unsigned int cpu = 0; cpu < hooks->nr_cpus; cpu++)
		while (__atomic_load_n(&hooks->cpus[cpu].adding, __ATOMIC_ACQUIRE) &&
		       pauses++ < MAX_SETTLES)
			usleep(SETTLE_US);
	return bank;
}

static void take_sums(struct harvest *harvest, uint32_t row, struct sums *sums)
{
	const struct stats stats = {
		.count = sums->count,
		.total = sums->total,
		.min = ~sums->not_min,
		.max = sums->max,
		.spin = sums->spin,
		.overlap = sums->overlap,
		.overlap_spin = sums->overlap_spin,
		.failed = sums->failed,
	};

	if (!stats.count)
		return;
	stats_merge(harvest->target(harvest->context, row), &stats);
	harvest->waits += stats.count;
	*sums = (struct sums){};
}

static void take_shared(struct harvest *harvest, uint32_t first, uint32_t nr)
{
	for (uint32_t row = first; row < first + nr; row++)
		take_sums(harvest, row, &harvest->hooks->row_sums[2 * row + harvest->bank]);
}

static void take_cells(struct harvest *harvest)
{
	uint32_t nr = harvest->hooks->settings.nr_cells;
	__u64 *cells = harvest->hooks->cells + (size_t)harvest->bank * nr;

	for (uint32_t i = 0; i < nr; i++) {
		__u64 cell = cells[i];

		if (!cell)
			continue;
		histogram_add(
			&harvest->target(harvest->context, (cell >> CELL_ROW_SHIFT) - 1)->histogram,
			(uint8_t)(cell >> CELL_BUCKET_SHIFT), (uint32_t)cell);
		cells[i] = 0;
	}
}

static void take_tallies(struct harvest *harvest, struct tally *tallies)
{
	for (size_t i = 0; i < NR_TALLIES; i++) {
		struct tally *tally = &tallies[i];
		uint32_t row = tally->owner - 1;
		struct stats *stats;

		if (!tally->owner)
			continue;
		take_sums(harvest, row, &tally->sums);
		stats = harvest->target(harvest->context, row);
		for (unsigned int bucket = 0; bucket < TALLY_BUCKETS; bucket++)
			histogram_add(&stats->histogram, bucket, tally->buckets[bucket]);
		*tally = (struct tally){};
	}
}

uint64_t harvest(struct hooks *hooks, uint32_t bank, harvest_target *target, void *context)
{
	struct harvest harvest = { hooks, target, context, bank, 0 };
	const struct settings *settings = &hooks->settings;

	take_shared(&harvest, OVERFLOW_ROW,
		    1 + MIN(hooks->usage->fresh[POOL_ROWS], settings->nr_rows));
	take_shared(&harvest, 1 + settings->nr_rows,
		    MIN(hooks->usage->fresh[POOL_COARSE_ROWS], settings->nr_coarse_rows));
	/* A row's first waits are always in the shared sums. */
	if (!harvest.waits)
		return 0;
	take_cells(&harvest);
	for (unsigned int cpu = 0; cpu < hooks->nr_cpus; cpu++)
		take_tallies(&harvest, hooks->cpus[cpu].tallies[harvest.bank]);
	return harvest.waits;
}
