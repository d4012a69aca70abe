// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/diff.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/spread.h"
#include "base/units.h"

/* A change of up to this many standard errors is within noise. */
#define NOISE_WIDTH 2

/* A single stall inflates the variance too, so a rise by more than this factor is never noise. */
#define MAX_NOISE_FACTOR 10

/* A wait is counted in the second in which it ends, so one this long distorts the variance. */
#define LONG_WAIT NS_PER_SEC

/* A tolerance, in tasks: the times of two tasks that are blocked throughout can differ slightly. */
#define LEAST_BLOCKED 0.01

/* With two decimals, any larger fall would read as -100%, which means a fall to zero. */
#define LARGEST_FALL (-99.99)

double diff_rate(const struct diff *diff, enum side side, uint64_t amount)
{
	return profile_rate(diff->results[side]->profile, amount);
}

double percent_change(double before, double after)
{
	if (before <= 0)
		return after > 0 ? INFINITY : 0;
	return after > 0 ? MAX(100 * (after - before) / before, LARGEST_FALL) : -100;
}

bool change_is_noise(const struct diff *diff, const struct change *change)
{
	double before = diff_rate(diff, BEFORE, change->sides[BEFORE].total);

	return diff->knows_noise && !change->has_blocked &&
	       MAX(change->sides[BEFORE].max, change->sides[AFTER].max) < LONG_WAIT &&
	       before + change->more_waiting <= MAX_NOISE_FACTOR * before &&
	       change->more_waiting * change->more_waiting <=
		       NOISE_WIDTH * NOISE_WIDTH * change->variance;
}

static void label_change(struct diff *diff, const struct subject *subject, struct change *change)
{
	char buffer[LABEL_SIZE];

	for (unsigned int i = 0; i < diff->by.nr; i++)
		change->labels[i] = map_intern_string(&diff->strings,
						      key_label(diff->by.keys[i], subject, buffer));
}

/* The row's index plus 1, or 0 if there is none. */
static size_t find_change(struct diff *diff, const struct subject *subject)
{
	struct change change = {};

	label_change(diff, subject, &change);
	return (size_t)map_get(&diff->indexes, change.labels, diff->by.nr * sizeof(*change.labels));
}

static struct change *add_waits(struct diff *diff, enum side side, const struct subject *subject,
				struct stats stats)
{
	struct change change = {};
	void **slot;

	label_change(diff, subject, &change);
	slot = map_at(&diff->indexes, change.labels, diff->by.nr * sizeof(*change.labels));
	if (!*slot) {
		vec_push(&diff->changes, change);
		*slot = (void *)diff->changes.nr;
	}
	stats_merge(&diff->changes.items[(size_t)*slot - 1].sides[side], &stats);
	stats.total = stats_own_time(&stats);
	stats_merge(&diff->total.sides[side], &stats);
	return &diff->changes.items[(size_t)*slot - 1];
}

static void add_side(struct diff *diff, enum side side)
{
	vec_for_each(row, &diff->results[side]->rows)
		add_waits(diff, side, &row->subject, row->stats);
}

/* The tasks that were blocked before tracing, and have the same labels. */
struct blocked_tasks {
	struct subject subject;
	double average[NR_SIDES]; /* how many were blocked, averaged over the trace */
};

struct all_blocked {
	vec(struct blocked_tasks) groups;
	struct map indexes; /* by labels, plus 1 */
};

static void count_blocked(struct diff *diff, enum side side, struct all_blocked *all)
{
	struct profile *profile = diff->results[side]->profile;

	vec_for_each(blocked, &diff->results[side]->blocked) {
		struct subject subject = blocked->subject;
		struct change change = {};
		void **index;

		if (!subject.lock)
			subject.lock = profile_lock(profile, &(struct lock){});
		label_change(diff, &subject, &change);
		index = map_at(&all->indexes, change.labels, diff->by.nr * sizeof(*change.labels));
		if (!*index) {
			vec_push(&all->groups, (struct blocked_tasks){ .subject = subject });
			*index = (void *)all->groups.nr;
		}
		all->groups.items[(size_t)*index - 1].average[side] +=
			profile_rate(profile, blocked_time(profile, blocked)) / NS_PER_SEC;
	}
}

/*
 * A program that hung before the trace has no rows, and shows only as blocked tasks. Only one side's
 * excess is added, or a daemon that is always blocked would make every change seem small.
 */
static void add_blocked(struct diff *diff)
{
	struct all_blocked all = {};

	count_blocked(diff, BEFORE, &all);
	count_blocked(diff, AFTER, &all);
	vec_for_each(group, &all.groups) {
		enum side side = group->average[AFTER] > group->average[BEFORE] ? AFTER : BEFORE;
		double excess = fabs(group->average[AFTER] - group->average[BEFORE]);
		double duration = (double)diff->results[side]->profile->duration;
		long nr = lround(ceil(excess - LEAST_BLOCKED));
		struct stats stats = { .unfinished = nr };
		struct span span = {};

		if (!nr)
			continue;
		span.total = (uint64_t)(duration * excess / (double)nr);
		for (long i = 0; i < nr; i++)
			stats_add_wait(&stats, &span);
		add_waits(diff, side, &group->subject, stats)->has_blocked = true;
		diff->total.has_blocked = true;
		stats_free(&stats);
	}
	vec_free(&all.groups);
	map_free(&all.indexes);
}

