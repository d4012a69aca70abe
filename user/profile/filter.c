// SPDX-License-Identifier: BSD-2-Clause
#include "profile/filter.h"

#include "base/text.h"
#include "bpf/abi/maps.h"
#include "profile/label.h"
#include "profile/visit.h"

/* @value is part of a function's name, or a frame as it is printed: NAME+OFFSET, or an address. */
static bool frame_matches(const struct frame *frame, const char *value)
{
	const char *plus = strchr(value, '+');

	if (starts_with(value, "0x"))
		return frame->address == strtoull(value, NULL, 16);
	if (!frame->function)
		return frame_is_user(frame) && frame->module && plus &&
		       starts_with(value, frame->module) &&
		       frame->address == strtoull(strrchr(value, '+') + 1, NULL, 0);
	if (!plus)
		return strstr(frame->function, value);
	/* The kernel's own stack traces append "/SIZE", where strtoull() stops. */
	return strlen(frame->function) == (size_t)(plus - value) &&
	       !strncmp(frame->function, value, plus - value) &&
	       frame->offset == strtoull(plus + 1, NULL, 0);
}

bool comm_is(const char *comm, const char *name)
{
	return !strncmp(comm, name, COMM_LEN - 1);
}

static bool stack_passes(const struct filter *filter, const struct stack *stack)
{
	for (uint32_t i = 0; stack && i < stack->nr; i++)
		vec_for_each(part, &filter->functions)
			if (frame_matches(stack->frames[i], *part))
				return true;
	return false;
}

static bool has_word(const char *words, const char *word)
{
	size_t length = strlen(word);

	while (words) {
		if (!strncmp(words, word, length) && (!words[length] || words[length] == ' '))
			return true;
		words = strchr(words, ' ');
		if (words)
			words++;
	}
	return false;
}

/* Whether @function is the caller, or one of the wrappers through which it takes the lock. */
static bool stack_locks_in(const struct stack *stack, const char *function)
{
	for (uint32_t i = 0; stack && i <= stack->caller; i++)
		if (stack->frames[i]->function && is_function(stack->frames[i]->function, function))
			return true;
	return false;
}

bool lock_name_is_in(const char *name, const char *variable)
{
	return name && starts_with(name, variable) && strchr("+.[:@", name[strlen(variable)]);
}

static bool names_lock(const char *name, const struct subject *subject)
{
	const struct lock *lock = subject->lock;
	char label[LABEL_SIZE];

	if (*name == '&')
		return has_word(lock->caches, name + 1);
	if (lock->address_space)
		return lock_name_is_in(lock->name, name) ||
		       (lock->class && lock_name_is_in(lock->class->name, name)) ||
		       !strcmp(lock_at_label(subject_caller(subject), label) ?: "", name);
	if (starts_with(name, LOCK_AT))
		return stack_locks_in(subject->stack, name + strlen(LOCK_AT));
	return lock->name && !strcmp(lock->name, name);
}

struct lock_search {
	const struct filter *filter;
	struct map *locks;
};

static void select_lock(void *context, const struct subject *subject)
{
	const struct lock_search *search = context;
	const struct lock *lock = subject->lock;
	bool selected = false;

	if (!lock)
		return;
	vec_for_each(range, &search->filter->lock_ranges)
		selected |= lock->address >= range->start && lock->address < range->end;
	vec_for_each(name, &search->filter->lock_names)
		selected |= names_lock(*name, subject);
	if (selected)
		*map_at_number(search->locks, (uintptr_t)lock) = (void *)lock;
}

static bool filters_locks(const struct filter *filter)
{
	return filter->lock_names.nr || filter->lock_ranges.nr;
}

void filter_find_locks(const struct filter *filter, const struct profile *profile,
		       struct map *locks)
{
	if (filters_locks(filter))
		profile_for_each_subject(profile, select_lock,
					 &(struct lock_search){ .filter = filter, .locks = locks });
}

struct filter filter_copy(const struct filter *filter)
{
	struct filter copy = *filter;

