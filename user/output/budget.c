// SPDX-License-Identifier: BSD-2-Clause
#include "output/budget.h"

#include <sys/param.h>

#include "analysis/activity_sites.h"
#include "base/text.h"
#include "base/units.h"
#include "output/columns.h"

#define DEFAULT_GROUPS 10

/* In percent of the time that is not idle. */
#define NOTEWORTHY 2

const char *budget_text(const struct budget_row *row, bool with_idle, const char *separator,
			char buffer[BUDGET_TEXT_SIZE])
{
	uint64_t whole = with_idle ? budget_total(row) : budget_busy(row);
	uint64_t left[NR_BUDGET_VALUES] = {};
	char part[48];

	*buffer = '\0';
	memcpy(left, row->values, BUDGET_IDLE * sizeof(*left));
	if (with_idle) {
		left[BUDGET_UNSEEN] = MIN(row->values[BUDGET_UNSEEN], row->values[BUDGET_IDLE]);
		left[BUDGET_IDLE] = row->values[BUDGET_IDLE] - left[BUDGET_UNSEEN];
	}
	for (;;) {
		int largest = 0;

		for (int i = 0; i < NR_BUDGET_VALUES; i++)
			if (left[i] > left[largest])
				largest = i;
		if (percent_of(left[largest], whole) <= 0.5)
			return *buffer ? buffer : "no time";
		snprintf(part, sizeof(part), "%s %.0f%%", budget_title(largest),
			 percent_of(left[largest], whole));
		text_join(buffer, BUDGET_TEXT_SIZE, separator, part);
		left[largest] = 0;
	}
}

const char *budget_scope(const struct result *result, char buffer[BUDGET_TEXT_SIZE])
{
	uint64_t threads = result->budget.all.values[BUDGET_THREADS];
	char time[TIME_TEXT_SIZE];

	snprintf(buffer, BUDGET_TEXT_SIZE, "%" PRIu64 " thread%s, %s", threads,
		 threads == 1 ? "" : "s", format_time_short(time, result->profile->duration));
	return buffer;
}

void write_budget_caveats(FILE *out, const struct result *result, const char *indent)
{
	const struct budget_row *all = &result->budget.all;
	uint64_t steal = result->profile->budget.steal, busy = budget_busy(all);
	char time[TIME_TEXT_SIZE];

	if (percent_of(all->values[BUDGET_SAMPLED], busy) >= NOTEWORTHY)
		fprintf(out, "%s%s of the kernel locks is an estimate, from samples of spinning\n",
			indent, format_time_short(time, all->values[BUDGET_SAMPLED]));
	if (percent_of(all->values[BUDGET_THROTTLED], busy) >= NOTEWORTHY)
		fprintf(out,
			"%sup to %s of the runnable time was throttling by a cgroup's CPU limit\n",
			indent, format_time_short(time, all->values[BUDGET_THROTTLED]));
	if (percent_of(steal, MAX(busy, result->profile->duration)) >= NOTEWORTHY)
		fprintf(out, "%sthe machine had %s of steal time, which can inflate any part\n",
			indent, format_time_short(time, steal));
}

static void write_unseen(FILE *out, const struct result *result)
{
	uint64_t whole = MAX(budget_busy(&result->budget.all), result->profile->duration);
	struct activity_sites sites = {}, totals;
	char time[TIME_TEXT_SIZE];

	activity_sites_gather(&sites, result);
	totals = activity_sites_total(&sites);
	vec_for_each(total, &totals) {
		const struct activity *activity = total->activity;

		if (activity->is_unbounded)
			fprintf(out, "not seen: %s\n", activity->what);
		else if (activity_is_unseen(activity) &&
			 percent_of(total->time, whole) >= NOTEWORTHY)
			fprintf(out, "not seen: %s of %s\n", format_time_short(time, total->time),
				activity->what);
		else if (activity == &activity_paused &&
			 percent_of(total->time, whole) >= NOTEWORTHY)
			fprintf(out, "in %s of the idle time, threads were paused %s\n",
				format_time_short(time, total->time), PAUSED_BY);
	}
	vec_free(&sites);
	vec_free(&totals);
}

static void write_group(FILE *out, const struct budget_row *group)
{
	const struct task *task = group->thread ?: group->process;
	char time[TIME_TEXT_SIZE], comm[ESCAPED_CELL_SIZE], text[BUDGET_TEXT_SIZE];

	fprintf(out, "%12s %10" PRIu64 " %10d   %-16s   %s\n",
		format_time(time, budget_busy(group)), group->values[BUDGET_THREADS],
		task ? task->pid : -1,
		text_escape(comm, sizeof(comm), task ? task->comm : "[overflow]", ""),
		budget_text(group, true, ", ", text));
}

void write_budget(FILE *out, const struct result *result)
{
	const struct budget_summary *budget = &result->budget;
	size_t nr = MIN(budget->groups.nr, result->query.limit ?: DEFAULT_GROUPS);
	char scope[BUDGET_TEXT_SIZE], text[BUDGET_TEXT_SIZE];

	if (!result->profile->budget.is_kept)
		return;
	fprintf(out, "\n=== budget ===\n\n%s: %s\n", budget_scope(result, scope),
		budget_text(&budget->all, true, ", ", text));
	if (budget->all.values[BUDGET_IDLE] > budget_busy(&budget->all) &&
	    budget_busy(&budget->all))
		fprintf(out, "of the time that was %s: %s\n",
			budget->all.values[BUDGET_UNSEEN] ? "neither idle nor unseen" : "not idle",
			budget_text(&budget->all, false, ", ", text));
	write_budget_caveats(out, result, "");
	write_unseen(out, result);
	if (budget->groups.nr < 2)
		return;
	fprintf(out, "\n%12s %10s %10s   %s\n\n", "not idle", "threads", "pid", "comm");
	for (size_t i = 0; i < nr; i++)
		write_group(out, &budget->groups.items[i]);
	if (nr < budget->groups.nr)
		fprintf(out, "%15sand %zu more, beyond -E\n", "", budget->groups.nr - nr);
}
