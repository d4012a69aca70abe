// SPDX-License-Identifier: BSD-2-Clause
#include "profile/key.h"

#include <stdlib.h>
#include <strings.h>

#include "base/macros.h"

#define GETTER(name, ...)                                           \
	static struct key_value name(const struct subject *subject) \
	{                                                           \
		return (struct key_value){ __VA_ARGS__ };           \
	}

#define NAME_IN(task, name) ((task)->cgroup ? (task)->cgroup->name : NULL)

/* clang-format off */
GETTER(get_stack, .stack = subject->stack)
GETTER(get_user_caller, .stack = subject->stack ? subject->stack->user_caller : NULL)
GETTER(get_type, .text = wait_kind_name(subject->type))
GETTER(get_lock, .lock = subject->lock, .number = subject->type)
GETTER(get_class,
       .lock = subject->lock && subject->lock->class ? subject->lock->class : subject->lock,
       .number = subject->type)
GETTER(get_thread, .task = subject->thread)
GETTER(get_comm, .text = subject->thread ? subject->thread->comm : NULL)
GETTER(get_process, .task = subject->process)
GETTER(get_cgroup, .text = NAME_IN(subject, path))
GETTER(get_unit, .text = NAME_IN(subject, unit))
GETTER(get_container, .text = NAME_IN(subject, container))
GETTER(get_pod, .text = NAME_IN(subject, pod))
GETTER(get_service, .text = service_name(subject->cgroup, subject->process))
GETTER(get_cpu, .number = subject->cpu)
GETTER(get_context, .text = context_name(subject->context))
GETTER(get_host, .text = subject->host)
GETTER(get_holder, .task = subject->holder->named)
GETTER(get_holder_comm, .text = subject->holder->named->comm)
GETTER(get_holder_process, .task = subject->holder->process)
GETTER(get_holder_cgroup, .text = NAME_IN(subject->holder, path))
GETTER(get_holder_unit, .text = NAME_IN(subject->holder, unit))
GETTER(get_holder_container, .text = NAME_IN(subject->holder, container))
GETTER(get_holder_pod, .text = NAME_IN(subject->holder, pod))
GETTER(get_holder_service, .text = service_name(subject->holder->cgroup, subject->holder->process))
GETTER(get_site, .stack = subject->holder->site, .number = subject->holder->site_kind)

#define UNKNOWN		"[unknown]"
#define UNKNOWN_STACK	"[unknown stack]"
#define OF_HOLDER_TASK	(KEY_OF_HOLDER | KEY_OF_TASK)

#define NAMED_AFTER_CGROUP(text)							\
	.name = text, .shape = VALUE_TEXT, .traits = KEY_OF_TASK | KEY_OF_CGROUP,	\
	.missing = "[no " text "]"
#define NAMED_AFTER_HOLDERS_CGROUP(text)						\
	.name = "holder-" text, .shape = VALUE_TEXT, .traits = OF_HOLDER_TASK | KEY_OF_CGROUP,	\
	.missing = "[no " text "]", .columns = { { "holder " text, "holder_" text } }

