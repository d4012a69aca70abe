// SPDX-License-Identifier: BSD-2-Clause
#include "profile/field.h"

#include <string.h>

#define VALUE(name, expression)                         \
	static uint64_t name(const struct stats *stats) \
	{                                               \
		return expression;                      \
	}

/* clang-format off */
VALUE(count, stats->count)
VALUE(total, stats->total)
VALUE(longest, stats->max)
VALUE(shortest, stats->min)
VALUE(average, stats->count ? stats->total / stats->count : 0)
VALUE(p50, stats_percentile(stats, 50))
VALUE(p90, stats_percentile(stats, 90))
VALUE(p99, stats_percentile(stats, 99))
VALUE(own_time, stats_own_time(stats))
VALUE(spin, stats->spin)
VALUE(off_cpu, stats->total - stats->spin)
VALUE(failed, stats->failed)
VALUE(unfinished, stats->unfinished)
VALUE(observed, stats->observed)
VALUE(running, reasons_time(&stats->reasons, STATE_RUNNING))
VALUE(runnable, reasons_time(&stats->reasons, STATE_RUNNABLE))
VALUE(asleep, reasons_time(&stats->reasons, STATE_ASLEEP))
VALUE(estimated, stats->estimated)
VALUE(holds, stats->holds.count)
VALUE(hold_total, stats->holds.total)
VALUE(hold_max, stats->holds.max)
/* clang-format on */

static const struct field_info fields[NR_FIELDS] = {
	[FIELD_CONTENDED] = { .name = "contended",
			      .heading = "contended",
			      .machine_name = "contended",
			      .unit = UNIT_COUNT,
			      .value = count },
	[FIELD_WAIT_TOTAL] = { .name = "wait_total",
			       .heading = "total wait",
			       .machine_name = "wait_total_ns",
			       .unit = UNIT_NS,
			       .value = total },
	[FIELD_WAIT_MAX] = { .name = "wait_max",
			     .heading = "max wait",
			     .machine_name = "wait_max_ns",
			     .unit = UNIT_NS,
			     .value = longest },
	[FIELD_WAIT_MIN] = { .name = "wait_min",
			     .heading = "min wait",
			     .machine_name = "wait_min_ns",
			     .unit = UNIT_NS,
			     .value = shortest },
	[FIELD_AVG_WAIT] = { .name = "avg_wait",
			     .heading = "avg wait",
			     .machine_name = "avg_wait_ns",
			     .unit = UNIT_NS,
			     .value = average },
	[FIELD_P50] = { .name = "p50",
			.heading = "p50",
			.machine_name = "p50_ns",
			.unit = UNIT_NS,
			.value = p50 },
	[FIELD_P90] = { .name = "p90",
			.heading = "p90",
			.machine_name = "p90_ns",
			.unit = UNIT_NS,
			.value = p90 },
	[FIELD_P99] = { .name = "p99",
			.heading = "p99",
			.machine_name = "p99_ns",
			.unit = UNIT_NS,
			.value = p99 },
	[FIELD_SHARE] = { .name = "share",
			  .heading = "share",
			  .machine_name = "share_percent",
			  .unit = UNIT_SHARE,
			  .value = own_time },
	[FIELD_SPIN] = { .name = "spin",
			 .heading = "spin",
			 .machine_name = "spin_ns",
			 .unit = UNIT_NS,
			 .value = spin,
			 .rows = IN_WAITER_ROWS },
	[FIELD_SLEEP] = { .name = "sleep",
			  .heading = "sleep",
			  .machine_name = "sleep_ns",
			  .unit = UNIT_NS,
			  .value = off_cpu,
			  .rows = IN_WAITER_ROWS },
	[FIELD_FAILED] = { .name = "failed",
			   .heading = "failed",
			   .machine_name = "failed",
			   .unit = UNIT_COUNT,
			   .value = failed },
	[FIELD_UNFINISHED] = { .name = "unfinished",
			       .heading = "unfinished",
			       .machine_name = "unfinished",
			       .unit = UNIT_COUNT,
			       .value = unfinished },
	[FIELD_OBSERVED] = { .name = "observed",
			     .heading = "observed",
			     .machine_name = "observed_ns",
			     .unit = UNIT_NS,
			     .value = observed,
			     .rows = IN_HOLDER_ROWS },
	[FIELD_RUNNING] = { .name = "running",
			    .heading = "running",
			    .machine_name = "running_ns",
			    .unit = UNIT_NS,
			    .value = running,
			    .rows = IN_HOLDER_ROWS },
	[FIELD_RUNNABLE] = { .name = "runnable",
			     .heading = "runnable",
			     .machine_name = "runnable_ns",
			     .unit = UNIT_NS,
			     .value = runnable,
			     .rows = IN_HOLDER_ROWS },
	[FIELD_ASLEEP] = { .name = "asleep",
			   .heading = "asleep",
			   .machine_name = "asleep_ns",
			   .unit = UNIT_NS,
			   .value = asleep,
			   .rows = IN_HOLDER_ROWS },
	[FIELD_ESTIMATED] = { "estimated", "estimated", "estimated_ns", UNIT_NS, estimated,
			      IN_HOLDER_ROWS, true },
	[FIELD_HOLDS] = { "holds", "holds", "holds", UNIT_COUNT, holds, IN_HOLDER_ROWS, true },
	[FIELD_HOLD_TOTAL] = { "hold_total", "total hold", "hold_total_ns", UNIT_NS, hold_total,
			       IN_HOLDER_ROWS, true },
	[FIELD_HOLD_MAX] = { "hold_max", "max hold", "hold_max_ns", UNIT_NS, hold_max,
			     IN_HOLDER_ROWS, true },
};

const struct field_info *field_info(enum field field)
{
	return &fields[field];
}

int field_named(const char *name)
{
	for (int field = 0; field < NR_FIELDS; field++)
		if (!strcasecmp(fields[field].name, name) ||
		    !strcasecmp(fields[field].machine_name, name))
			return field;
	return -1;
}
