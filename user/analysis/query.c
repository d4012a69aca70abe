// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/query.h"

#include <sys/param.h>

#include "base/units.h"
#include "profile/intervals.h"
#include "profile/lock_id.h"

/* Keys that put a wait and the waits nested in it in different rows. */
#define WAIT_KEYS (STACK_KEYS | KEY_BIT(KEY_TYPE) | LOCK_KEYS)

/* A busy machine always has some blocked task, so those that wake sooner than this are not listed. */
#define LONG_BLOCKED (100 * NS_PER_MS)

void field_list_add(struct field_list *list, enum field field)
{
	for (unsigned int i = 0; i < list->nr; i++)
		if (list->fields[i] == field)
			return;
	list->fields[list->nr++] = field;
}

uint32_t query_needs(const struct query *query)
{
	return query->by.bits | filter_needs(&query->filter) | (query->with_sites ? SITE_KEYS : 0);
}

bool query_fits_intervals(const struct query *query, const struct profile *profile)
{
	uint32_t needs = query_needs(query) |
			 (filter_needs_instances(&query->filter) ? KEY_BIT(KEY_LOCK) : 0);

	return profile->intervals.nr && !(needs & profile->keys & ~intervals_keys(profile));
}

/* Within one profile, two subjects agree on a key if and only if these are equal. */
union grouping_value {
	struct lock_id lock;
	struct {
		const void *object;
		uint64_t number;
	};
};

/* Locking functions are not shown, so stacks that differ only in those are grouped together. */
static const struct stack *shown_part(struct profile *profile, const struct stack *stack)
{
	return profile_stack(profile, stack->frames + stack->shown, stack->nr - stack->shown, 0,
			     stack->caller - stack->shown);
}

static union grouping_value grouping_value_of(struct profile *profile, enum key key,
					      const struct subject *subject)
{
	const struct key_value value = key_get(key, subject);
	union grouping_value result = { .lock = {} };

	result.object = value.object;
	result.number = value.number;
	if (value.placeholder) {
		result.object = value.placeholder;
		result.number = UINT64_MAX;
	} else if (value.shape == VALUE_CALLER || value.shape == VALUE_SITE) {
		result.object = stack_caller(value.stack);
	} else if (value.shape == VALUE_STACK) {
		result.object = shown_part(profile, value.stack);
		result.number = 0;
	} else if (value.shape == VALUE_LOCK) {
		result.lock = lock_id_of(value.lock, value.number, NULL);
	} else if (value.shape == VALUE_CLASS) {
		result.object = value.lock->name;
		result.number = wait_kind_lock(value.number);
	}
	return result;
}

/* A row that contains both a wait and the waits nested in it counts their overlap once. */
static void drop_overlap(struct stats *stats)
{
	stats->total = stats_own_time(stats);
	stats->spin = MIN(stats->spin - MIN(stats->spin, stats->overlap_spin), stats->total);
	stats->overlap = stats->overlap_spin = 0;
}

static void add_to_group(struct row *group, const struct query *query, const struct row *row)
{
	uint32_t keys = query->by.bits | filter_needs(&query->filter);
	struct stats stats = row->stats;

	/* Only the type separates a reader's wait from its nested wait for the inner rt-mutex. */
	if (row->subject.type == WAIT_RT_READ && !key_list_has(&query->by, KEY_TYPE))
		drop_overlap(&stats);
	if (wait_kind_info(group->subject.type)->outer == wait_kind_family(row->subject.type) &&
	    row->subject.type != WAIT_UNKNOWN)
		group->subject.type = row->subject.type;
	stats.estimated = estimated_time(&stats, row->subject.type, keys);
	stats_merge(&group->stats, &stats);
}

static void group(struct result *result, const struct query *query, struct profile *profile,
		  const struct map *locks)
{
	const struct rows *rows = result_has_holders(result) ? &profile->blame : &profile->rows;
	struct map groups = {};

	for_each_row_in(row, rows, VIEW_WAITS) {
		struct subject subject = row->subject;
		union grouping_value values[MAX_KEYS];
		struct stats *stats;
		enum match match = filter_match(&query->filter, locks, &subject);

		if (match == MATCH_NO)
			continue;
		if (match == MATCH_UNKNOWN)
			subject = (struct subject){ .host = subject.host, .lost = WAITER_KEYS };
		if (holder_is_handover(subject.holder) && !query->shows_handover)
			subject.holder = NULL;
		for (unsigned int i = 0; i < query->by.nr; i++)
			values[i] = grouping_value_of(profile, query->by.keys[i], &subject);
		stats = rows_at(&result->rows, &groups, values, query->by.nr * sizeof(*values),
				&subject);
		add_to_group(row_of(stats), query, row);
	}
	map_free(&groups);
}

