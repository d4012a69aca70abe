// SPDX-License-Identifier: BSD-2-Clause
#include "locks/filter_values.h"

#include <stdio.h>

#include "base/error.h"
#include "base/suggestions.h"
#include "base/text.h"
#include "base/units.h"

#define MAX_NAME 128

/* Suggested for a misspelled name, along with the short names and the global variables. */
static const char *const common_names[] = {
	"inode.i_rwsem",
	"inode.i_lock",
	"file.f_pos_lock",
	"files_struct.file_lock",
	"pipe_inode_info.mutex",
	"futex_hash_bucket.lock",
	"kernfs_root.kernfs_rwsem",
	"Qdisc.q.lock",
	"unix_sock.lock",
	"lruvec.lru_lock",
	"anon_vma.rwsem",
};

static int check_cache(struct lock_namer *namer, const char *wanted)
{
	struct suggestions best = { .wanted = wanted };
	const struct slab_cache *cache;

	for (size_t i = 0; (cache = slabs_nth(namer->slabs, i)); i++)
		vec_for_each(name, &cache->names)
			suggest(&best, *name);
	if (best.names[0] && !best.distances[0])
		return 0;
	return suggestions_fail(&best, "slab cache", "");
}

static int check_function(const struct symtab *table, const char *wanted)
{
	struct suggestions best = { .wanted = wanted };

	vec_for_each(symbol, &table->symbols)
		if (symbol->is_text && is_function(symbol->name, wanted))
			return 0;
	vec_for_each(symbol, &table->symbols)
		if (symbol->is_text)
			suggest(&best, symbol->name);
	return suggestions_fail(&best, "function", "");
}

static int unknown_lock(const struct symtab *table, const char *wanted)
{
	struct suggestions best = { .wanted = wanted };
	const char *hint = "";

	for (size_t i = 0; i < nr_short_lock_names; i++)
		suggest(&best, short_lock_names[i][1]);
	for (size_t i = 0; i < ARRAY_SIZE(common_names); i++)
		suggest(&best, common_names[i]);
	vec_for_each(symbol, &table->symbols)
		if (!symbol->is_text)
			suggest(&best, symbol->name);
	if (!symtab_has_data(table))
		hint = ". This kernel lists no data symbols: for a global lock give its address, or --vmlinux";
	return suggestions_fail(&best, "lock", hint);
}

static void add_range(struct range_list *ranges, uint64_t start, uint64_t size)
{
	vec_push(ranges, (struct range){ .start = start, .end = start + size });
}

static bool leads_to_lock(struct type type, const char *path)
{
	return type_member(type, path + (*path == '.'), &type) >= 0 && type_is_lock(type);
}

/* The printed name of a struct member or per-CPU lock, or NULL if @value names neither. */
static const char *member_name(struct lock_namer *namer, const char *value, const char *head)
{
	const struct symbol *symbol = symtab_named(symbols_table(namer->symbols), head, NULL);
	const char *path = value + strlen(head), *in_bucket;
	struct type bucket = lock_tables_named(namer->tables, value, &in_bucket);
	struct percpu_variable variable;

	for (size_t i = 0; i < nr_short_lock_names; i++)
		if (!strcmp(value, short_lock_names[i][0]) ||
		    !strcmp(value, short_lock_names[i][1]))
			return short_lock_names[i][1];
	if (!strcmp(value, "ptdesc.ptl") || leads_to_lock(bucket, in_bucket) ||
	    (*path && leads_to_lock(view_type(&namer->view, head), path)) ||
	    (type_percpu_named(namer->view.btf, head, &variable) &&
	     leads_to_lock(variable.type, path)))
		return value;
	if (!symbol || symbol->is_text)
		return NULL;
	if (*path && *path != '+')
		return leads_to_lock(global_type(namer, symbol), path) ? value : NULL;
	return symtab_is_percpu(symbols_table(namer->symbols), symbol) ? value : NULL;
}

/*
 * "variable" matches any lock in that variable, and "variable+0x8" the lock at that offset. Several
 * static variables can share a name.
 */
static bool add_variables(const struct symtab *table, const char *value, struct range_list *ranges)
{
	size_t length = strcspn(value, "+"), before = ranges->nr;
	const struct symbol *symbol = NULL;
	uint64_t offset = 0;
	char name[MAX_NAME];

	snprintf(name, sizeof(name), "%.*s", (int)length, value);
	if (value[length] && !parse_number(value + length + 1, 16, UINT32_MAX, &offset))
		return false;
	while ((symbol = symtab_named(table, name, symbol))) {
		uint64_t size = symbol->size ?: 1;

		if (!symbol->is_text && offset < size)
			add_range(ranges, symbol->address + offset, value[length] ? 1 : size);
	}
	return ranges->nr > before;
}

static int resolve(struct lock_namer *namer, const char *value, struct range_list *ranges,
		   struct string_list *names)
{
	const struct symtab *table = symbols_table(namer->symbols);
	const char *name;
	char head[MAX_NAME];
	uint64_t address;

	if (*value == '&' || starts_with(value, LOCK_AT)) {
		vec_push(names, value);
		if (*value == '&')
			return check_cache(namer, value + 1);
		return check_function(table, value + strlen(LOCK_AT));
	}
	snprintf(head, sizeof(head), "%.*s", (int)strcspn(value, ".[+"), value);
	name = member_name(namer, value, head);
	if (name) {
		vec_push(names, name);
		return 0;
	}
	if (add_variables(table, value, ranges))
		return 0;
	if (!parse_number(value, 16, UINT64_MAX - 1, &address))
		return unknown_lock(table, value);
	if (!(address >> 63))
		return fail(-EINVAL,
			    "%s is not a kernel address. Give one as 'lockstat -l' prints it",
			    value);
	add_range(ranges, address, 1);
	return 0;
}

/* A user lock's name is not known until it is waited for, so any value may be one. */
static void resolve_with_user_locks(struct lock_namer *namer, const char *value,
				    struct range_list *ranges, struct string_list *names)
{
	uint64_t address;

	if (resolve(namer, value, ranges, names))
		error_take();
	vec_push(names, value);
	if (parse_number(value, 16, INT64_MAX, &address) && address)
		add_range(ranges, address, 1);
}

int resolve_lock_filter(struct lock_namer *namer, const struct string_list *values,
			bool with_user_locks, struct range_list *ranges, struct string_list *names)
{
	int err = 0;

	vec_for_each(value, values) {
		if (with_user_locks)
			resolve_with_user_locks(namer, *value, ranges, names);
		else
			err = resolve(namer, *value, ranges, names);
		if (err)
			return err;
	}
	return 0;
}

int resolve_one_lock(struct lock_namer *namer, const char *value, uint64_t *address)
{
	struct string_list names = {};
	struct range_list ranges = {};
	int err = resolve(namer, value, &ranges, &names);

	if (!err && ranges.nr == 1)
		*address = ranges.items[0].start;
	else if (!err)
		err = fail(
			-EINVAL,
			"%s can be more than one lock. Give the address that 'lockstat -l' prints",
			value);
	vec_free(&names);
	vec_free(&ranges);
	return err;
}
