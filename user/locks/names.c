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
 * Structures from kmalloc() that give themselves away: one of their members points to a function.
 * Only long-lived ones will do, as that is read up to a second after the wait.
 */
static const struct signature {
	const char *member, *function;
} signatures[] = {
	{ "worker_pool.idle_timer.function", "idle_worker_timeout" },
};

/* Variables whose type cannot be told from their name. */
static const char *const global_structures[][2] = {
	{ "init_net", "net" },
	{ "init_mm", "mm_struct" },
	{ "init_task", "task_struct" },
};

/* A lock while it is being named. */
struct draft {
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
	namer->landmarks = landmarks_new(&namer->view, namer->slabs, symbols_table(symbols));
	namer->tables = lock_tables_new(&namer->view);
	return namer;
}

void lock_namer_free(struct lock_namer *namer)
{
	if (!namer)
		return;
	lock_tables_free(namer->tables);
	landmarks_free(namer->landmarks);
	slabs_free(namer->slabs);
	view_free(&namer->view);
	free(namer);
}

void lock_namer_expire(struct lock_namer *namer)
{
	slabs_expire(namer->slabs);
	landmarks_expire(namer->landmarks);
	lock_tables_expire(namer->tables);
}

void lock_namer_brief(const struct lock_namer *namer, struct control *control)
{
	const struct slab_cache *cache;
	size_t nr = 0;

	control->pages = *slabs_layout(namer->slabs);
	for (size_t i = 0; (cache = slabs_nth(namer->slabs, i)) && nr < MAX_KNOWN_CACHES; i++)
		if (slab_cache_kind(cache))
			control->caches[nr++] =
				(struct known_cache){ cache->address, slab_cache_kind(cache) };
}

/* Names the lock as a member of the object at @start, if a lock of its type lies there. */
static bool name_member(struct draft *draft, const char *prefix, struct type type, uint64_t start)
{
	const char *path = view_lock_path(draft->view, type, draft->address - start, draft->type);

	if (path)
		snprintf(draft->name, sizeof(draft->name), "%s%s", prefix, path);
	return path;
}

/* A merged cache may hold any of several structures. The lock must fit exactly one. */
static bool name_by_cache(struct lock_namer *namer, struct draft *draft,
			  const struct slab_cache *cache, uint64_t object)
{
	const char *found = NULL, *structure;

	if (!strcmp(cache->names.items[0], "page->ptl"))
		return name_member(draft, "ptdesc.ptl", view_type(&namer->view, "spinlock"),
				   object);
	vec_for_each(name, &cache->names) {
		struct type type = slabs_structure(namer->slabs, cache, *name, &structure);

		/* Too many structures start with a lock for one that is unknown to be ruled out. */
		if (!type.id && draft->address == object)
			return false;
		if (!name_member(draft, structure, type, object))
			continue;
		if (found && strcmp(found, structure) != 0)
			return false;
		found = structure;
	}
	return found;
}

static bool name_by_signature(struct lock_namer *namer, struct draft *draft,
			      const struct slab_cache *cache, uint64_t object)
{
	for (const struct signature *each = signatures; each < signatures + ARRAY_SIZE(signatures);
	     each++) {
		uint64_t pointer = view_offset(&namer->view, each->member) < cache->object_size ?
					   view_read(&namer->view, object, each->member) :
					   0;
		const struct symbol *symbol = symtab_find(symbols_table(namer->symbols), pointer);
		char structure[MAX_NAME / 4];

		if (!symbol || symbol->address != pointer ||
		    !is_function(symbol->name, each->function))
			continue;
		snprintf(structure, sizeof(structure), "%.*s", (int)strcspn(each->member, "."),
			 each->member);
		return name_member(draft, structure, view_type(&namer->view, structure), object);
	}
	return false;
}

static bool name_in(struct draft *draft, const struct landmark *landmark)
{
	if (!name_member(draft, landmark->name, landmark->type, landmark->address))
		return false;
	snprintf(draft->instance, sizeof(draft->instance), "%s", landmark->instance ?: "");
	return true;
}

