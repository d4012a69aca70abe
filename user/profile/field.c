// SPDX-License-Identifier: BSD-2-Clause
#include "profile/field.h"

#include <string.h>

static const struct field_info fields[NR_FIELDS] = {
	[FIELD_CONTENDED] = { "contended", "contended", "contended", UNIT_COUNT },
	[FIELD_WAIT_TOTAL] = { "wait_total", "total wait", "wait_total_ns", UNIT_NS },
	[FIELD_WAIT_MAX] = { "wait_max", "max wait", "wait_max_ns", UNIT_NS },
	[FIELD_WAIT_MIN] = { "wait_min", "min wait", "wait_min_ns", UNIT_NS },
	[FIELD_AVG_WAIT] = { "avg_wait", "avg wait", "avg_wait_ns", UNIT_NS },
	[FIELD_P50] = { "p50", "p50", "p50_ns", UNIT_NS },
	[FIELD_P90] = { "p90", "p90", "p90_ns", UNIT_NS },
	[FIELD_P99] = { "p99", "p99", "p99_ns", UNIT_NS },
	[FIELD_SHARE] = { "share", "share", "share_percent", UNIT_SHARE },
	[FIELD_SPIN] = { "spin", "spin", "spin_ns", UNIT_NS },
	[FIELD_SLEEP] = { "sleep", "sleep", "sleep_ns", UNIT_NS },
	[FIELD_FAILED] = { "failed", "failed", "failed", UNIT_COUNT },
	[FIELD_UNFINISHED] = { "unfinished", "unfinished", "unfinished", UNIT_COUNT },
	[FIELD_OBSERVED] = { "observed", "observed", "observed_ns", UNIT_NS },
	[FIELD_RUNNING] = { "running", "running", "running_ns", UNIT_NS },
	[FIELD_RUNNABLE] = { "runnable", "runnable", "runnable_ns", UNIT_NS },
	[FIELD_ASLEEP] = { "asleep", "asleep", "asleep_ns", UNIT_NS },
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

uint64_t field_value(enum field field, const struct stats *stats)
{
	switch (field) {
	case FIELD_CONTENDED:
		return stats->count;
	case FIELD_WAIT_TOTAL:
		return stats->total;
	case FIELD_WAIT_MAX:
		return stats->max;
	case FIELD_WAIT_MIN:
		return stats->min;
	case FIELD_AVG_WAIT:
		return stats->count ? stats->total / stats->count : 0;
	case FIELD_P50:
		return stats_percentile(stats, 50);
	case FIELD_P90:
		return stats_percentile(stats, 90);
	case FIELD_P99:
		return stats_percentile(stats, 99);
	case FIELD_SHARE:
		return stats_own_time(stats);
	case FIELD_SPIN:
		return stats->spin;
	case FIELD_SLEEP:
		return stats->total - stats->spin;
	case FIELD_FAILED:
		return stats->failed;
	case FIELD_UNFINISHED:
		return stats->unfinished;
	case FIELD_OBSERVED:
		return stats->observed;
	case FIELD_RUNNING:
		return reasons_time(&stats->reasons, STATE_RUNNING);
	case FIELD_RUNNABLE:
		return reasons_time(&stats->reasons, STATE_RUNNABLE);
	case FIELD_ASLEEP:
		return reasons_time(&stats->reasons, STATE_ASLEEP);
	case NR_FIELDS:
		break;
	}
	return 0;
}
