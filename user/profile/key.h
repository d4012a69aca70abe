/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The table of keys: what rows can be grouped by. Parsing, help, grouping, merging, the outputs and
 * the store know a key only through its entry in key.c.
 */
#pragma once

#include "bpf/abi/parts.h"
#include "profile/subject.h"

/* The keys that code refers to by name. The table has more, which need no enumerator. */
enum key {
	KEY_CALLER,
	KEY_STACK,
	KEY_TYPE,
	KEY_LOCK,
	KEY_CLASS,
	KEY_THREAD,
	KEY_PROCESS,
	KEY_CGROUP,
	KEY_CPU,
	KEY_NODE,
	KEY_CONTEXT,
	KEY_HOLDER,
	KEY_HOLDER_PROCESS,
	KEY_HOLDER_CGROUP,
	KEY_HOLDER_SITE,
	KEY_HOLDER_STACK,
	KEY_HOST,
	KEY_COMM,
	KEY_HOLDER_COMM,
	KEY_SYSCALL,
	KEY_USER_CALLER,
	KEY_SERVICE,
	KEY_HOLDER_SERVICE,
};

#define KEY_BIT(key) (1U << (key))
#define STACK_KEYS   (KEY_BIT(KEY_CALLER) | KEY_BIT(KEY_STACK))
#define LOCK_KEYS    (KEY_BIT(KEY_LOCK) | KEY_BIT(KEY_CLASS))
#define SITE_KEYS    (KEY_BIT(KEY_HOLDER_SITE) | KEY_BIT(KEY_HOLDER_STACK))

/*
 * A key with neither of the first two traits describes the waiter, and may be dropped when the
 * table of rows is full.
 */
enum key_trait {
	KEY_OF_HOLDER = 1 << 0,
	KEY_OF_RUN = 1 << 1,
	KEY_OF_TASK = 1 << 2, /* an interrupt has no value for it */
	KEY_IN_ALL_SOURCES = 1 << 3,
	KEY_IN_SLOWEST = 1 << 4,   /* the slowest waits always record it */
	KEY_IS_ATTRIBUTE = 1 << 5, /* its value is in struct attributes */
	KEY_ON_REQUEST = 1 << 6,   /* too costly to be recorded along with all the others */
	KEY_OF_CGROUP = 1 << 7,	   /* it is a cgroup, or is derived from one */
};

/* The set of the keys that have any of @traits, or none of them. */
uint32_t keys_with(uint32_t traits);
uint32_t keys_without(uint32_t traits);

#define WAITER_KEYS    keys_without(KEY_OF_HOLDER | KEY_OF_RUN)
#define HOLDER_KEYS    keys_with(KEY_OF_HOLDER)
#define TASK_KEYS      (keys_with(KEY_OF_TASK) & WAITER_KEYS)
#define ALWAYS_KEYS    keys_with(KEY_IN_ALL_SOURCES)
#define SLOW_KEYS      keys_with(KEY_IN_SLOWEST)
#define CGROUP_KEYS    keys_with(KEY_OF_CGROUP)
#define ATTRIBUTE_KEYS keys_with(KEY_IS_ATTRIBUTE)

/* The outputs switch on these shapes, not on individual keys. */
enum value_shape {
	VALUE_TEXT,
	VALUE_WORD, /* text from a fixed set */
	VALUE_NUMBER,
	VALUE_TASK,
	VALUE_CALLER, /* the calling frame of a stack */
	VALUE_SITE,   /* likewise, with an enum site_kind as its number */
	VALUE_STACK,
	VALUE_LOCK,  /* with an enum wait_kind as its number */
	VALUE_CLASS, /* likewise, but only its name counts */
};

struct key_value {
	union {
		const void *object; /* NULL if there is a placeholder, and for a number */
		const char *text;
		const struct task *task;
		const struct stack *stack;
		const struct lock *lock;
	};
	uint32_t number;
	enum value_shape shape;
	const char *placeholder; /* such as "[overflow]" or "[irq]"; NULL if there is a value */
};

#define MAX_KEY_COLUMNS 4

struct key_info {
	const char *name;
	const char *alias; /* also accepted by --by; may be NULL */
	enum value_shape shape;
	uint32_t traits;
	uint32_t parts; /* enum subject_part: what a source must record for it */

	/*
	 * Returns the object and the number. For a holder key it is called only if there is a
	 * holder. An attribute needs no getter, unless it can also be derived from the keys in
	 * @derived_from.
	 */
	struct key_value (*get)(const struct subject *subject);
	uint32_t derived_from;
	const char *missing; /* the placeholder for a NULL object; NULL if one is required */

	/* One for each column of the key's shape. Both names default to the key's name. */
	struct column_name {
		const char *heading;	  /* in tables and -x */
		const char *machine_name; /* in CSV */
	} columns[MAX_KEY_COLUMNS];
	const char *id_name; /* the JSON name of a task's id */
	struct {
		unsigned int nr;
		enum key keys[2];
	} preceded_by; /* the keys that --by adds before it */
};

unsigned int nr_keys(void);
const struct key_info *key_info(enum key key);

/* Each key in a set, in the order of the table. */
#define for_each_key_in(key, set)                      \
	for (enum key key = 0; key < nr_keys(); key++) \
		if ((set)&KEY_BIT(key))

static inline const char *key_title(enum key key)
{
	return key_info(key)->name;
}

/* Returns the key, or -1. */
int key_named(const char *name);

/* What a source must record for @keys: a set of enum subject_part. */
uint32_t keys_parts(uint32_t keys);

/* @keys plus the keys that can be derived from them. */
uint32_t keys_and_derived(uint32_t keys);

/* @keys plus the keys that they are derived from. */
uint32_t keys_and_origins(uint32_t keys);

struct key_value key_get(enum key key, const struct subject *subject);

static inline const char *key_placeholder(enum key key, const struct subject *subject)
{
	return key_get(key, subject).placeholder;
}

/* Whether the subject has a value or a placeholder for each of @keys. */
bool subject_has(const struct subject *subject, uint32_t keys);
