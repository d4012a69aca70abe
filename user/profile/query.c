// SPDX-License-Identifier: BSD-2-Clause
#include "profile/query.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/units.h"

/* Keys that put a wait and the waits inside it in different rows. */
#define WAIT_KEYS (STACK_KEYS | KEY_BIT(KEY_TYPE) | LOCK_KEYS)

void field_list_add(struct field_list *list, enum field field)
{
	for (unsigned int i = 0; i < list->nr; i++)
		if (list->fields[i] == field)
			return;
	list->fields[list->nr++] = field;
}

uint32_t query_needs(const struct query *query)
{
	return query->by.bits | (query->functions.nr ? KEY_BIT(KEY_STACK) : 0) |
	       (query->lock_names.nr ? KEY_BIT(KEY_LOCK) : 0) | (query->with_sites ? SITE_KEYS : 0);
}

static bool stack_passes(const struct query *query, const struct stack *stack)
{
	if (!query->functions.nr || !stack)
		return true;
	for (uint32_t i = 0; i < stack->nr; i++)
		vec_for_each(part, &query->functions)
			if (stack->frames[i]->function && strstr(stack->frames[i]->function, *part))
				return true;
	return false;
}

static bool has_word(const char *words, const char *word)
{
	size_t length = strlen(word);

	for (; words; words = strchr(words, ' ') ? strchr(words, ' ') + 1 : NULL)
		if (!strncmp(words, word, length) && (!words[length] || words[length] == ' '))
			return true;
	return false;
}

static bool names_lock(const char *name, const struct subject *subject)
{
	const struct frame *caller = subject_caller(subject);

	if (*name == '&')
		return has_word(subject->lock->caches, name + 1);
	if (starts_with(name, LOCK_AT))
		return caller && caller->function &&
		       is_function(caller->function, name + strlen(LOCK_AT));
	return subject->lock->name && !strcmp(subject->lock->name, name);
}

static void select_lock(struct map *locks, const struct query *query, const struct subject *subject)
{
	const struct lock *lock = subject->lock;
	bool selected = false;

	if (!lock)
		return;
	vec_for_each(range, &query->lock_ranges)
		selected |= lock->address >= range->start && lock->address < range->end;
	vec_for_each(name, &query->lock_names)
		selected |= names_lock(*name, subject);
	if (selected)
		*map_at_number(locks, (uintptr_t)lock) = (void *)lock;
}

static bool filters_locks(const struct query *query)
{
	return query->lock_names.nr || query->lock_ranges.nr;
}

/* "lock@function" takes all waits for a lock that is taken there, so the locks come first. */
static void select_locks(struct map *locks, const struct query *query,
			 const struct profile *profile)
{
	if (!filters_locks(query))
		return;
	vec_for_each(row, &profile->rows)
		select_lock(locks, query, &row->subject);
	vec_for_each(slow, &profile->slowest)
		select_lock(locks, query, &slow->subject);
}

static bool passes(const struct query *query, const struct map *locks,
		   const struct subject *subject)
{
	return stack_passes(query, subject->stack) &&
	       (!filters_locks(query) || !subject->lock ||
		map_get_number(locks, (uintptr_t)subject->lock));
}

static void group(struct result *result, const struct query *query, struct profile *profile,
		  const struct map *locks)
{
	const struct rows *rows = result_has_holders(result) ? &profile->blame : &profile->rows;
	struct map groups = {};

	vec_for_each(row, rows) {
		struct subject subject = row->subject;
		struct key_value values[NR_KEYS];
		void **number;

		if (!passes(query, locks, &subject))
			continue;
		if ((filters_locks(query) && !subject.lock) ||
		    (query->functions.nr && !subject.stack))
			subject = (struct subject){ .lost = WAITER_KEYS };
		for (unsigned int i = 0; i < query->by.nr; i++)
			values[i] = key_value(profile, query->by.keys[i], &subject);
		number = map_at(&groups, values, query->by.nr * sizeof(*values));
		if (!*number) {
			vec_push(&result->rows, (struct row){ .subject = subject });
			*number = (void *)result->rows.nr;
		}
		stats_merge(&result->rows.items[(size_t)*number - 1].stats, &row->stats);
	}
	map_free(&groups);
}

