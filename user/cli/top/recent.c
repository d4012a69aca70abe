// SPDX-License-Identifier: BSD-2-Clause
#include "cli/top/recent.h"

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

static void free_times(struct recent *recent, size_t from_age)
{
	for (size_t age = from_age; age < MAX_INTERVALS; age++)
		for (int i = 0; i < NR_GROUPINGS; i++)
			map_free(&recent->times[age][i]);
}

void recent_add(struct recent *recent, struct profile *profile)
{
	history_add(&recent->history, profile);
	history_trim(&recent->history, MAX_INTERVALS, UINT64_MAX);
	free_times(recent, recent->history.intervals.nr - 1);
	memmove(recent->times + 1, recent->times, sizeof(recent->times) - sizeof(*recent->times));
	memset(recent->times, 0, sizeof(*recent->times));
}

void recent_free(struct recent *recent)
{
	history_free(&recent->history);
	free_times(recent, 0);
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

uint64_t recent_time(struct recent *recent, const struct query *query, unsigned int grouping,
		     size_t age, const char *name)
{
	struct map *times = &recent->times[age][grouping];
	char text[ESCAPED_CELL_SIZE];

	if (age >= recent->history.intervals.nr)
		return 0;
	if (!times->nr) {
		struct result *result = query_run(query, history_at(&recent->history, age));

		vec_for_each(row, &result->rows) {
			row_name(&query->by, &row->subject, text);
			*map_at(times, text, strlen(text)) = (void *)stats_time(&row->stats);
		}
		result_free(result);
	}
	return (uintptr_t)map_get(times, name, strlen(name));
}
