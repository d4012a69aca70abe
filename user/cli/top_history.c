// SPDX-License-Identifier: BSD-2-Clause
#include "cli/top_history.h"

#include <inttypes.h>

#include "output/holding.h"
#include "output/table_parts.h"
#include "profile/merge.h"

/* On a machine with ever new rows, fewer intervals are kept. */
#define MAX_KEPT_ROWS 100000
#define MAX_DETAILS   8

#define BY(a)                        \
	{                            \
		{ a }, 1, KEY_BIT(a) \
	}
#define BY2(a, b)                                    \
	{                                            \
		{ a, b }, 2, KEY_BIT(a) | KEY_BIT(b) \
	}

const struct grouping *grouping_at(unsigned int index)
{
	static const struct grouping groupings[NR_GROUPINGS] = {
		{ "lock and caller", BY2(KEY_CLASS, KEY_CALLER) },
		{ "lock name", BY(KEY_CLASS) },
		{ "lock", BY(KEY_LOCK) },
		{ "caller", BY2(KEY_CALLER, KEY_TYPE) },
		{ "thread", BY(KEY_THREAD) },
		{ "process", BY(KEY_PROCESS) },
		{ "cgroup", BY(KEY_CGROUP) },
		{ "holder", BY(KEY_HOLDER) },
	};

	return &groupings[index];
}

static void drop_oldest(struct history *history)
{
	struct interval *oldest = &history->intervals[--history->nr];

	profile_free(oldest->profile);
	for (int i = 0; i < NR_GROUPINGS; i++)
		map_free(&oldest->times[i]);
}

void history_add(struct history *history, const struct profile *profile)
{
	struct merger *merger = merger_new(profile->keys);
	size_t nr_rows = 0, kept = 0;

	merger_add(merger, profile);
	if (history->nr == MAX_INTERVALS)
		drop_oldest(history);
	memmove(history->intervals + 1, history->intervals,
		history->nr++ * sizeof(struct interval));
	history->intervals[0] = (struct interval){ merger_finish(merger) };
	for (; kept < history->nr && nr_rows < MAX_KEPT_ROWS; kept++)
		nr_rows += history->intervals[kept].profile->rows.nr +
			   history->intervals[kept].profile->blame.nr;
	while (history->nr > kept)
		drop_oldest(history);
}

void history_free(struct history *history)
{
	while (history->nr)
		drop_oldest(history);
}

static bool is_number(const struct column *column)
{
	return column->kind == COLUMN_NUMBER || column->kind == COLUMN_ADDRESS ||
	       column->kind == COLUMN_FAMILY;
}

const char *row_name(const struct key_list *by, const struct subject *subject,
		     char name[ESCAPED_CELL_SIZE])
{
	char buffer[CELL_SIZE], text[CELL_SIZE] = "";
	struct columns columns;

	columns_of(&columns, by, WITH_INSTANCE);
	/* Names before numbers, as a narrow screen cuts off the end. */
	for (int numbers = 0; numbers < 2; numbers++) {
		for (const struct column *column = columns.items;
		     column < columns.items + columns.nr; column++) {
			const char *cell = column->cell(subject, buffer);

			if (numbers == is_number(column) && *cell && strcmp(cell, "-1") != 0)
				text_join(text, sizeof(text), "  ", cell);
		}
	}
	return text_escape(name, ESCAPED_CELL_SIZE, text, "");
}

uint64_t history_time(struct history *history, const struct query *query, unsigned int grouping,
		      size_t age, const char *name)
{
	struct interval *interval = &history->intervals[age];
	struct map *times = &interval->times[grouping];
	char text[ESCAPED_CELL_SIZE];

	if (age >= history->nr)
		return 0;
	if (!times->nr) {
		struct result *result = query_run(query, interval->profile);

		vec_for_each(row, &result->rows) {
			row_name(&query->by, &row->subject, text);
			*map_at(times, text, strlen(text)) = (void *)stats_time(&row->stats);
		}
		result_free(result);
	}
	return (uintptr_t)map_get(times, name, strlen(name));
}

struct profile *history_sum(const struct history *history)
{
	struct merger *merger = merger_new(UINT32_MAX);

	for (size_t age = history->nr; age-- > 0;)
		merger_add(merger, history->intervals[age].profile);
	return merger_finish_as_one(merger);
}

/* The rows of @name, told apart further by @key. */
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
	const struct key_list by = BY(KEY_HOLDER);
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

void history_write_details(FILE *out, const struct history *history, const struct query *query,
			   const char *name)
{
	enum key stack_key = query->by.bits & HOLDER_KEYS ? KEY_HOLDER_STACK : KEY_STACK;
	char times[4][TIME_TEXT_SIZE];
	struct profile *sum = history_sum(history);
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
	fputc('\n', out);
	write_histogram(out, &all.histogram);
	if (sum->keys & HOLDER_KEYS)
		write_parts(out, break_down(sum, query, KEY_HOLDER, name), KEY_HOLDER,
			    stats_time(&all));
	else
		fputs("Holders are tracked with -o.\n", out);
	write_parts(out, stacks, stack_key, stats_time(&all));
	stats_free(&all);
	profile_free(sum);
}