/* Each of .columns is { heading, machine_name }. */
static const struct key_info keys[] = {
	/* As in perf, a caller comes with its type, and a stack with its caller. */
	[KEY_CALLER] = {
		.name = "caller", .shape = VALUE_CALLER, .traits = KEY_IN_SLOWEST,
		.parts = PART_STACK, .get = get_stack, .missing = UNKNOWN_STACK,
		.columns = { {}, { "source", "source" } },
		.preceded_by = { .nr = 1, .keys = { KEY_TYPE } },
	},
	[KEY_STACK] = {
		.name = "stack", .shape = VALUE_STACK, .traits = KEY_IN_SLOWEST,
		.parts = PART_STACK, .get = get_stack, .missing = UNKNOWN_STACK,
		.columns = { { .heading = "stacktrace" } },
		.preceded_by = { .nr = 2, .keys = { KEY_TYPE, KEY_CALLER } },
	},
	[KEY_TYPE] = {
		.name = "type", .shape = VALUE_WORD, .traits = KEY_IN_ALL_SOURCES | KEY_IN_SLOWEST,
		.get = get_type,
	},
	/* Needs stacks: a lock is named once per call site, and may be named after its caller. */
	[KEY_LOCK] = {
		.name = "lock", .shape = VALUE_LOCK, .traits = KEY_IN_SLOWEST,
		.parts = PART_LOCK | PART_STACK | PART_INCARNATION, .get = get_lock,
		.columns = { { "address", "address" }, { .heading = "symbol" }, { "type", "type" },
			     { "instance", "instance" } },
	},
	[KEY_CLASS] = {
		.name = "class", .shape = VALUE_CLASS, .traits = KEY_IN_SLOWEST,
		.parts = PART_LOCK | PART_STACK, .get = get_class,
		.columns = { {}, { "type", "type" } },
	},
	[KEY_THREAD] = {
		.name = "thread", .alias = "tid", .shape = VALUE_TASK,
		.traits = KEY_OF_TASK | KEY_IN_SLOWEST, .parts = PART_THREAD, .get = get_thread,
		.columns = { { "pid", "tid" }, { .heading = "comm" } }, .id_name = "tid",
	},
	[KEY_PROCESS] = {
		.name = "process", .alias = "pid", .shape = VALUE_TASK,
		.traits = KEY_OF_TASK | KEY_IN_SLOWEST, .parts = PART_PROCESS, .get = get_process,
		.columns = { { "pid", "pid" }, { .heading = "comm" } }, .id_name = "pid",
	},
	[KEY_CGROUP] = {
		.name = "cgroup", .shape = VALUE_TEXT, .traits = KEY_OF_TASK | KEY_OF_CGROUP,
		.parts = PART_CGROUP, .get = get_cgroup,
	},
	[KEY_CPU] = {
		.name = "cpu", .shape = VALUE_NUMBER, .traits = KEY_IN_SLOWEST, .parts = PART_CPU,
		.get = get_cpu,
	},
	[KEY_NODE] = {
		.name = "node", .shape = VALUE_NUMBER, .traits = KEY_IS_ATTRIBUTE,
		.missing = UNKNOWN,
	},
	[KEY_CONTEXT] = {
		.name = "context", .shape = VALUE_WORD,
		.traits = KEY_IN_ALL_SOURCES | KEY_IN_SLOWEST, .get = get_context,
	},
	[KEY_HOLDER] = {
		.name = "holder", .alias = "owner", .shape = VALUE_TASK, .traits = OF_HOLDER_TASK,
		.get = get_holder, .columns = { { "pid", "holder_tid" }, { .heading = "owner" } },
		.id_name = "tid",
	},
	[KEY_HOLDER_PROCESS] = {
		.name = "holder-process", .shape = VALUE_TASK, .traits = OF_HOLDER_TASK,
		.get = get_holder_process, .id_name = "pid",
		.columns = { { "pid", "holder_pid" }, { "owner", "holder_process" } },
	},
	[KEY_HOLDER_CGROUP] = {
		.name = "holder-cgroup", .shape = VALUE_TEXT, .traits = OF_HOLDER_TASK | KEY_OF_CGROUP,
		.get = get_holder_cgroup, .missing = "[unknown cgroup]",
		.columns = { { "holder cgroup", "holder_cgroup" } },
	},
	/* A waiter that gets the lock becomes a holder whose site is its waiting stack. */
	[KEY_HOLDER_SITE] = {
		.name = "holder-site", .shape = VALUE_SITE, .traits = KEY_OF_HOLDER,
		.parts = PART_STACK, .get = get_site, .missing = UNKNOWN_STACK,
		.columns = { { "lock was", "holder_site_kind" }, { "holder site", "holder_site" } },
	},
	[KEY_HOLDER_STACK] = {
		.name = "holder-stack", .shape = VALUE_STACK, .traits = KEY_OF_HOLDER,
		.parts = PART_STACK, .get = get_site, .missing = UNKNOWN_STACK,
		.columns = { { "owner stacktrace", "holder_stack" } },
		.preceded_by = { .nr = 1, .keys = { KEY_HOLDER_SITE } },
	},
	[KEY_HOST] = {
		.name = "host", .shape = VALUE_TEXT, .traits = KEY_OF_RUN | KEY_IN_ALL_SOURCES,
		.get = get_host, .missing = UNKNOWN,
	},
	[KEY_COMM] = {
		.name = "comm", .shape = VALUE_TEXT, .traits = KEY_OF_TASK | KEY_IS_ATTRIBUTE,
		.get = get_comm, .derived_from = KEY_BIT(KEY_THREAD), .missing = UNKNOWN,
	},
	[KEY_HOLDER_COMM] = {
		.name = "holder-comm", .shape = VALUE_TEXT, .traits = OF_HOLDER_TASK,
		.get = get_holder_comm, .derived_from = KEY_BIT(KEY_HOLDER),
		.columns = { { "holder comm", "holder_comm" } },
	},
	[KEY_SYSCALL] = {
		.name = "syscall", .shape = VALUE_TEXT, .traits = KEY_OF_TASK | KEY_IS_ATTRIBUTE,
		.missing = UNKNOWN,
	},
	/* A profile has user stacks if it has this key. */
	[KEY_USER_CALLER] = {
		.name = "user-caller", .shape = VALUE_CALLER,
		.traits = KEY_OF_TASK | KEY_ON_REQUEST, .parts = PART_STACK, .get = get_user_caller,
		.missing = "[no user stack]",
		.columns = { { "user caller", "user_caller" }, { "user source", "user_source" } },
	},
	[KEY_SERVICE] = {
		NAMED_AFTER_CGROUP("service"), .get = get_service,
		.derived_from = KEY_BIT(KEY_CGROUP) | KEY_BIT(KEY_PROCESS),
	},
	[KEY_HOLDER_SERVICE] = {
		NAMED_AFTER_HOLDERS_CGROUP("service"), .get = get_holder_service,
		.derived_from = KEY_BIT(KEY_HOLDER_CGROUP) | KEY_BIT(KEY_HOLDER_PROCESS),
	},
	/* Keys without an enumerator go here. */
	{ NAMED_AFTER_CGROUP("unit"), .get = get_unit, .derived_from = KEY_BIT(KEY_CGROUP) },
	{ NAMED_AFTER_CGROUP("container"), .get = get_container, .derived_from = KEY_BIT(KEY_CGROUP) },
	{ NAMED_AFTER_CGROUP("pod"), .get = get_pod, .derived_from = KEY_BIT(KEY_CGROUP) },
	{ NAMED_AFTER_HOLDERS_CGROUP("unit"), .get = get_holder_unit,
	  .derived_from = KEY_BIT(KEY_HOLDER_CGROUP) },
	{ NAMED_AFTER_HOLDERS_CGROUP("container"), .get = get_holder_container,
	  .derived_from = KEY_BIT(KEY_HOLDER_CGROUP) },
	{ NAMED_AFTER_HOLDERS_CGROUP("pod"), .get = get_holder_pod,
	  .derived_from = KEY_BIT(KEY_HOLDER_CGROUP) },
};
/* clang-format on */

