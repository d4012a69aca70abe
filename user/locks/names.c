// SPDX-License-Identifier: BSD-2-Clause
#include "locks/names.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "locks/instances.h"
#include "symbols/kernel/roles.h"

#define MAX_NAME 384

const char *const short_lock_names[][2] = {
	{ "mm_struct.mmap_lock", "mmap_lock" },
	{ "sighand_struct.siglock", "siglock" },
	{ "runqueues.__lock", "rq_lock" },
	{ "zone.lock", "zone_lock" },
	{ "dentry.d_lockref.lock", "dentry.d_lock" },
	{ "mem_cgroup_per_node.lruvec.lru_lock", "lruvec.lru_lock" },
};
const size_t nr_short_lock_names = ARRAY_SIZE(short_lock_names);

static const char *const proven_structures[NR_OBJECT_KINDS] = {
	[OBJECT_FILES] = "files_struct",   [OBJECT_FS] = "fs_struct",
	[OBJECT_SIGNAL] = "signal_struct", [OBJECT_PIPE] = "pipe_inode_info",
	[OBJECT_QDISC] = "Qdisc",	   [OBJECT_SUPER_BLOCK] = "super_block",
};

/*
 * kmalloc() structures that can be recognized by a member that points to a known function. List
 * only long-lived ones, because the member is read up to a second after the wait.
 */
static const struct signature {
	const char *member, *function;
} signatures[] = {
	{ "worker_pool.idle_timer.function", "idle_worker_timeout" },
};

/* Variables whose type cannot be derived from their name. */
static const char *const global_structures[][2] = {
	{ "init_net", "net" },
	{ "init_mm", "mm_struct" },
	{ "init_task", "task_struct" },
};

/* The state of the search for one lock's name. */
struct name_search {
	struct memory_view *view;
	uint64_t address;
	uint8_t type;
	char name[MAX_NAME], instance[INSTANCE_SIZE];
};

struct lock_namer *lock_namer_new(const struct memory_view *view, struct symbols *symbols)
{
	struct lock_namer *namer = xcalloc(1, sizeof(*namer));

	namer->view = *view;
	namer->symbols = symbols;
	namer->slabs = slabs_new(&namer->view);
	namer->objects = known_objects_new(&namer->view, namer->slabs, symbols_table(symbols));
	namer->tables = lock_tables_new(&namer->view);
	return namer;
}

void lock_namer_free(struct lock_namer *namer)
{
	if (!namer)
		return;
	lock_tables_free(namer->tables);
	known_objects_free(namer->objects);
	slabs_free(namer->slabs);
	view_free(&namer->view);
	free(namer);
}

void lock_namer_expire(struct lock_namer *namer)
{
	slabs_expire(namer->slabs);
	known_objects_expire(namer->objects);
	lock_tables_expire(namer->tables);
}

void lock_namer_configure(const struct lock_namer *namer, struct control *control)
{
	const struct slab_cache *cache;
	size_t nr = 0;

	control->pages = *slabs_layout(namer->slabs);
	for (size_t i = 0; (cache = slabs_nth(namer->slabs, i)) && nr < MAX_KNOWN_CACHES; i++)
		if (slab_cache_kind(cache))
			control->caches[nr++] =
				(struct known_cache){ .address = cache->address,
						      .kind = slab_cache_kind(cache) };
}

/* Names the lock as a member of the object at @start, if that member is a lock of its type. */
static bool name_member(struct name_search *search, const char *prefix, struct type type,
			uint64_t start)
{
	const char *path =
		view_lock_path(search->view, type, search->address - start, search->type);

	if (path)
		snprintf(search->name, sizeof(search->name), "%s%s", prefix, path);
	return path;
}

/* name_member() for an object of the struct type called @structure. */
static bool name_in_struct(struct name_search *search, const char *structure, uint64_t start)
{
	return name_member(search, structure, view_type(search->view, structure), start);
}

/* A merged cache may hold any of several structures. The lock must fit exactly one. */
static bool name_by_cache(struct lock_namer *namer, struct name_search *search,
			  const struct slab_cache *cache, uint64_t object)
{
	const char *found = NULL, *structure;

	if (!strcmp(cache->names.items[0], "page->ptl"))
		return name_member(search, "ptdesc.ptl", view_type(&namer->view, "spinlock"),
				   object);
	vec_for_each(name, &cache->names) {
		struct type type = slabs_structure(namer->slabs, cache, *name, &structure);

		/* Many structures start with a lock, so at offset 0 an unknown one may fit too. */
		if (!type.id && search->address == object)
			return false;
		if (!name_member(search, structure, type, object))
			continue;
		if (found && strcmp(found, structure) != 0)
			return false;
		found = structure;
	}
	return found;
}

static bool name_by_signature(struct lock_namer *namer, struct name_search *search,
			      const struct slab_cache *cache, uint64_t object)
{
	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++) {
		const struct signature *each = &signatures[i];
		const struct symbol *symbol;
		char structure[MAX_NAME / 4];
		uint64_t pointer = 0;

		if (view_offset(&namer->view, each->member) < cache->object_size)
			pointer = view_read(&namer->view, object, each->member);
		symbol = symtab_find(symbols_table(namer->symbols), pointer);
		if (!symbol || symbol->address != pointer ||
		    !is_function(symbol->name, each->function))
			continue;
		snprintf(structure, sizeof(structure), "%.*s", (int)strcspn(each->member, "."),
			 each->member);
		return name_in_struct(search, structure, object);
	}
	return false;
}

