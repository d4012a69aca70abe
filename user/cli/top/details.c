// SPDX-License-Identifier: BSD-2-Clause
#include "cli/top/details.h"

#include <inttypes.h>

#include "output/holding.h"
#include "output/table_parts.h"

#define MAX_DETAILS 8

/* The row @name, broken down further by @key. */
static struct result *break_down(struct profile *sum, const struct query *query, enum key key,
				 const char *name)
{
	struct query finer = *query;
	char text[ESCAPED_CELL_SIZE];
	struct result *result;
	size_t kept = 0;

	key_list_add(&finer.by, key);
	result = query_run(&finer, sum);
	vec_for_each(row, &result->rows) {
		if (!strcmp(row_name(&query->by, &row->subject, text), name))
			result->rows.items[kept++] = *row;
		else
			stats_free(&row->stats);
	}
	result->rows.nr = kept;
	return result;
}

static void write_parts(FILE *out, struct result *parts, enum key key, uint64_t whole)
{
	const struct key_list by = KEY_LIST(KEY_HOLDER);
	char time[TIME_TEXT_SIZE], text[ESCAPED_CELL_SIZE];

	fprintf(out, "\n%s\n", key == KEY_HOLDER ? "Holders" : "Stacks");
	for (size_t i = 0; i < parts->rows.nr && i < MAX_DETAILS; i++) {
		const struct row *row = &parts->rows.items[i];

		fprintf(out, "%10s %4.0f%%  ", format_time(time, stats_time(&row->stats)),
			100.0 * (double)stats_time(&row->stats) / (double)(whole ?: 1));
		if (key == KEY_HOLDER) {
			fprintf(out, "%s  ", row_name(&by, &row->subject, text));
			write_holding(out, row);
		}
		fputc('\n', out);
		vec_for_each(reason, &row->stats.reasons)
			if (key == KEY_HOLDER && reason_is_telling(reason, stats_time(&row->stats)))
				write_reason(out, reason, stats_time(&row->stats), false);
		if (key != KEY_HOLDER)
			write_stack(out, result_stack(parts, &row->subject), true);
	}
	if (parts->rows.nr > MAX_DETAILS)
		fprintf(out, "and %zu more\n", parts->rows.nr - MAX_DETAILS);
	result_free(parts);
}

void write_details(FILE *out, const struct history *history, const struct query *query,
		   const char *name)
{
	enum key stack_key = query->by.bits & HOLDER_KEYS ? KEY_HOLDER_STACK : KEY_STACK;
	char times[4][TIME_TEXT_SIZE];
	struct profile *sum = history_sum(history, false);
	struct result *stacks = break_down(sum, query, stack_key, name);
	struct stats all = {};

	vec_for_each(row, &stacks->rows)
		stats_merge(&all, &row->stats);
	fprintf(out, "%s\nIn the last %s: %" PRIu64 " waits, %s in all, p99 %s, longest %s\n", name,
		format_time_short(times[0], sum->duration), all.count,
		format_time_short(times[1], all.total),
		format_time_short(times[2], stats_percentile(&all, 99)),
		format_time_short(times[3], all.max));
	if (all.open)
		fprintf(out, "And %" PRIu64 " unfinished, %s so far\n", all.unfinished,
			format_time_short(times[0], all.open));
	if (sum->keys & HOLDER_KEYS)
		write_parts(out, break_down(sum, query, KEY_HOLDER, name), KEY_HOLDER,
			    stats_time(&all));
	else
		fputs("\nHolders are tracked with -o.\n", out);
	write_parts(out, stacks, stack_key, stats_time(&all));
	fputs("\nLengths\n", out);
	write_histogram(out, &all.histogram);
	stats_free(&all);
	profile_free(sum);
}
