// SPDX-License-Identifier: BSD-2-Clause
/* The sections on sleeps: deadlocks, and the sleeps that could not be classified. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/units.h"
#include "output/table_parts.h"

#define BRIEF_STACKS 3

static void write_cycle(FILE *out, const struct row *first, const struct row *end)
{
	fputs("\n=== deadlock ===\n\n", out);
	for (const struct row *step = first; step < end; step++) {
		write_task(out, NULL, step->subject.thread);
		fputs(" waits ", out);
		write_lock_and_holder(out, &step->subject, step->subject.holder->thread);
		fputc('\n', out);
		if (step == first || step->subject.stack != step[-1].subject.stack)
			write_stack(out, step->subject.stack, true);
		else
			fputs("\t\t\ton the same stack\n", out);
	}
}

void write_deadlocks(FILE *out, const struct result *result)
{
	for_each_cycle(first, &result->deadlocks)
		write_cycle(out, first, cycle_end(&result->deadlocks, first));
}

static void write_sleeps(FILE *out, const struct rows *list, size_t limit)
{
	char time[TIME_TEXT_SIZE];

	for (size_t i = 0; i < MIN(list->nr, limit); i++) {
		const struct row *sleeps = &list->items[i];

		fprintf(out, "%10" PRIu64 " %12s%s\n", sleeps->stats.count,
			format_time(time, sleeps->stats.total),
			sleeps->subject.stack ? "" : "   [unknown stack]");
		write_stack(out, sleeps->subject.stack, true);
	}
}

/* Unless @verbose, kernel sleeps of less than 1% of one thread's time are not worth showing. */
void write_unclassified(FILE *out, const struct result *result, bool verbose)
{
	const struct unclassified *all = &result->futex_sleeps;
	char time[TIME_TEXT_SIZE];

	if (all->time)
		fprintf(out,
			"\nunclassified: %s in %" PRIu64
			" futex sleeps, which may be locks or idling%s\n",
			format_time_short(time, all->time), all->count,
			verbose ? "" : ". -v shows their stacks");
	write_sleeps(out, &all->rows, verbose ? SIZE_MAX : 0);
	all = &result->kernel_sleeps;
	if (!all->time || (!verbose && all->time < result->profile->duration / 100))
		return;
	fprintf(out,
		"\nunclassified: %s in %" PRIu64
		" uninterruptible sleeps that are neither I/O nor a known wait\n",
		format_time_short(time, all->time), all->count);
	write_sleeps(out, &all->rows, verbose ? SIZE_MAX : BRIEF_STACKS);
}
