// SPDX-License-Identifier: BSD-2-Clause
#include "capture/attributes.h"

#include <stdio.h>

#define NAME_SIZE 64

/* Writes the value's name. */
typedef void attribute_namer(const struct attribute_value *value, struct symbols *symbols,
			     char name[NAME_SIZE]);

static void name_number(const struct attribute_value *value, struct symbols *symbols,
			char name[NAME_SIZE])
{
	snprintf(name, NAME_SIZE, "%llu", value->words[0]);
}

static void name_comm(const struct attribute_value *value, struct symbols *symbols,
		      char name[NAME_SIZE])
{
	snprintf(name, NAME_SIZE, "%.*s", (int)sizeof(*value),
		 value->words[0] ? (const char *)value : "swapper");
}

static const struct {
	const char *key;
	attribute_namer *name;
} attributes[NR_ATTRIBUTES] = {
	[ATTRIBUTE_NODE] = { "node", name_number },
	[ATTRIBUTE_COMM] = { "comm", name_comm },
};

uint32_t attributes_for(uint32_t keys)
{
	uint32_t set = 0;

	for (int i = 0; i < NR_ATTRIBUTES; i++)
		if (keys & KEY_BIT(key_named(attributes[i].key)))
			set |= 1U << i;
	return set;
}

const struct attributes *name_attributes(struct profile *profile, struct symbols *symbols,
					 const struct row_attributes *row)
{
	char names[NR_ATTRIBUTES][NAME_SIZE];
	struct attributes named = {};

	for (int i = 0; i < NR_ATTRIBUTES; i++) {
		int key = key_named(attributes[i].key);

		if (profile->keys & KEY_BIT(key)) {
			attributes[i].name(&row->values[i], symbols, names[i]);
			named.values[key] = names[i];
		}
	}
	return profile_attributes(profile, &named, profile->keys);
}