static bool name_in(struct name_search *search, const struct known_object *known)
{
	if (!name_member(search, known->name, known->type, known->address))
		return false;
	snprintf(search->instance, sizeof(search->instance), "%s", known->instance ?: "");
	return true;
}

static bool name_known_object(struct lock_namer *namer, struct name_search *search)
{
	struct known_object found;

	return (known_objects_find(namer->objects, search->address, &found) ||
		lock_tables_find(namer->tables, search->address, &found)) &&
	       name_in(search, &found);
}

static bool name_by_caller(struct lock_namer *namer, struct name_search *search,
			   const struct stack *stack)
{
	struct known_object bucket;

	return lock_tables_find_by_caller(namer->tables, stack, search->address, &bucket) &&
	       name_in(search, &bucket);
}

static bool name_slab_object(struct lock_namer *namer, struct name_search *search,
			     const struct slab_cache *cache, const struct lock_facts *facts)
{
	const char *proven = proven_structures[facts->kind % NR_OBJECT_KINDS];

	if (proven) {
		if (!name_in_struct(search, proven, facts->object))
			return false;
	} else if (!facts->inode || !name_in_struct(search, "inode", facts->inode)) {
		if (!name_by_cache(namer, search, cache, facts->object))
			return name_by_signature(namer, search, cache, facts->object);
	}
	format_instance(facts, search->instance);
	/* The slab cache does not tell which node an lruvec belongs to, so look that up. */
	if (ends_with(search->name, "lruvec.lru_lock"))
		name_known_object(namer, search);
	return true;
}

struct type global_type(struct lock_namer *namer, const struct symbol *symbol)
{
	const char *structure = symbol->name;
	struct type type;

	for (size_t i = 0; i < ARRAY_SIZE(global_structures); i++)
		if (!strcmp(symbol->name, global_structures[i][0]))
			structure = global_structures[i][1];
	type = view_type(&namer->view, structure);
	if (type_size(type) > symbol->size)
		type.id = 0;
	return type;
}

static bool name_global(struct lock_namer *namer, struct name_search *search)
{
	const struct symbol *symbol;
	const char *instance = "";
	struct known_object bucket;
	uint64_t link = search->address, offset;

	known_objects_percpu(namer->objects, search->address, &link, &instance);
	symbol = link ? symbols_find_data(namer->symbols, link) : NULL;
	if (!symbol)
		return false;
	if (lock_tables_find_in(namer->tables, symbol, search->address, &bucket) &&
	    name_in(search, &bucket))
		return true;
	offset = link - symbol->address;
	snprintf(search->instance, sizeof(search->instance), "%s", instance);
	if (!name_member(search, symbol->name, global_type(namer, symbol),
			 search->address - offset))
		snprintf(search->name, sizeof(search->name), offset ? "%s+%#" PRIx64 : "%s",
			 symbol->name, offset);
	return true;
}

static bool find_name(struct lock_namer *namer, struct name_search *search,
		      const struct slab_cache *cache, const struct lock_facts *facts,
		      const struct stack *stack)
{
	return (cache && name_slab_object(namer, search, cache, facts)) ||
	       name_known_object(namer, search) || (!cache && name_global(namer, search)) ||
	       name_by_caller(namer, search, stack);
}

static void move_to_outer_lock(struct name_search *search)
{
	search->address -= INNER_RT_MUTEX_OFFSET;
	search->type = WAIT_RT_WRITE;
}

const struct lock *name_lock(struct lock_namer *namer, struct profile *profile, uint64_t address,
			     uint8_t type, const struct lock_facts *facts,
			     const struct stack *stack)
{
	const struct slab_cache *cache =
		facts->object ? slabs_cache(namer->slabs, facts->cache) : NULL;
	struct name_search search = { .view = &namer->view, .address = address, .type = type };
	struct lock lock = { .incarnation = facts->incarnation };
	char path[PATH_SIZE];
	bool is_named;

	/* An inner rt-mutex may be recognizable only by the stack, or only by its BTF path. */
	if (inner_rt_mutex_offset(type, stack))
		move_to_outer_lock(&search);
	is_named = find_name(namer, &search, cache, facts, stack);
	if (is_named && ends_with(search.name, ".rwbase.rtmutex")) {
		move_to_outer_lock(&search);
		is_named = find_name(namer, &search, cache, facts, stack);
	}
	lock.address = search.address;
	lock.caches = cache ? cache->all_names : NULL;
	if (is_named) {
		lock.name = search.name;
		lock.instance = *search.instance ? search.instance : NULL;
	}
	if (lock.instance && is_of_file(facts)) {
		format_path(facts, path);
		lock.path = *path ? path : NULL;
		lock.inode = facts->number;
		lock.device = facts->device;
	}
	for (size_t i = 0; lock.name && i < nr_short_lock_names; i++)
		if (!strcmp(lock.name, short_lock_names[i][0]))
			lock.name = short_lock_names[i][1];
	return profile_lock(profile, &lock);
}
