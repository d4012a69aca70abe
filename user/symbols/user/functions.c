// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/user/functions.h"

#include <string.h>

static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	if (a->address != b->address)
		return order_of(a->address, b->address);
	return order_of(a->rank, b->rank);
}

void functions_sort(struct functions *functions)
{
	vec_sort(functions, compare_functions);
}

const struct function *functions_find(const struct functions *functions, uint64_t address)
{
	size_t low = 0, high = functions->nr;
	const struct function *before;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (functions->items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return NULL;
	before = &functions->items[low - 1];
	return address - before->address < before->size ? before : NULL;
}

/* Where two functions overlap, drops the one of lower rank. */
static void drop_replaced(struct functions *functions)
{
	size_t kept = 0;

	vec_for_each(each, functions) {
		const struct function function = *each;
		bool is_replaced = false;

		while (kept && !is_replaced) {
			const struct function *last = &functions->items[kept - 1];

			if (function.address - last->address >= last->size)
				break;
			is_replaced = last->rank > function.rank;
			kept -= !is_replaced;
		}
		if (!is_replaced)
			functions->items[kept++] = function;
	}
	functions->nr = kept;
}

/* A line is "ADDRESS SIZE NAME". A JIT reuses addresses, so a later line wins. */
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
	functions_sort(functions);
	drop_replaced(functions);
}
