// SPDX-License-Identifier: BSD-2-Clause
#include "output/diff_figures.h"

const struct figure figures[NR_FIGURES] = {
	{ "wait_ns_per_second", "wait/s", FIELD_WAIT_TOTAL, true, true },
	{ "contended_per_second", "count/s", FIELD_CONTENDED, true, false },
	{ "p99_ns", "p99", FIELD_P99, false, true },
	{ "wait_max_ns", "max wait", FIELD_WAIT_MAX, false, true },
};

double figure_value(const struct figure *figure, const struct diff *diff,
		    const struct change *change, enum side side)
{
	uint64_t value = field_value(figure->field, &change->sides[side]);

	return figure->is_rate ? diff_rate(diff, side, value) : (double)value;
}

const char *change_status(const struct change *change)
{
	if (!change->sides[BEFORE].count)
		return "new";
	return change->sides[AFTER].count ? "both" : "gone";
}
