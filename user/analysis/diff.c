// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/diff.h"

#include <math.h>
#include <string.h>

double diff_rate(const struct diff *diff, enum side side, uint64_t amount)
{
	return profile_rate(diff->results[side]->profile, amount);
}

double percent_change(double before, double after)
{
	if (before > 0)
		return 100 * (after - before) / before;
	return after > 0 ? INFINITY : 0;
}

static void add_side(struct diff *diff, enum side side, struct map *indexes)
{
	char buffer[LABEL_SIZE];

	vec_for_each(row, &diff->results[side]->rows) {
		struct change change = {};
		struct stats plain = row->stats;
		void **slot;

		for (unsigned int i = 0; i < diff->by.nr; i++)
			change.labels[i] = map_intern_string(
				&diff->strings, key_label(diff->by.keys[i], &row->subject, buffer));
		slot = map_at(indexes, change.labels, diff->by.nr * sizeof(*change.labels));
		if (!*slot) {
			vec_push(&diff->changes, change);
			*slot = (void *)diff->changes.nr;
		}
		stats_merge(&diff->changes.items[(size_t)*slot - 1].sides[side], &plain);
		plain.total = stats_own_time(&plain);
		stats_merge(&diff->total.sides[side], &plain);
	}
}

static void weigh(struct diff *diff, struct change *change)
{
	double all = diff_rate(diff, BEFORE, diff->total.sides[BEFORE].total);

	change->more_waiting = diff_rate(diff, AFTER, change->sides[AFTER].total) -
			       diff_rate(diff, BEFORE, change->sides[BEFORE].total);
	if (percent_change(all, all + change->more_waiting) <= diff->regression)
		return;
	diff->regression = percent_change(all, all + change->more_waiting);
	memcpy(diff->regressed, change->labels, sizeof(diff->regressed));
}

static int compare_changes(const void *a, const void *b)
{
	return order_of(fabs(((const struct change *)b)->more_waiting),
			fabs(((const struct change *)a)->more_waiting));
}

static void change_free(struct change *change)
{
	for (int side = 0; side < NR_SIDES; side++)
		stats_free(&change->sides[side]);
}

struct diff *diff_new(const struct query *query, struct profile *profiles[NR_SIDES])
{
	struct diff *diff = xcalloc(1, sizeof(*diff));
	struct map indexes = {};

	diff->by = query->by;
	for (int side = 0; side < NR_SIDES; side++) {
		struct query all = *query;

		all.limit = 0;
		diff->results[side] = query_run(&all, profiles[side]);
		add_side(diff, side, &indexes);
	}
	map_free(&indexes);
	weigh(diff, &diff->total);
	vec_for_each(change, &diff->changes)
		weigh(diff, change);
	vec_sort(&diff->changes, compare_changes);
	diff->nr_changes = diff->changes.nr;
	while (query->limit && diff->changes.nr > query->limit)
		change_free(&diff->changes.items[--diff->changes.nr]);
	return diff;
}

void diff_free(struct diff *diff)
{
	vec_for_each(change, &diff->changes)
		change_free(change);
	change_free(&diff->total);
	for (int side = 0; side < NR_SIDES; side++)
		result_free(diff->results[side]);
	vec_free(&diff->changes);
	map_free(&diff->strings);
	free(diff);
}
