// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/lock_groups.h"

#include "analysis/hang.h"
#include "base/units.h"
#include "profile/lock_id.h"

/* The percentage of its class's waiting that a lock needs to get a group of its own. */
#define LEAST_SHARE 5

struct class_total {
	uint64_t time;
};

struct instance {
	struct class_total *class;
	uint64_t time;
	bool is_hung;
	const void *group;
};

struct instances {
	vec(struct instance *) all;
	struct map classes;
};

static struct group_key class_key(const struct subject *subject)
{
	const struct lock *lock = subject->lock;
	const void *name = NULL;

	if (lock)
		name = lock->class ? lock->class->name : lock->name;
	return (struct group_key){ .name = name ?: subject_caller(subject),
				   .type = wait_kind_lock(subject->type) };
}

static struct lock_id lock_of(const struct subject *subject)
{
	return lock_id_of(subject->lock, subject->type, subject->process);
}

static void add_waiting(struct lock_groups *groups, struct instances *instances,
			const struct subject *subject, uint64_t time, bool is_hung)
{
	const struct group_key key = class_key(subject);
	void **class = map_at(&instances->classes, &key, sizeof(key)), **of_any_process;
	struct instance **instance;

	if (!*class)
		*class = arena_alloc(&groups->arena, sizeof(struct class_total));
	((struct class_total *)*class)->time += time;
	if (!subject->lock)
		return;
	instance = (struct instance **)map_at_lock(&groups->instances, lock_of(subject));
	if (!*instance) {
		*instance = arena_alloc(&groups->arena, sizeof(**instance));
		(*instance)->class = *class;
		vec_push(&instances->all, *instance);
	}
	(*instance)->time += time;
	(*instance)->is_hung |= is_hung;
	/* The links of a chain look locks up without a process. */
	of_any_process =
		map_at_lock(&groups->instances, lock_id_of(subject->lock, subject->type, NULL));
	if (!*of_any_process)
		*of_any_process = *instance;
}

void lock_groups_init(struct lock_groups *groups, const struct result *waits, uint64_t least)
{
	const struct profile *profile = waits->profile;
	struct instances instances = {};

	*groups = (struct lock_groups){};
	vec_for_each(row, &waits->rows)
		add_waiting(groups, &instances, &row->subject, stats_time(&row->stats),
			    hang_of_row(profile, row).threads);
	vec_for_each(blocked, &waits->blocked)
		add_waiting(groups, &instances, &blocked->subject, blocked_time(profile, blocked),
			    hang_of_blocked(profile, blocked).threads);
	vec_for_each(each, &instances.all) {
		struct instance *instance = *each;

		if (percent_of(instance->time, instance->class->time) >= LEAST_SHARE &&
		    (instance->time >= least || instance->is_hung))
			instance->group = instance;
		else if (instance->is_hung) /* There may be thousands, so they share a group. */
			instance->group = instance->class;
	}
	vec_free(&instances.all);
	map_free(&instances.classes);
}

void lock_groups_free(struct lock_groups *groups)
{
	map_free(&groups->instances);
	map_free(&groups->joined);
	arena_free(&groups->arena);
}

struct group_key lock_groups_key(const struct lock_groups *groups, const struct subject *subject)
{
	const struct instance *instance = map_get_lock(&groups->instances, lock_of(subject));
	struct group_key key = class_key(subject);
	const struct group_key *joined;

	key.group = instance ? instance->group : NULL;
	joined = map_get(&groups->joined, &key, sizeof(key));
	return joined ? *joined : key;
}

void lock_groups_join(struct lock_groups *groups, const struct group_key *key,
		      const struct group_key *into)
{
	*map_at(&groups->joined, key, sizeof(*key)) =
		memcpy(arena_alloc(&groups->arena, sizeof(*into)), into, sizeof(*into));
}