	vec_copy(&copy.functions, &filter->functions);
	vec_copy(&copy.lock_names, &filter->lock_names);
	vec_copy(&copy.lock_ranges, &filter->lock_ranges);
	vec_copy(&copy.pids, &filter->pids);
	vec_copy(&copy.tids, &filter->tids);
	vec_copy(&copy.names, &filter->names);
	vec_copy(&copy.cpus, &filter->cpus);
	vec_copy(&copy.cgroups, &filter->cgroups);
	return copy;
}

void filter_free(struct filter *filter)
{
	vec_free(&filter->functions);
	vec_free(&filter->lock_names);
	vec_free(&filter->lock_ranges);
	vec_free(&filter->pids);
	vec_free(&filter->tids);
	vec_free(&filter->names);
	vec_free(&filter->cpus);
	vec_free(&filter->cgroups);
}

uint32_t filter_needs(const struct filter *filter)
{
	uint32_t keys = 0;

	if (filter->functions.nr)
		keys |= KEY_BIT(KEY_STACK);
	if (filters_locks(filter))
		keys |= KEY_BIT(KEY_CLASS);
	if (filter->pids.nr || filter->names.nr)
		keys |= KEY_BIT(KEY_PROCESS);
	if (filter->tids.nr)
		keys |= KEY_BIT(KEY_THREAD);
	if (filter->cpus.nr)
		keys |= KEY_BIT(KEY_CPU);
	if (filter->cgroups.nr)
		keys |= KEY_BIT(KEY_CGROUP);
	if (filter->rejected_types)
		keys |= KEY_BIT(KEY_TYPE);
	return keys;
}

bool filter_needs_instances(const struct filter *filter)
{
	vec_for_each(name, &filter->lock_names)
		if (strpbrk(*name, "&["))
			return true;
	return filter->lock_ranges.nr;
}

static bool has_number(const struct number_list *list, uint64_t number)
{
	vec_for_each(item, list)
		if (*item == number)
			return true;
	return false;
}

static bool is_target(const struct filter *filter, const struct subject *subject)
{
	vec_for_each(name, &filter->names)
		if (subject->process && comm_is(subject->process->comm, *name))
			return true;
	return (subject->process && has_number(&filter->pids, subject->process->pid)) ||
	       (subject->thread && has_number(&filter->tids, subject->thread->pid));
}

static bool is_in_cgroups(const struct filter *filter, const struct cgroup *cgroup)
{
	vec_for_each(path, &filter->cgroups)
		if (cgroup && cgroup_contains(*path, cgroup->path))
			return true;
	return false;
}

static enum match match_keys(const struct filter *filter, const struct map *locks,
			     const struct subject *subject)
{
	uint32_t needs = filter_needs(filter);
	uint32_t lost = subject->lost | (subject->stack ? 0 : STACK_KEYS), keys = needs & ~lost;

	if (((needs & TASK_KEYS) && subject->context != CONTEXT_TASK) ||
	    ((keys & STACK_KEYS) && !stack_passes(filter, subject->stack)) ||
	    ((keys & LOCK_KEYS) && locks && !map_get_number(locks, (uintptr_t)subject->lock)) ||
	    ((keys & (KEY_BIT(KEY_PROCESS) | KEY_BIT(KEY_THREAD))) &&
	     !is_target(filter, subject)) ||
	    ((keys & KEY_BIT(KEY_CPU)) && !has_number(&filter->cpus, subject->cpu)) ||
	    ((keys & KEY_BIT(KEY_CGROUP)) && !is_in_cgroups(filter, subject->cgroup)) ||
	    ((keys & KEY_BIT(KEY_TYPE)) && filter->rejected_types >> subject->type & 1))
		return MATCH_NO;
	return needs & lost ? MATCH_UNKNOWN : MATCH_YES;
}

enum match filter_match(const struct filter *filter, const struct map *locks,
			const struct subject *subject)
{
	if (filter->service && filter->service != service_name(subject->cgroup, subject->process))
		return MATCH_NO;
	return match_keys(filter, locks, subject);
}
