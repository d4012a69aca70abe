// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/user/functions.h"

#include <string.h>

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return order_of(a->address, b->address) ?: order_of(a->rank, b->rank);
}

void functions_sort(struct functions *functions)
{
	vec_sort(functions, compare_functions);
}

const struct function *functions_find(const struct functions *functions, uint64_t address)
{
	size_t low = 0, high = functions->nr;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (functions->items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address - functions->items[low - 1].address < functions->items[low - 1].size ?
		       &functions->items[low - 1] :
		       NULL;
}

/* A line is "ADDRESS SIZE NAME". Code is replaced, so a later line wins. */
void functions_add_perf_map(struct functions *functions, char *text)
{
	for (char *line, *end; (line = strsep(&text, "\r\n"));) {
		struct function function = { .address = strtoull(line, &end, 16),
					     .rank = functions->nr };

		function.size = strtoull(end, &end, 16);
		function.name = end + strspn(end, " \t");
		if (function.size && function.name != end && *function.name)
			vec_push(functions, function);
	}
}
