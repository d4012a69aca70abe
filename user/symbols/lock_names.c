// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/lock_names.h"

#include "base/text.h"
#include "base/units.h"

#define NR_SUGGESTIONS 3

static const char *const known_names[] = {
	[KNOWN_MMAP_LOCK] = "mmap_lock",
	[KNOWN_SIGLOCK] = "siglock",
	[KNOWN_RQ_LOCK] = "rq_lock",
};

const struct lock *name_lock(struct symbols *symbols, struct profile *profile, uint64_t address,
			     enum known_lock known)
{
	struct lock lock = { .address = address };
	const struct symbol *symbol = symtab_find(symbols_table(symbols), address);

	if (known < ARRAY_SIZE(known_names))
		lock.name = known_names[known];
	if (!lock.name && symbol && !symbol->is_text && symbol->address == address)
		lock.name = symbol->name;
	return profile_lock(profile, &lock);
}

struct suggestions {
	const char *names[NR_SUGGESTIONS];
	size_t distances[NR_SUGGESTIONS];
};

static void suggest(struct suggestions *best, const char *wanted, const char *name)
{
	size_t distance = text_distance(wanted, name);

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

static int unknown_lock(const struct symtab *table, const char *wanted)
{
	struct suggestions best = {};

	for (size_t i = KNOWN_NONE + 1; i < ARRAY_SIZE(known_names); i++)
		suggest(&best, wanted, known_names[i]);
	vec_for_each(symbol, &table->symbols)
		if (!symbol->is_text)
			suggest(&best, wanted, symbol->name);
	return fail(
		-ENOENT, "-L: no lock is named '%s'. The nearest names are %s, %s and %s%s", wanted,
		best.names[0], best.names[1], best.names[2],
		symtab_has_data(table) ?
			"" :
			". This kernel lists no data symbols: for a global lock give its address, or --vmlinux");
}

static bool is_known_name(const char *name)
{
	for (size_t i = KNOWN_NONE + 1; i < ARRAY_SIZE(known_names); i++)
		if (!strcmp(known_names[i], name))
			return true;
	return false;
}

int resolve_lock_filter(const struct symbols *symbols, const struct string_list *values,
			struct number_list *addresses, struct string_list *names)
{
	const struct symtab *table = symbols_table(symbols);

	vec_for_each(value, values) {
		const struct symbol *symbol = NULL;
		size_t before = addresses->nr;
		uint64_t address;

		if (is_known_name(*value)) {
			vec_push(names, *value);
			continue;
		}
		/* Static variables in different files can share a name. */
		while ((symbol = symtab_named(table, *value, symbol)))
			if (!symbol->is_text)
				vec_push(addresses, symbol->address);
		if (addresses->nr > before)
			continue;
		if (!parse_number(*value, 16, UINT64_MAX, &address))
			return unknown_lock(table, *value);
		if (!(address >> 63))
			return fail(
				-EINVAL,
				"-L: %s is not a kernel address. Give one as 'lockstat -l' prints it",
				*value);
		vec_push(addresses, address);
	}
	return 0;
}