_Static_assert(ARRAY_SIZE(keys) <= MAX_KEYS, "a set of keys is a uint32_t");

unsigned int nr_keys(void)
{
	return ARRAY_SIZE(keys);
}

const struct key_info *key_info(enum key key)
{
	return &keys[key];
}

int key_named(const char *name)
{
	for_each_key_in(key, UINT32_MAX)
		if (!strcasecmp(keys[key].name, name) ||
		    (keys[key].alias && !strcasecmp(keys[key].alias, name)))
			return (int)key;
	return -1;
}

uint32_t keys_with(uint32_t traits)
{
	uint32_t set = 0;

	for_each_key_in(key, UINT32_MAX)
		if (keys[key].traits & traits)
			set |= KEY_BIT(key);
	return set;
}

uint32_t keys_without(uint32_t traits)
{
	return (UINT32_MAX >> (MAX_KEYS - nr_keys())) & ~keys_with(traits);
}

uint32_t keys_parts(uint32_t set)
{
	uint32_t parts = 0;

	for_each_key_in(key, set)
		parts |= keys[key].parts;
	return parts;
}

uint32_t keys_and_derived(uint32_t set)
{
	for_each_key_in(key, ~set)
		if (keys[key].derived_from && !(keys[key].derived_from & ~set))
			set |= KEY_BIT(key);
	return set;
}

uint32_t keys_and_origins(uint32_t set)
{
	uint32_t origins = 0;

	for_each_key_in(key, set)
		origins |= keys[key].derived_from;
	return set | origins;
}

/* The placeholder that says why the subject cannot have a value for @key, or NULL. */
static const char *find_placeholder(enum key key, const struct subject *subject)
{
	static const char *const interrupts[NR_CONTEXTS] = { NULL, "[softirq]", "[irq]", "[nmi]" };
	const struct key_info *info = &keys[key];
	bool of_holder = info->traits & KEY_OF_HOLDER;
	enum context context;

	if (of_holder && !subject->holder)
		return UNKNOWN;
	if (of_holder && holder_is_handover(subject->holder))
		return "[handover]";
	if (key == KEY_CPU && subject->cpu == NO_CPU)
		return UNKNOWN;
	context = of_holder ? subject->holder->context : subject->context;
	if ((info->traits & KEY_OF_TASK) && context != CONTEXT_TASK)
		return interrupts[context % NR_CONTEXTS];
	return subject->lost & (KEY_BIT(key) | info->derived_from) ? "[overflow]" : NULL;
}

struct key_value key_get(enum key key, const struct subject *subject)
{
	const char *attribute = subject->attributes ? subject->attributes->values[key] : NULL;
	struct key_value value = { .placeholder = find_placeholder(key, subject) };
	const struct key_info *info = &keys[key];

	if (!value.placeholder && attribute) {
		if (info->shape == VALUE_NUMBER)
			value.number = strtoul(attribute, NULL, 10);
		else
			value.text = attribute;
	} else if (!value.placeholder) {
		if (info->get)
			value = info->get(subject);
		value.placeholder = value.object ? NULL : info->missing;
	}
	value.shape = info->shape;
	return value;
}

bool subject_has(const struct subject *subject, uint32_t set)
{
	for_each_key_in(key, set) {
		struct key_value value = key_get(key, subject);

		if (!value.object && !value.placeholder && value.shape != VALUE_NUMBER)
			return false;
	}
	return true;
}
