// SPDX-License-Identifier: BSD-2-Clause
#include "base/suggestions.h"

#include "base/log.h"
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
	return fail(-ENOENT, "no %s is named '%s'. The nearest names are %s, %s and %s%s", what,
		    best->wanted, best->names[0] ?: "none", best->names[1] ?: "none",
		    best->names[2] ?: "none", more);
}
