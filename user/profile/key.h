/* SPDX-License-Identifier: BSD-2-Clause */
/* The keys of --by: their names, and when two waits agree on one. */
#pragma once

#include "profile/profile.h"

/* Keys in the order of their columns, none twice. All zeroes is an empty list. */
struct key_list {
	enum key keys[NR_KEYS];
	unsigned int nr;
	uint32_t bits;
};

#define for_each_key(each, list) \
	for (const enum key *each = (list)->keys; each < (list)->keys + (list)->nr; each++)

/* clang-format off */
#define KEY_LIST(a)	{ { a }, 1, KEY_BIT(a) }
#define KEY_LIST2(a, b) { { a, b }, 2, KEY_BIT(a) | KEY_BIT(b) }
/* clang-format on */

void key_list_add(struct key_list *list, enum key key);
void key_list_remove(struct key_list *list, enum key key);

static inline bool key_list_has(const struct key_list *list, enum key key)
{
	return list->bits & KEY_BIT(key);
}

const char *key_title(enum key key);

/* Returns the key, or -1. */
int key_named(const char *name);

/* What stands for a value that the subject lacks, such as "[overflow]" or "[irq]"; else NULL. */
const char *key_placeholder(enum key key, const struct subject *subject);

/* Within one profile, equal for two subjects exactly if they agree on the key. */
struct key_value {
	uint64_t words[2];
};

struct key_value key_value(struct profile *profile, enum key key, const struct subject *subject);

/* Whether the subject has a value or a placeholder for each of @keys. */
bool subject_has(const struct subject *subject, uint32_t keys);

#define LABEL_SIZE 4096

/*
 * The key's value by a name that a reboot or a rebuild does not change: no ids, addresses, offsets
 * or compilers' suffixes. It may or may not lie in @buffer, and is not escaped.
 */
const char *key_label(enum key key, const struct subject *subject, char buffer[LABEL_SIZE]);

/* Which file, process or device the lock belongs to, for people. May be NULL, and is not escaped. */
const char *instance_label(const struct lock *lock, char buffer[LABEL_SIZE]);

const char *frame_label(const struct frame *frame, char buffer[LABEL_SIZE]);
