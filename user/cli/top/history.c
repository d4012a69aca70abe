// SPDX-License-Identifier: BSD-2-Clause
#include "cli/top/history.h"

#include "profile/merge.h"

/* Bounds memory use: if the intervals have many rows, fewer intervals are kept. */
#define MAX_KEPT_ROWS 100000

const struct grouping *grouping_at(unsigned int index)
{
	static const struct grouping groupings[NR_GROUPINGS] = {
		{ "lock and caller", KEY_LIST2(KEY_CLASS, KEY_CALLER) },
		{ "lock name", KEY_LIST(KEY_CLASS) },
		{ "lock", KEY_LIST(KEY_LOCK) },
		{ "caller", KEY_LIST2(KEY_CALLER, KEY_TYPE) },
		{ "thread", KEY_LIST(KEY_THREAD) },
		{ "process", KEY_LIST(KEY_PROCESS) },
		{ "cgroup", KEY_LIST(KEY_CGROUP) },
		{ "holder", KEY_LIST(KEY_HOLDER) },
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

void history_add(struct history *history, struct profile *profile)
{
	size_t nr_rows = 0, kept = 0;

	if (history->nr == MAX_INTERVALS)
		drop_oldest(history);
	memmove(history->intervals + 1, history->intervals,
		history->nr++ * sizeof(struct interval));
	history->intervals[0] = (struct interval){ profile };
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
			const char *cell = column_text(column, subject, buffer);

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
	return merger_finish(merger);
}