static void add_main_locks(struct diff *diff, enum side side)
{
	struct query query = diff->results[side]->query;
	char buffer[LABEL_SIZE];
	struct result *result;

	key_list_add(&query.by, KEY_CLASS);
	result = query_run(&query, diff->results[side]->profile);
	vec_for_each(row, &result->rows) {
		struct change *change = &diff->changes.items[find_change(diff, &row->subject) - 1];

		if (row->stats.total > change->main_lock_time) {
			change->main_lock_time = row->stats.total;
			change->main_lock = map_intern_string(
				&diff->strings, key_label(KEY_CLASS, &row->subject, buffer));
		}
	}
	result_free(result);
}

/* Spread 0 is the total's, and spread i + 1 is row i's. Returns false if the noise is not known. */
static bool add_variances(struct diff *diff, enum side side)
{
	const struct result *whole = diff->results[side];
	struct spreads *spreads;
	bool is_known;

	if (!query_fits_intervals(&whole->query, whole->profile))
		return false;
	spreads = spreads_new(1 + diff->changes.nr, whole->profile->duration);
	vec_for_each(interval, &whole->profile->intervals) {
		struct result *result = query_run(&whole->query, interval->part);

		spreads_add(spreads, 0, result->own_time);
		vec_for_each(row, &result->rows) {
			size_t index = find_change(diff, &row->subject);

			if (index)
				spreads_add(spreads, index, row->stats.total);
		}
		spreads_advance(spreads, interval->part->duration);
		result_free(result);
	}
	is_known = spreads_are_known(spreads);
	if (is_known) {
		diff->total.variance += spreads_variance(spreads, 0);
		for (size_t i = 0; i < diff->changes.nr; i++)
			diff->changes.items[i].variance += spreads_variance(spreads, i + 1);
	}
	spreads_free(spreads);
	return is_known;
}

static uint64_t count_rows_by(const struct result *whole, enum key key)
{
	struct query query = { .by = KEY_LIST(key), .filter = whole->query.filter };
	struct result *result;
	uint64_t nr;

	if (!(whole->profile->keys & KEY_BIT(key)))
		return 1;
	result = query_run(&query, whole->profile);
	nr = result->nr_rows;
	result_free(result);
	return MAX(nr, 1);
}

/* Without a budget this errs on the low side, so that no wait seems smaller than it is. */
static uint64_t thread_time(const struct result *result)
{
	if (result->profile->budget.is_kept)
		return budget_busy(&result->budget.all);
	return result->profile->duration *
	       MIN(count_rows_by(result, KEY_THREAD), count_rows_by(result, KEY_CPU));
}

/* Sets more_waiting, and tracks the worst regression. @floor is in ns, or negative for none. */
static void weigh(struct diff *diff, struct change *change, double floor)
{
	double all = diff_rate(diff, BEFORE, diff->total.sides[BEFORE].total);

	change->more_waiting = diff_rate(diff, AFTER, change->sides[AFTER].total) -
			       diff_rate(diff, BEFORE, change->sides[BEFORE].total);
	if (floor >= 0 &&
	    (change_is_noise(diff, change) || (double)change->sides[AFTER].total < floor))
		return;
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

struct diff *diff_new(const struct query *query, struct profile *profiles[NR_SIDES],
		      double noise_floor)
{
	struct diff *diff = xcalloc(1, sizeof(*diff));
	double floor = -1;

	diff->by = query->by;
	diff->has_locks = (query->by.bits & STACK_KEYS) && !(query->by.bits & LOCK_KEYS) &&
			  (profiles[BEFORE]->keys & profiles[AFTER]->keys & KEY_BIT(KEY_CLASS));
	for (int side = 0; side < NR_SIDES; side++) {
		struct query all = *query;

		all.limit = 0;
		diff->results[side] = query_run(&all, profiles[side]);
		add_side(diff, side);
		if (diff->has_locks)
			add_main_locks(diff, side);
	}
	if (!profiles[BEFORE]->lacks_blocked && !profiles[AFTER]->lacks_blocked)
		add_blocked(diff);
	diff->knows_noise = add_variances(diff, BEFORE) && add_variances(diff, AFTER);
	map_free(&diff->indexes);
	if (noise_floor >= 0)
		floor = noise_floor / 100 * (double)thread_time(diff->results[AFTER]);
	weigh(diff, &diff->total, floor);
	vec_for_each(change, &diff->changes)
		weigh(diff, change, floor);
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
