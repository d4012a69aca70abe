// SPDX-License-Identifier: BSD-2-Clause
#include "profile/slowest.h"

#include "base/memory.h"

uint64_t slowest_floor(const struct slowest *slowest)
{
	if (slowest->nr < slowest->limit)
		return slowest->least;
	return slowest->nr ? slowest->items[slowest->nr - 1].length : UINT64_MAX;
}

void slowest_add(struct slowest *slowest, const struct slow *slow)
{
	size_t at;

	if (slowest->limit == EVERY_WAIT) {
		vec_push(slowest, *slow);
		return;
	}
	if (slow->length <= slowest_floor(slowest))
		return;
	if (slowest->nr < slowest->limit)
		vec_push(slowest, *slow);
	for (at = slowest->nr - 1; at && slowest->items[at - 1].length < slow->length; at--)
		slowest->items[at] = slowest->items[at - 1];
	slowest->items[at] = *slow;
}