/* Never uses the blame rows, which count a wait once for each of its holders. */
static void count_unfinished(struct result *result, const struct map *locks)
{
	for_each_row_in(row, &result->profile->rows, VIEW_WAITS) {
		const struct stats *stats = &row->stats;

		if (!stats->unfinished ||
		    filter_match(&result->query.filter, locks, &row->subject) == MATCH_NO)
			continue;
		result->unfinished += stats->unfinished;
		result->unfinished_time += MIN(stats->total, stats->unfinished * stats->max);
	}
}

/* Includes open waits, so that a hang does not sort last just because it has not ended. */
static uint64_t sort_value(enum field field, const struct stats *stats)
{
	return field == FIELD_WAIT_TOTAL ? stats_time(stats) : field_value(field, stats);
}

static int compare_rows(const void *left, const void *right, void *fields)
{
	const struct stats *a = &((const struct row *)left)->stats;
	const struct stats *b = &((const struct row *)right)->stats;
	const struct field_list *sort = fields;

	for (unsigned int i = 0; i < sort->nr; i++) {
		uint64_t x = sort_value(sort->fields[i], a), y = sort_value(sort->fields[i], b);

		if (x != y)
			return order_of(y, x);
	}
	return order_of(b->total, a->total);
}

static uint64_t stack_hash(const struct row *blocked)
{
	const struct stack *stack = blocked->subject.stack;
	uint64_t sum = 0;

	for (uint32_t i = 0; stack && i < stack->nr; i++)
		sum = 31 * sum + stack->frames[i]->address;
	return sum;
}

static int compare_blocked(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->stats.total != b->stats.total)
		return order_of(b->stats.total, a->stats.total);
	if (stack_hash(a) != stack_hash(b))
		return order_of(stack_hash(a), stack_hash(b));
	return order_of(a->subject.thread->pid, b->subject.thread->pid);
}

/* A task that is blocked in the kernel has no known lock or type, so filters on those let it pass. */
static bool is_blocked_wanted(const struct query *query, const struct map *locks,
			      struct subject subject)
{
	subject.lost = subject.lock ? 0 : LOCK_KEYS | KEY_BIT(KEY_TYPE);
	return filter_match(&query->filter, locks, &subject) != MATCH_NO;
}

static void select_blocked(struct result *result, const struct map *locks)
{
	for_each_row_in(row, &result->profile->rows, VIEW_BLOCKED) {
		bool is_brief = !row->stats.unfinished && row->stats.total < LONG_BLOCKED;

		if ((result->query.has_all_blocked || !is_brief) &&
		    is_blocked_wanted(&result->query, locks, row->subject))
			rows_add_copy(&result->blocked, row);
	}
	vec_sort(&result->blocked, compare_blocked);
}

static void select_deadlocks(struct result *result, const struct map *locks)
{
	struct rows all = {};

	for_each_row_in(step, &result->profile->rows, VIEW_DEADLOCKS)
		rows_add_copy(&all, step);
	for_each_cycle(first, &all) {
		const struct row *end = cycle_end(&all, first);
		bool is_wanted = false;

		for (const struct row *step = first; step < end; step++)
			is_wanted |= is_blocked_wanted(&result->query, locks, step->subject);
		for (const struct row *step = first; is_wanted && step < end; step++)
			rows_add_copy(&result->deadlocks, step);
	}
	rows_free(&all);
}

static int compare_totals(const void *a, const void *b)
{
	return order_of(((const struct row *)b)->stats.total, ((const struct row *)a)->stats.total);
}

/* Adds @row to the group of its type and of @key, which is a stack or a caller. */
static void group_by_stack(struct rows *groups, struct map *indexes, struct profile *profile,
			   enum key key, const struct row *row)
{
	const struct subject subject = { .stack = row->subject.stack, .type = row->subject.type };
	const union grouping_value values[] = { grouping_value_of(profile, key, &subject),
						grouping_value_of(profile, KEY_TYPE, &subject) };

	stats_merge(rows_at(groups, indexes, values, sizeof(values), &subject), &row->stats);
}

/* An unclassified sleep could be for any lock or type, so filters on those let it pass. */
static void group_unclassified(struct result *result, enum row_view view,
			       struct unclassified *sleeps)
{
	struct map indexes = {};

	for_each_row_in(row, &result->profile->rows, view) {
		struct subject subject = row->subject;

		subject.lost |= LOCK_KEYS | KEY_BIT(KEY_TYPE);
		if (filter_match(&result->query.filter, NULL, &subject) == MATCH_NO)
			continue;
		group_by_stack(&sleeps->rows, &indexes, result->profile, KEY_STACK, row);
		sleeps->count += row->stats.count;
		sleeps->time += row->stats.total;
	}
	map_free(&indexes);
	vec_sort(&sleeps->rows, compare_totals);
	rows_truncate(&sleeps->rows, result->query.limit ?: SIZE_MAX);
}

