// SPDX-License-Identifier: BSD-2-Clause
/* The sections on user locks: deadlocks, and the sleeps that could not be classified. */
#include <inttypes.h>

#include "base/units.h"
#include "output/columns.h"
#include "output/table_parts.h"

void write_deadlocks(FILE *out, const struct result *result)
{
	vec_for_each(step, &result->deadlocks) {
		if (step->is_first)
			fputs("\n=== deadlock ===\n\n", out);
		write_task(out, NULL, step->subject.thread);
		fputs(" waits ", out);
		write_lock_and_holder(out, &step->subject,
				      deadlock_next(&result->deadlocks, step)->subject.thread);
		fputc('\n', out);
		if (step->is_first || step->subject.stack != step[-1].subject.stack)
			write_stack(out, step->subject.stack, true);
		else
			fputs("\t\t\ton the same stack\n", out);
	}
}

void write_unclassified(FILE *out, const struct result *result, bool verbose)
{
	const struct unclassified *all = &result->all_unclassified;
	char time[TIME_TEXT_SIZE];

	if (!all->time)
		return;
	fprintf(out,
		"\nunclassified: %s in %" PRIu64 " futex sleeps, which may be locks or idling%s\n",
		format_time_short(time, all->time), all->count,
		verbose ? "" : ". -v shows their stacks");
	for (size_t i = 0; verbose && i < result->unclassified.nr; i++) {
		const struct unclassified *sleeps = &result->unclassified.items[i];

		fprintf(out, "%10" PRIu64 " %12s%s\n", sleeps->count,
			format_time(time, sleeps->time), sleeps->stack ? "" : "   [unknown stack]");
		write_stack(out, sleeps->stack, true);
	}
}