static bool name_landmark(struct lock_namer *namer, struct draft *draft)
{
	struct landmark found;

	return (landmarks_find(namer->landmarks, draft->address, &found) ||
		lock_tables_find(namer->tables, draft->address, &found)) &&
	       name_in(draft, &found);
}

static bool name_by_caller(struct lock_namer *namer, struct draft *draft, const struct stack *stack)
{
	struct landmark bucket;

	return lock_tables_find_by_caller(namer->tables, stack, draft->address, &bucket) &&
	       name_in(draft, &bucket);
}

static bool name_slab_object(struct lock_namer *namer, struct draft *draft,
			     const struct slab_cache *cache, const struct lock_facts *facts)
{
	const char *proven = proven_structures[facts->kind % NR_OBJECT_KINDS];

	if (proven && !name_member(draft, proven, view_type(&namer->view, proven), facts->object))
		return false;
	if (!proven &&
	    !(facts->inode &&
	      name_member(draft, "inode", view_type(&namer->view, "inode"), facts->inode)) &&
	    !name_by_cache(namer, draft, cache, facts->object))
		return name_by_signature(namer, draft, cache, facts->object);
	format_instance(facts, draft->instance);
	/* Where LRU lists have a cache of their own, that does not tell their node. */
	if (ends_with(draft->name, "lruvec.lru_lock"))
		name_landmark(namer, draft);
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

static bool name_global(struct lock_namer *namer, struct draft *draft)
{
	const struct symbol *symbol;
	const char *instance = "";
	struct landmark bucket;
	uint64_t link = draft->address, offset;

	landmarks_percpu(namer->landmarks, draft->address, &link, &instance);
	symbol = link ? symbols_find_data(namer->symbols, link) : NULL;
	if (!symbol)
		return false;
	if (lock_tables_find_in(namer->tables, symbol, draft->address, &bucket) &&
	    name_in(draft, &bucket))
		return true;
	offset = link - symbol->address;
	snprintf(draft->instance, sizeof(draft->instance), "%s", instance);
	if (!name_member(draft, symbol->name, global_type(namer, symbol), draft->address - offset))
		snprintf(draft->name, sizeof(draft->name), offset ? "%s+%#" PRIx64 : "%s",
			 symbol->name, offset);
	return true;
}

static bool find_name(struct lock_namer *namer, struct draft *draft, const struct slab_cache *cache,
		      const struct lock_facts *facts, const struct stack *stack)
{
	return (cache && name_slab_object(namer, draft, cache, facts)) ||
	       name_landmark(namer, draft) || (!cache && name_global(namer, draft)) ||
	       name_by_caller(namer, draft, stack);
}

static void move_to_outer_lock(struct draft *draft)
{
	draft->address -= INNER_RT_MUTEX_OFFSET;
	draft->type = LOCK_RT | LOCK_WRITER;
}

const struct lock *name_lock(struct lock_namer *namer, struct profile *profile, uint64_t address,
			     uint8_t type, const struct lock_facts *facts,
			     const struct stack *stack)
{
	const struct slab_cache *cache =
		facts->object ? slabs_cache(namer->slabs, facts->cache) : NULL;
	struct draft draft = { &namer->view, address, type };
	struct lock lock = { .incarnation = facts->incarnation };
	char path[PATH_SIZE];
	bool is_named;

	/* Either the stack or the types may be all there is to show an inner rt-mutex. */
	if (inner_rt_mutex_offset(type, stack))
		move_to_outer_lock(&draft);
	is_named = find_name(namer, &draft, cache, facts, stack);
	if (is_named && ends_with(draft.name, ".rwbase.rtmutex")) {
		move_to_outer_lock(&draft);
		is_named = find_name(namer, &draft, cache, facts, stack);
	}
	lock.address = draft.address;
	lock.caches = cache ? cache->all_names : NULL;
	if (is_named) {
		lock.name = draft.name;
		lock.instance = *draft.instance ? draft.instance : NULL;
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
