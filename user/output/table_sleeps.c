// SPDX-License-Identifier: BSD-2-Clause
/* The sections on sleeps: deadlocks, and the sleeps that could not be classified. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/units.h"
#include "output/columns.h"
#include "output/table_parts.h"

#define BRIEF_STACKS 3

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

static void write_sleeps(FILE *out, const struct unclassified_list *list, size_t limit)
{
	char time[TIME_TEXT_SIZE];

	for (size_t i = 0; i < MIN(list->nr, limit); i++) {
		const struct unclassified *sleeps = &list->items[i];

		fprintf(out, "%10" PRIu64 " %12s%s\n", sleeps->count,
			format_time(time, sleeps->time), sleeps->stack ? "" : "   [unknown stack]");
		write_stack(out, sleeps->stack, true);
	}
}

/* Less than 1% of one thread's time is no stall. */
void write_unclassified(FILE *out, const struct result *result, bool verbose)
{
	const struct unclassified *all = &result->all_unclassified[ON_FUTEX];
	char time[TIME_TEXT_SIZE];

	if (all->time)
		fprintf(out,
			"\nunclassified: %s in %" PRIu64
			" futex sleeps, which may be locks or idling%s\n",
			format_time_short(time, all->time), all->count,
			verbose ? "" : ". -v shows their stacks");
	write_sleeps(out, &result->unclassified[ON_FUTEX], verbose ? SIZE_MAX : 0);
	all = &result->all_unclassified[IN_KERNEL];
	if (!all->time || (!verbose && all->time < result->profile->duration / 100))
		return;
	fprintf(out,
		"\nunclassified: %s in %" PRIu64
		" uninterruptible sleeps that are neither I/O nor a known wait\n",
		format_time_short(time, all->time), all->count);
	write_sleeps(out, &result->unclassified[IN_KERNEL], verbose ? SIZE_MAX : BRIEF_STACKS);
}
