/* SPDX-License-Identifier: BSD-2-Clause */
/* The keys of a query, in the order of their columns. */
#pragma once

#include "profile/key.h"

/* Has no duplicates. All zeroes is an empty list. */
struct key_list {
	enum key keys[MAX_KEYS];
	unsigned int nr;
	uint32_t bits;
};

#define for_each_key(each, list) \
	for (const enum key *each = (list)->keys; each < (list)->keys + (list)->nr; each++)

/* clang-format off */
#define KEY_LIST(a)	{ .keys = { a }, .nr = 1, .bits = KEY_BIT(a) }
#define KEY_LIST2(a, b)	{ .keys = { a, b }, .nr = 2, .bits = KEY_BIT(a) | KEY_BIT(b) }
#define KEY_LIST3(a, b, c) \
	{ .keys = { a, b, c }, .nr = 3, .bits = KEY_BIT(a) | KEY_BIT(b) | KEY_BIT(c) }
#define KEY_LIST4(a, b, c, d) \
	{ .keys = { a, b, c, d }, .nr = 4, .bits = KEY_BIT(a) | KEY_BIT(b) | KEY_BIT(c) | KEY_BIT(d) }
/* clang-format on */

static inline bool key_list_has(const struct key_list *list, enum key key)
{
	return list->bits & KEY_BIT(key);
}

static inline void key_list_add(struct key_list *list, enum key key)
{
	if (key_list_has(list, key))
		return;
	list->keys[list->nr++] = key;
	list->bits |= KEY_BIT(key);
}

/* Removes the keys that are not in the set @kept. */
static inline void key_list_keep(struct key_list *list, uint32_t kept)
{
	const struct key_list before = *list;

	*list = (struct key_list){};
	for_each_key(key, &before)
		if (kept & KEY_BIT(*key))
			key_list_add(list, *key);
}
