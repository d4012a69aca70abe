// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/tally.h"

void tally_add(struct tally *tally, const void *key, const void *example, uint64_t time)
{
	void **index;

	if (!key || !time)
		return;
	index = map_at_number(&tally->indexes, (uintptr_t)key);
	if (!*index) {
		vec_push(&tally->entries, (struct tally_entry){ .key = key, .example = example });
		*index = (void *)tally->entries.nr;
	}
	tally->entries.items[(size_t)*index - 1].time += time;
	tally->time += time;
}

uint64_t tally_time(const struct tally *tally, const void *key)
{
	size_t index = (size_t)map_get_number(&tally->indexes, (uintptr_t)key);

	return index ? tally->entries.items[index - 1].time : 0;
}

struct tally_entry tally_top(const struct tally *tally)
{
	struct tally_entry top = {};

	vec_for_each(entry, &tally->entries)
		if (entry->time > top.time)
			top = *entry;
	return top;
}

size_t tally_largest(const struct tally *tally, struct tally_entry *top, size_t room)
{
	size_t nr = 0;

	vec_for_each(entry, &tally->entries) {
		size_t place = nr;

		if (nr < room)
			nr++;
		for (; place && top[place - 1].time < entry->time; place--)
			if (place < room)
				top[place] = top[place - 1];
		if (place < room)
			top[place] = *entry;
	}
	return nr;
}

void tally_free(struct tally *tally)
{
	vec_free(&tally->entries);
	map_free(&tally->indexes);
}
