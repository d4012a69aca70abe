// SPDX-License-Identifier: BSD-2-Clause
#include "base/suggestions.h"

#include "base/error.h"
#include "base/text.h"

void suggest(struct suggestions *best, const char *name)
{
	size_t distance = name ? text_distance(best->wanted, name) : 0;

	for (size_t i = 0; i < NR_SUGGESTIONS && name; i++) {
		const char *displaced = best->names[i];
		size_t its_distance = best->distances[i];

		if (displaced && !strcmp(displaced, name))
			return;
		if (displaced && its_distance <= distance)
			continue;
		best->names[i] = name;
		best->distances[i] = distance;
		name = displaced;
		distance = its_distance;
	}
}

int suggestions_fail(const struct suggestions *best, const char *what, const char *more)
{
	const char *const *names = best->names;
	char list[1024] = "";

	if (!names[0])
		return fail(-ENOENT, "no %s is named '%s', or has any name%s", what, best->wanted,
			    more);
	for (size_t i = 0; i < NR_SUGGESTIONS && names[i]; i++)
		text_join(list, sizeof(list),
			  i + 1 < NR_SUGGESTIONS && names[i + 1] ? ", " : " and ", names[i]);
	return fail(-ENOENT, "no %s is named '%s'. The nearest names are %s%s", what, best->wanted,
		    list, more);
}
