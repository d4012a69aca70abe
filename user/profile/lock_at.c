// SPDX-License-Identifier: BSD-2-Clause
/* Names each unnamed lock after the function that waits for it most. */
#include "profile/label.h"
#include "profile/profile.h"
#include "profile/lock_id.h"

static bool has_own_name(const struct lock *lock)
{
	return lock->name && !lock_is_named_after_caller(lock);
}

/* Allocates from the map's arena: in the profile's, the sums of every interval would pile up. */
static uint64_t *sum_at(struct map *sums, const void *lock, const void *name)
{
	void **sum = map_at_pair(sums, (uintptr_t)lock, (uintptr_t)name);

	if (!*sum)
		*sum = arena_alloc(&sums->entries, sizeof(uint64_t));
	return *sum;
}

static void vote_on_name(struct profile *profile, struct map *sums, const struct subject *subject,
			 uint64_t time)
{
	const struct frame *caller = subject_caller(subject);
	struct lock *lock = (struct lock *)subject->lock;
	uint64_t *sum, *most;
	const char *name;
	char text[LABEL_SIZE];

	if (!lock || has_own_name(lock) ||
	    !typed_lock_at_label(lock->name ?: LOCK_AT, caller, text))
		return;
	name = profile_string(profile, text);
	sum = sum_at(sums, lock, name);
	most = sum_at(sums, lock, NULL);
	*sum += time;
	if (*sum >= *most) {
		*most = *sum;
		lock->name = name;
	}
}

/* For a lock in a chain, only its address and the stack on which its waiter slept are known. */
static void name_chain(struct profile *profile, struct map *sums, const struct map *by_address,
		       const struct reason *reason)
{
	const struct stack *stack = reason->stack;

	for (const struct link *link = reason->chain; link; link = link->next) {
		const struct lock *duplicate =
			map_get_lock(by_address, lock_id_by_address(link->lock));
		struct lock *lock = (struct lock *)link->lock;
		const struct subject waiter = { .stack = stack, .lock = lock };

		if (duplicate && !lock->name)
			lock->name = duplicate->name;
		else if (!duplicate && !lock->address_space)
			vote_on_name(profile, sums, &waiter, reason->time);
		stack = link->stack;
	}
}

static void name_chains(struct profile *profile, struct map *sums)
{
	struct map by_address = {};

	vec_for_each(row, &profile->blame) {
		const struct lock *lock = row->subject.lock;
		struct lock_id id = lock_id_by_address(lock);

		if (!lock || lock->address_space)
			continue;
		*map_at_lock(&by_address, id) = (void *)lock;
		id.address += INNER_RT_MUTEX_OFFSET;
		if (wait_kind_family(row->subject.type) == WAIT_RT_WRITE)
			*map_at_lock(&by_address, id) = (void *)lock;
	}
	vec_for_each(row, &profile->blame)
		vec_for_each(reason, &row->stats.reasons)
			name_chain(profile, sums, &by_address, reason);
	map_free(&by_address);
}

static bool is_outside_slabs(const struct lock *lock)
{
	return lock && !lock->caches && !lock->address_space;
}

static struct lock_id address_and_kind(const struct subject *subject)
{
	struct lock_id id = lock_id_by_address(subject->lock);

	id.kind = subject->type;
	return id;
}

static void adopt_name(const struct map *named, struct subject *subject)
{
	const struct lock *lock;

	if (!is_outside_slabs(subject->lock) || has_own_name(subject->lock))
		return;
	lock = map_get_lock(named, address_and_kind(subject));
	if (lock)
		subject->lock = lock;
}

/*
 * A hash table's lock may be recognised at only some of its call sites. Outside the slab allocator
 * an address is hardly ever reused, so the same address at other call sites is the same lock.
 */
static void share_names(struct profile *profile)
{
	struct map named = {};

	for_each_row_in(row, &profile->rows, VIEW_WAITS) {
		const struct lock *lock = row->subject.lock;

		if (is_outside_slabs(lock) && has_own_name(lock))
			*map_at_lock(&named, address_and_kind(&row->subject)) = (void *)lock;
	}
	for_each_row_in(row, &profile->rows, VIEW_WAITS)
		adopt_name(&named, &row->subject);
	vec_for_each(row, &profile->blame)
		adopt_name(&named, &row->subject);
	vec_for_each(slow, &profile->slowest)
		adopt_name(&named, &slow->subject);
	map_free(&named);
}

static void **class_taken_in(struct map *classes, const struct subject *subject)
{
	const struct frame *caller = subject_caller(subject);

	if (!caller || !caller->function)
		return NULL;
	return map_at_pair(classes, (uintptr_t)caller->function, wait_kind_lock(subject->type));
}

/*
 * A sample does not show its lock's address. If all the traced waits in the sample's caller are for
 * one class of locks, the sample gets that class. Otherwise its lock is named after the caller.
 */
static void name_sampled_locks(struct profile *profile)
{
	static const char several[] = "";
	struct map classes = {};
	char label[LABEL_SIZE];

	if (!(profile->keys & LOCK_KEYS) || !rows_count(&profile->rows, VIEW_SPINS))
		return;
	for_each_row_in(row, &profile->rows, VIEW_WAITS) {
		void **class = class_taken_in(&classes, &row->subject);
		const char *name = row->subject.lock ? row->subject.lock->name : NULL;

		if (class && name)
			*class = (void *)(*class && *class != name ? several : name);
	}
	for_each_row_in(row, &profile->rows, VIEW_SPINS) {
		void **class = class_taken_in(&classes, &row->subject);
		const char *name = class ? *class : NULL;

		if (!name || name == several)
			name = lock_at_label(subject_caller(&row->subject), label);
		row->subject.lock = profile_lock(profile, &(struct lock){ .name = name });
	}
	map_free(&classes);
}

void profile_name_locks(struct profile *profile)
{
	struct map sums = {};

	share_names(profile);
	/* The slowest waits vote with no weight: rows that have locks count them already. */
	vec_for_each(slow, &profile->slowest)
		vote_on_name(profile, &sums, &slow->subject, 0);
	for_each_row_in(row, &profile->rows, VIEW_WAITS)
		vote_on_name(profile, &sums, &row->subject, stats_time(&row->stats));
	name_chains(profile, &sums);
	name_sampled_locks(profile);
	map_free(&sums);
}
