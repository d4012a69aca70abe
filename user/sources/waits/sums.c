// SPDX-License-Identifier: BSD-2-Clause
#include "sources/waits/sums.h"

#include <unistd.h>

#define SETTLE_US   100
#define MAX_SETTLES 10000

struct sums_reader {
	struct hooks *hooks;
	struct sums *shared;
	sums_target *target;
	void *context;
	uint32_t buffer;
	uint64_t waits;
	bool has_any; /* waits or samples */
};

void sums_declare(struct hooks *hooks)
{
	hooks_add_table(hooks, "row_sums", 2UL * hooks_nr_rows(hooks), sizeof(struct sums));
	hooks_add_table(hooks, "cells", 2UL * hooks->settings.nr_cells, sizeof(__u64));
}

__u64 *sums_cells(const struct hooks *hooks, size_t buffer)
{
	__u64 *cells = hooks_table(hooks, "cells");

	return cells + buffer * hooks->settings.nr_cells;
}

/*
 * Waits until no hook is still adding to the old buffer, for at most MAX_SETTLES sleeps. The
 * acquire on cpu->adding pairs with the releases in sums_add() and slowest_end(), in bpf/waits/.
 *
 * A hook sets that flag before it reads control.buffer, but with no fence, which would slow down
 * every wait. Instead, the first sleep is far longer than a store stays in a CPU's store buffer. An
 * RCU grace period would be exact, but never ends while a CPU is stuck on a spinlock, which is when
 * lockstat is needed most.
 */
uint32_t sums_switch_buffers(struct hooks *hooks)
{
	uint32_t buffer = __atomic_fetch_xor(&hooks->control->buffer, 1, __ATOMIC_SEQ_CST);
	unsigned int pauses = 0;

	usleep(SETTLE_US);
	for (unsigned int cpu = 0; cpu < hooks->nr_cpus; cpu++)
		while (__atomic_load_n(&hooks->cpus[cpu].adding, __ATOMIC_ACQUIRE) &&
		       pauses++ < MAX_SETTLES)
			usleep(SETTLE_US);
	return buffer;
}

static void take_sums(struct sums_reader *reader, uint32_t row, struct sums *sums)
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
		.estimated = reader->hooks->rows[row].is_estimated ? sums->total : 0,
	};

	if (!stats.count)
		return;
	event_log_write(reader->hooks->log, RECORD_SUMS,
			&(struct logged_sums){ .row = row, .sums = *sums });
	stats_merge(reader->target(reader->context, row), &stats);
	reader->has_any = true;
	if (!reader->hooks->rows[row].is_sample)
		reader->waits += stats.count;
	*sums = (struct sums){};
}

static void take_shared(struct sums_reader *reader, uint32_t first, uint32_t nr)
{
	for (uint32_t row = first; row < first + nr; row++)
		take_sums(reader, row, &reader->shared[2 * row + reader->buffer]);
}

static void take_cell(struct sums_reader *reader, uint32_t row, uint32_t bucket, uint32_t count)
{
	const struct logged_cell cell = { .row = row, .bucket = bucket, .count = count };

	if (!count)
		return;
	event_log_write(reader->hooks->log, RECORD_CELL, &cell);
	histogram_add(&reader->target(reader->context, row)->histogram, bucket, count);
}

static void take_cells(struct sums_reader *reader)
{
	uint32_t nr = reader->hooks->settings.nr_cells;
	__u64 *cells = sums_cells(reader->hooks, reader->buffer);

	for (uint32_t i = 0; i < nr; i++) {
		__u64 cell = cells[i];

		if (!cell)
			continue;
		take_cell(reader, (cell >> CELL_ROW_SHIFT) - 1,
			  (uint8_t)(cell >> CELL_BUCKET_SHIFT), (uint32_t)cell);
		cells[i] = 0;
	}
}

static void take_local_sums(struct sums_reader *reader, struct local_sums *local_sums)
{
	for (size_t i = 0; i < NR_LOCAL_SUMS; i++) {
		struct local_sums *local = &local_sums[i];
		uint32_t row = local->owner - 1;

		if (!local->owner)
			continue;
		take_sums(reader, row, &local->sums);
		for (unsigned int bucket = 0; bucket < LOCAL_BUCKETS; bucket++)
			take_cell(reader, row, bucket, local->buckets[bucket]);
		*local = (struct local_sums){};
	}
}

uint64_t sums_read(struct hooks *hooks, uint32_t buffer, sums_target *target, void *context)
{
	struct sums_reader reader = { .hooks = hooks,
				      .shared = hooks_table(hooks, "row_sums"),
				      .target = target,
				      .context = context,
				      .buffer = buffer };
	const struct settings *settings = &hooks->settings;

	take_shared(&reader, OVERFLOW_ROW, 1 + hooks_nr_taken_ids(hooks, POOL_ROWS));
	take_shared(&reader, 1 + settings->nr_rows, hooks_nr_taken_ids(hooks, POOL_COARSE_ROWS));
	/* A row's first waits are always in the shared sums. */
	if (!reader.has_any)
		return 0;
	take_cells(&reader);
	for (unsigned int cpu = 0; cpu < hooks->nr_cpus; cpu++)
		take_local_sums(&reader, hooks->cpus[cpu].local_sums[reader.buffer]);
	return reader.waits;
}