static void group_spins(struct result *result, const struct map *locks)
{
	enum key key = key_list_has(&result->by, KEY_STACK) ? KEY_STACK : KEY_CALLER;
	struct map indexes = {};

	for_each_row_in(row, &result->profile->rows, VIEW_SPINS)
		if (filter_match(&result->query.filter, locks, &row->subject) == MATCH_YES)
			group_by_stack(&result->spins, &indexes, result->profile, key, row);
	map_free(&indexes);
	vec_sort(&result->spins, compare_totals);
	rows_truncate(&result->spins, result->query.limit ?: SIZE_MAX);
}

static struct result *query_sites(const struct query *query, struct profile *profile)
{
	struct query sites = *query;

	sites.by = (struct key_list){};
	sites.with_sites = false;
	sites.nr_slowest = 0;
	key_list_add(&sites.by, KEY_TYPE);
	key_list_add(&sites.by, KEY_HOLDER_SITE);
	key_list_add(&sites.by, KEY_HOLDER_STACK);
	return query_run(&sites, profile);
}

struct result *query_run(const struct query *query, struct profile *profile)
{
	struct result *result = xcalloc(1, sizeof(*result));
	struct map locks = {};

	result->profile = profile;
	result->query = *query;
	result->by = query->by;
	filter_find_locks(&query->filter, profile, &locks);
	group(result, query, profile, &locks);
	count_unfinished(result, &locks);
	result->slowest.limit = query->nr_slowest;
	vec_for_each(slow, &profile->slowest)
		if (filter_match(&query->filter, &locks, &slow->subject) != MATCH_NO)
			slowest_add(&result->slowest, slow);
	select_blocked(result, &locks);
	group_spins(result, &locks);
	select_deadlocks(result, &locks);
	if (profile->stall.trigger && is_blocked_wanted(query, &locks, profile->stall.wait.subject))
		result->stall = &profile->stall;
	map_free(&locks);
	if (query->with_sites)
		result->sites = query_sites(query, profile);
	vec_for_each(row, &result->rows) {
		if (!(query->by.bits & WAIT_KEYS))
			drop_overlap(&row->stats);
		reasons_sort(&row->stats.reasons);
		result->own_time += stats_own_time(&row->stats);
		result->count += row->stats.count;
		result->nr_rows++;
	}
	if (result->rows.nr)
		qsort_r(result->rows.items, result->rows.nr, sizeof(struct row), compare_rows,
			(void *)&query->sort);
	group_unclassified(result, VIEW_FUTEX_SLEEPS, &result->futex_sleeps);
	group_unclassified(result, VIEW_KERNEL_SLEEPS, &result->kernel_sleeps);
	budget_summarize(&result->budget, profile, &query->filter,
			 key_list_has(&query->by, KEY_THREAD));
	rows_truncate(&result->rows, query->limit ?: SIZE_MAX);
	return result;
}

void result_free(struct result *result)
{
	if (!result)
		return;
	rows_free(&result->rows);
	rows_free(&result->blocked);
	rows_free(&result->spins);
	rows_free(&result->deadlocks);
	rows_free(&result->futex_sleeps.rows);
	rows_free(&result->kernel_sleeps.rows);
	vec_free(&result->budget.groups);
	vec_free(&result->slowest);
	result_free(result->sites);
	free(result);
}

double result_share(const struct result *result, uint64_t ns)
{
	return percent_of(ns, result->own_time);
}

void result_truncate_by_group(struct result *result, size_t limit, size_t nr_groups)
{
	struct rows groups = {}, kept = {};
	struct map indexes = {}, is_first = {};
	unsigned int nr_keys = result->by.nr - 1;

	vec_for_each(row, &result->rows) {
		union grouping_value values[MAX_KEYS];

		for (unsigned int i = 0; i < nr_keys; i++)
			values[i] = grouping_value_of(result->profile, result->by.keys[i],
						      &row->subject);
		rows_at(&groups, &indexes, values, nr_keys * sizeof(*values), &row->subject)
			->total += stats_time(&row->stats);
	}
	vec_sort(&groups, compare_totals);
	rows_truncate(&groups, nr_groups);
	vec_for_each(group, &groups)
		*map_at(&is_first, &group->subject, sizeof(group->subject)) = group;
	vec_for_each(row, &result->rows)
		if (kept.nr < limit || map_get(&is_first, &row->subject, sizeof(row->subject)))
			rows_add_copy(&kept, row);
	rows_free(&result->rows);
	result->rows = kept;
	rows_free(&groups);
	map_free(&indexes);
	map_free(&is_first);
}
