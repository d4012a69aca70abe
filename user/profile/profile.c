// SPDX-License-Identifier: BSD-2-Clause
#include "profile/profile.h"

#include <string.h>

struct profile *profile_new(uint32_t keys)
{
	struct profile *profile = xcalloc(1, sizeof(*profile));

	profile->keys = keys;
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	vec_for_each(row, &profile->rows)
		stats_free(&row->stats);
	vec_for_each(row, &profile->blame)
		stats_free(&row->stats);
	vec_free(&profile->rows);
	vec_free(&profile->blame);
	vec_free(&profile->slowest);
	vec_free(&profile->blocked);
	vec_free(&profile->spinning.spins);
	vec_free(&profile->limits);
	vec_free(&profile->hints);
	map_free(&profile->strings);
	map_free(&profile->frames);
	map_free(&profile->stacks);
	map_free(&profile->locks);
	map_free(&profile->tasks);
	map_free(&profile->holders);
	map_free(&profile->links);
	arena_free(&profile->arena);
	free(profile);
}

/* @object must have no padding, as it is its own key. */
static const void *intern(struct profile *profile, struct map *map, const void *object, size_t size)
{
	void **copy = map_at(map, object, size);

	if (!*copy)
		*copy = memcpy(arena_alloc(&profile->arena, size), object, size);
	return *copy;
}

const char *profile_string(struct profile *profile, const char *text)
{
	return text ? intern(profile, &profile->strings, text, strlen(text) + 1) : NULL;
}

const struct frame *profile_frame(struct profile *profile, const struct frame *frame)
{
	struct frame copy = *frame;

	copy.function = profile_string(profile, frame->function);
	copy.module = profile_string(profile, frame->module);
	return intern(profile, &profile->frames, &copy, sizeof(copy));
}

void profile_set_source(const struct frame *frame, const struct source *source)
{
	((struct frame *)frame)->source = source;
}

const struct stack *profile_stack(struct profile *profile, const struct frame *const *frames,
				  uint32_t nr, uint32_t shown, uint32_t caller)
{
	size_t size = sizeof(struct stack) + nr * sizeof(void *);
	struct stack *stack = xcalloc(1, size);
	const struct stack *copy;

	stack->nr = nr;
	stack->shown = shown;
	stack->caller = caller;
	memcpy(stack->frames, frames, nr * sizeof(void *));
	copy = intern(profile, &profile->stacks, stack, size);
	free(stack);
	return copy;
}

const struct lock *profile_lock(struct profile *profile, const struct lock *lock)
{
	const char *name = profile_string(profile, lock->name),
		   *caches = profile_string(profile, lock->caches);
	const uint64_t key[] = { lock->address, (uintptr_t)name, (uintptr_t)caches };
	struct lock **copy = (struct lock **)map_at(&profile->locks, key, sizeof(key));

	if (!*copy) {
		*copy = arena_alloc(&profile->arena, sizeof(**copy));
		**copy = (struct lock){ lock->address, name, NULL, caches };
	}
	(*copy)->instance = (*copy)->instance ?: profile_string(profile, lock->instance);
	return *copy;
}

const struct holder *profile_holder(struct profile *profile, const struct holder *holder)
{
	return intern(profile, &profile->holders, holder, sizeof(*holder));
}

const struct link *profile_link(struct profile *profile, const struct link *link)
{
	return intern(profile, &profile->links, link, sizeof(*link));
}

const struct task *profile_task(struct profile *profile, uint32_t id, uint64_t birth,
				const struct task *task)
{
	const uint64_t key[] = { id, birth };
	struct task **copy = (struct task **)map_at(&profile->tasks, key, sizeof(key));

	if (!*copy) {
		*copy = arena_alloc(&profile->arena, sizeof(**copy));
		(*copy)->pid = -1;
	}
	/* A task that is exiting no longer knows its pid. */
	if (task->pid >= 0)
		(*copy)->pid = task->pid;
	(*copy)->comm = profile_string(profile, task->comm);
	return *copy;
}

void profile_add(struct profile *profile, const struct subject *subject, struct stats *stats)
{
	if (!subject->stack && (profile->keys & ~subject->lost & STACK_KEYS))
		profile->failures[FAILURE_STACK] += stats->count;
	else if (subject->lost & profile->keys)
		profile->failures[FAILURE_DATA] += stats->count;
	vec_push(&profile->rows, (struct row){ *subject, *stats });
	*stats = (struct stats){};
}

void profile_add_blame(struct profile *profile, const struct subject *subject, struct stats *stats)
{
	vec_push(&profile->blame, (struct row){ *subject, *stats });
	*stats = (struct stats){};
}

const char *failure_name(enum failure failure)
{
	static const char *const names[NR_FAILURES] = {
		"task", "stack", "time", "data", "acquire", "acquired", "contended", "release",
	};

	return names[failure];
}

const char *remark_name(enum remark remark)
{
	static const char *const names[NR_REMARKS] = {
		[REMARK_SKIPPED_BEGIN] = "recursion_misses_begin",
		[REMARK_SKIPPED_END] = "recursion_misses_end",
		[REMARK_EARLY] = "began_before_tracing",
		[REMARK_SHORT] = "below_min_wait",
		[REMARK_NO_HISTOGRAM] = "not_in_histogram",
		[REMARK_CACHE_MISMATCH] = "stack_cache_mismatches",
		[REMARK_LOST_SAMPLES] = "lost_spin_samples",
		[REMARK_LOST_JOURNAL] = "lost_holder_events",
	};

	return names[remark];
}

uint64_t profile_bad(const struct profile *profile)
{
	uint64_t bad = 0;

	for (int i = 0; i < NR_FAILURES; i++)
		bad += profile->failures[i];
	return bad;
}

uint64_t profile_total(const struct profile *profile)
{
	/* Waits with no stack, or with no row of their own, are in the rows all the same. */
	uint64_t total = profile_bad(profile) - profile->failures[FAILURE_STACK] -
			 profile->failures[FAILURE_DATA];

	vec_for_each(row, &profile->rows)
		total += row->stats.count;
	return total;
}