/* A row that holds both a wait and the waits inside it counts their common time once. */
static void drop_overlap(struct stats *stats)
{
	stats->total = stats_own_time(stats);
	stats->spin = MIN(stats->spin - MIN(stats->spin, stats->overlap_spin), stats->total);
	stats->overlap = stats->overlap_spin = 0;
}

static int compare_rows(const void *left, const void *right, void *fields)
{
	const struct stats *a = &((const struct row *)left)->stats;
	const struct stats *b = &((const struct row *)right)->stats;
	const struct field_list *sort = fields;

	for (unsigned int i = 0; i < sort->nr; i++) {
		uint64_t x = field_value(sort->fields[i], a), y = field_value(sort->fields[i], b);

		if (x != y)
			return order_of(y, x);
	}
	return order_of(b->total, a->total);
}

static int compare_blocked(const void *left, const void *right)
{
	const struct blocked *a = left, *b = right;

	return order_of(b->at_least, a->at_least)			  ?:
		       order_of((uintptr_t)a->stack, (uintptr_t)b->stack) ?:
		       order_of(a->thread->pid, b->thread->pid);
}

static int compare_spins(const void *a, const void *b)
{
	return order_of(((const struct spin *)b)->samples, ((const struct spin *)a)->samples);
}

static void group_spins(struct result *result, const struct query *query, struct profile *profile)
{
	enum key key = key_list_has(&query->by, KEY_STACK) ? KEY_STACK : KEY_CALLER;
	struct map groups = {};

	vec_for_each(spin, &profile->spinning.spins) {
		const struct key_value values[] = {
			key_value(profile, key, &(struct subject){ .stack = spin->stack }),
			{ { spin->type } }
		};
		void **number = map_at(&groups, values, sizeof(values));

		if (!stack_passes(query, spin->stack))
			continue;
		if (!*number) {
			vec_push(&result->spins, (struct spin){ spin->stack, 0, spin->type });
			*number = (void *)result->spins.nr;
		}
		result->spins.items[(size_t)*number - 1].samples += spin->samples;
	}
	map_free(&groups);
	vec_sort(&result->spins, compare_spins);
	if (query->limit)
		result->spins.nr = MIN(result->spins.nr, query->limit);
}

static struct result *query_sites(const struct query *query, struct profile *profile)
{
	struct query sites = *query;

	sites.by = (struct key_list){};
	sites.with_sites = false;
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
	result->by = query->by;
	select_locks(&locks, query, profile);
	group(result, query, profile, &locks);
	result->slowest.limit = query->nr_slowest;
	vec_for_each(slow, &profile->slowest)
		if (passes(query, &locks, &slow->subject))
			slowest_add(&result->slowest, slow);
	map_free(&locks);
	if (query->with_sites)
		result->sites = query_sites(query, profile);
	vec_for_each(row, &result->rows) {
		if (!(query->by.bits & WAIT_KEYS))
			drop_overlap(&row->stats);
		reasons_sort(&row->stats.reasons);
		result->own_time += stats_own_time(&row->stats);
		result->unfinished += row->stats.unfinished;
	}
	if (result->rows.nr)
		qsort_r(result->rows.items, result->rows.nr, sizeof(struct row), compare_rows,
			(void *)&query->sort);
	vec_for_each(blocked, &profile->blocked)
		if (stack_passes(query, blocked->stack))
			vec_push(&result->blocked, *blocked);
	vec_sort(&result->blocked, compare_blocked);
	group_spins(result, query, profile);
	while (query->limit && result->rows.nr > query->limit)
		stats_free(&result->rows.items[--result->rows.nr].stats);
	return result;
}

void result_free(struct result *result)
{
	if (!result)
		return;
	vec_for_each(row, &result->rows)
		stats_free(&row->stats);
	vec_free(&result->rows);
	vec_free(&result->blocked);
	vec_free(&result->spins);
	vec_free(&result->slowest);
	result_free(result->sites);
	free(result);
}

double result_share(const struct result *result, uint64_t ns)
{
	return result->own_time ? 100.0 * (double)ns / (double)result->own_time : 0;
}

uint64_t result_spin_time(const struct result *result, uint64_t samples)
{
	return samples ? samples * NS_PER_SEC / result->profile->spinning.hz : 0;
}
