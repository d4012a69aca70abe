// SPDX-License-Identifier: BSD-2-Clause
#include "profile/key.h"

#include <string.h>

static const char *const names[NR_KEYS] = {
	[KEY_CALLER] = "caller",
	[KEY_STACK] = "stack",
	[KEY_TYPE] = "type",
	[KEY_LOCK] = "lock",
	[KEY_CLASS] = "class",
	[KEY_THREAD] = "thread",
	[KEY_PROCESS] = "process",
	[KEY_CGROUP] = "cgroup",
	[KEY_CPU] = "cpu",
	[KEY_NODE] = "node",
	[KEY_CONTEXT] = "context",
	[KEY_HOLDER] = "holder",
	[KEY_HOLDER_PROCESS] = "holder-process",
	[KEY_HOLDER_CGROUP] = "holder-cgroup",
	[KEY_HOLDER_SITE] = "holder-site",
	[KEY_HOLDER_STACK] = "holder-stack",
	[KEY_HOST] = "host",
};

/* What the keys' columns are called. */
static const char *const aliases[NR_KEYS] = {
	[KEY_THREAD] = "tid",
	[KEY_PROCESS] = "pid",
	[KEY_HOLDER] = "owner",
};

void key_list_add(struct key_list *list, enum key key)
{
	if (key_list_has(list, key))
		return;
	list->keys[list->nr++] = key;
	list->bits |= KEY_BIT(key);
}

void key_list_remove(struct key_list *list, enum key key)
{
	const struct key_list before = *list;

	*list = (struct key_list){};
	for_each_key(kept, &before)
		if (*kept != key)
			key_list_add(list, *kept);
}

const char *key_title(enum key key)
{
	return names[key];
}

int key_named(const char *name)
{
	for (int key = 0; key < NR_KEYS; key++)
		if (!strcasecmp(names[key], name) ||
		    (aliases[key] && !strcasecmp(aliases[key], name)))
			return key;
	return -1;
}

static const char *const interrupts[NR_CONTEXTS] = { NULL, "[softirq]", "[irq]", "[nmi]" };

static const char *holder_placeholder(enum key key, const struct holder *holder)
{
	if (!holder)
		return "[unknown]";
	if (KEY_BIT(key) & SITE_KEYS)
		return holder->site ? NULL : "[unknown stack]";
	if (holder->context != CONTEXT_TASK)
		return interrupts[holder->context % NR_CONTEXTS];
	return key == KEY_HOLDER_CGROUP && !holder->cgroup ? "[unknown cgroup]" : NULL;
}

const char *key_placeholder(enum key key, const struct subject *subject)
{
	if (KEY_BIT(key) & HOLDER_KEYS)
		return holder_placeholder(key, subject->holder);
	if (key == KEY_HOST)
		return subject->host ? NULL : "[unknown]";
	if ((KEY_BIT(key) & TASK_KEYS) && subject->context != CONTEXT_TASK)
		return interrupts[subject->context % NR_CONTEXTS];
	if (subject->lost & KEY_BIT(key))
		return "[overflow]";
	if ((KEY_BIT(key) & STACK_KEYS) && !subject->stack)
		return "[unknown stack]";
	return NULL;
}

/* Stacks that differ only in their locking functions are one to the reader. */
static const struct stack *shown_part(struct profile *profile, const struct stack *stack)
{
	return profile_stack(profile, stack->frames + stack->shown, stack->nr - stack->shown, 0,
			     stack->caller - stack->shown);
}

struct key_value key_value(struct profile *profile, enum key key, const struct subject *subject)
{
	const char *placeholder = key_placeholder(key, subject);

	if (placeholder)
		return (struct key_value){ { UINT64_MAX, (uintptr_t)placeholder } };
	switch (key) {
	case KEY_CALLER:
		return (struct key_value){ { (uintptr_t)subject_caller(subject) } };
	case KEY_STACK:
		return (struct key_value){ { (uintptr_t)shown_part(profile, subject->stack) } };
	case KEY_TYPE:
		return (struct key_value){ { subject->type } };
	case KEY_LOCK:
		/* One address can be two locks: a semaphore starts with its spinlock. */
		return (struct key_value){ { (uintptr_t)subject->lock,
					     lock_identity_of(subject->type) } };
	case KEY_CLASS:
		return (struct key_value){ { (uintptr_t)subject->lock->name,
					     lock_identity_of(subject->type) } };
	case KEY_THREAD:
		return (struct key_value){ { (uintptr_t)subject->thread } };
	case KEY_PROCESS:
		return (struct key_value){ { (uintptr_t)subject->process } };
	case KEY_CGROUP:
		return (struct key_value){ { (uintptr_t)subject->cgroup } };
	case KEY_CPU:
		return (struct key_value){ { subject->cpu } };
	case KEY_NODE:
		return (struct key_value){ { subject->node } };
	case KEY_CONTEXT:
		return (struct key_value){ { subject->context } };
	case KEY_HOLDER:
		return (struct key_value){ { (uintptr_t)subject->holder->thread } };
	case KEY_HOLDER_PROCESS:
		return (struct key_value){ { (uintptr_t)subject->holder->process } };
	case KEY_HOLDER_CGROUP:
		return (struct key_value){ { (uintptr_t)subject->holder->cgroup } };
	case KEY_HOLDER_SITE:
		return (struct key_value){ { (uintptr_t)stack_caller(subject->holder->site),
					     subject->holder->site_kind } };
	case KEY_HOLDER_STACK:
		return (struct key_value){ { (uintptr_t)shown_part(profile,
								   subject->holder->site) } };
	case KEY_HOST:
		return (struct key_value){ { (uintptr_t)subject->host } };
	case NR_KEYS:
		break;
	}
	return (struct key_value){};
}

bool subject_has(const struct subject *subject, uint32_t keys)
{
	const void *const values[NR_KEYS] = {
		[KEY_LOCK] = subject->lock,	[KEY_CLASS] = subject->lock,
		[KEY_THREAD] = subject->thread, [KEY_PROCESS] = subject->process,
		[KEY_CGROUP] = subject->cgroup,
	};

	for (int key = 0; key < NR_KEYS; key++)
		if ((keys & KEY_BIT(key) & (LOCK_KEYS | TASK_KEYS)) && !values[key] &&
		    !key_placeholder(key, subject))
			return false;
	return true;
}
