// SPDX-License-Identifier: BSD-2-Clause
#include "locks/slabs.h"

#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

/* KASLR moves the direct map and the array of struct page by multiples of this. */
#define REGION_ALIGNMENT (1ULL << 30)
#define MAX_REGIONS	 16384 /* 16 TiB of memory */
#define MAX_CACHES	 4096
#define MAX_NAME	 64

struct slabs {
	struct memory_view *view;
	struct page_layout layout;
	uint64_t some_page;
	uint32_t period; /* counts slabs_expire() */
	vec(struct slab_cache *) caches;
	struct map by_address;
	struct map stems;  /* the caches' names without their suffixes */
	struct map merged; /* cache name to its sysfs directory, for merged caches */
	vec(const char *) merged_names;
	struct arena arena;
};

/* Caches whose struct type cannot be derived from their name. */
static const char *const structures[][2] = {
	{ "filp", "file" },
	{ "files_cache", "files_struct" },
	{ "fs_cache", "fs_struct" },
	{ "sighand_cache", "sighand_struct" },
	{ "signal_cache", "signal_struct" },
	{ "mnt_cache", "mount" },
	{ "net_namespace", "net" },
	{ "sock_inode_cache", "socket_alloc" },
	{ "shmem_inode_cache", "shmem_inode_info" },
	{ "mqueue_inode_cache", "mqueue_inode_info" },
	{ "ext4_inode_cache", "ext4_inode_info" },
	{ "bdev_cache", "bdev_inode" },
	{ "UNIX", "unix_sock" },
	{ "UNIX-STREAM", "unix_sock" },
	{ "TCP", "tcp_sock" },
	{ "TCPv6", "tcp6_sock" },
	{ "UDP", "udp_sock" },
	{ "UDPv6", "udp6_sock" },
	{ "MPTCP", "mptcp_sock" },
	{ "nf_conntrack", "nf_conn" },
	{ "posix_timers_cache", "k_itimer" },
	{ "file_lock_ctx", "file_lock_context" },
	{ "jbd2_journal_head", "journal_head" },
	{ "jbd2_transaction_s", "transaction_s" },
	{ "xfs_ili", "xfs_inode_log_item" },
	{ "btrfs_extent_buffer", "extent_buffer" },
};

static uint64_t peek(const struct slabs *slabs, uint64_t address)
{
	return slabs->view->peek(slabs->view->context, address);
}

uint64_t slabs_cache_of(const struct slabs *slabs, uint64_t address)
{
	const struct page_layout *layout = &slabs->layout;
	uint64_t page = page_of(layout, address);
	uint64_t head = page_head(page, peek(slabs, page + layout->head_offset));

	if (!layout->origin ||
	    (peek(slabs, head + layout->slab_offset) & layout->slab_mask) != layout->slab_value)
		return 0;
	return peek(slabs, head + layout->cache_offset);
}

static void describe_pages(struct slabs *slabs)
{
	struct memory_view *view = slabs->view;
	struct page_layout *layout = &slabs->layout;
	long flag = type_enum_value(view->btf, "pageflags", "PG_slab");
	long type_bit = type_enum_value(view->btf, "pagetype", "PG_slab");
	long type = type_enum_value(view->btf, "pagetype", "PGTY_slab");

	layout->shift = __builtin_ctzl(sysconf(_SC_PAGESIZE));
	layout->size = type_size(view_type(view, "page"));
	layout->head_offset = sizeof(uint64_t); /* compound_head, which has had several names */
	layout->cache_offset = view_offset(view, "slab.slab_cache");
	layout->slab_offset = flag >= 0 ? 0 : view_offset(view, "page.page_type");
	if (flag >= 0) {
		layout->slab_mask = layout->slab_value = 1ULL << flag;
	} else if (type >= 0) { /* since 6.12 */
		layout->slab_mask = 0xff000000;
		layout->slab_value = (uint64_t)type << 24;
	} else { /* 6.10 and 6.11 clear a bit */
		layout->slab_value = 0x80000000;
		layout->slab_mask = layout->slab_value | (uint32_t)type_bit;
	}
}

static bool lies_in(struct slabs *slabs, uint64_t object, const char *cache_name)
{
	uint64_t cache = slabs_cache_of(slabs, object);
	uint32_t size = view_read(slabs->view, cache, "kmem_cache.object_size");
	char name[MAX_NAME];

	if (!size)
		return false;
	view_string(slabs->view, view_read(slabs->view, cache, "kmem_cache.name"), name,
		    sizeof(name));
	return !strcmp(name, cache_name);
}

/*
 * Some kernels have no symbols for the base addresses of the direct map and of the struct page
 * array. But one known struct page is near all the others, and the KASLR alignment leaves few
 * candidates for the origin. The right one maps three of the task's objects to their slab caches.
 */
static void find_origin(struct slabs *slabs)
{
	struct memory_view *view = slabs->view;
	struct page_layout *layout = &slabs->layout;
	uint64_t step = (REGION_ALIGNMENT >> layout->shift) * layout->size;
	uint64_t stack = view_read(view, view->task, "task_struct.stack_vm_area");
	uint64_t mm = view_read(view, view->task, "task_struct.mm");
	uint64_t sighand = view_read(view, view->task, "task_struct.sighand");
	uint64_t nearest;

	slabs->some_page = peek(slabs, view_read(view, stack, "vm_struct.pages"));
	nearest = slabs->some_page - slabs->some_page % step - view->task / REGION_ALIGNMENT * step;
	for (int64_t i = 0; slabs->some_page && i < 2 * MAX_REGIONS; i++) {
		layout->origin = nearest + (i % 2 ? -(i + 1) / 2 : i / 2) * step;
		if (lies_in(slabs, mm, "mm_struct") && lies_in(slabs, sighand, "sighand_cache") &&
		    lies_in(slabs, view->task, "task_struct"))
			return;
	}
	layout->origin = 0;
}

/* A merged cache keeps the first cache's name. sysfs links all its aliases to one directory. */
static void read_merges(struct slabs *slabs)
{
	glob_t links = {};

	glob("/sys/kernel/slab/*", GLOB_NOSORT, NULL, &links);
	for (size_t i = 0; i < links.gl_pathc; i++) {
		char target[MAX_NAME] = "", *name;

		if (readlink(links.gl_pathv[i], target, sizeof(target) - 1) < 0)
			continue;
		name = arena_strdup(&slabs->arena, basename(links.gl_pathv[i]));
		*map_at(&slabs->merged, name, strlen(name)) = arena_strdup(&slabs->arena, target);
		vec_push(&slabs->merged_names, name);
	}
	globfree(&links);
}

static void add_merged_names(struct slabs *slabs, struct slab_cache *cache, const char *first)
{
	const char *folder = map_get(&slabs->merged, first, strlen(first));

	vec_for_each(name, &slabs->merged_names)
		if (folder && strcmp(*name, first) != 0 &&
		    !strcmp(map_get(&slabs->merged, *name, strlen(*name)), folder))
			vec_push(&cache->names, *name);
}

const struct slab_cache *slabs_cache(struct slabs *slabs, uint64_t address)
{
	struct slab_cache *cache = map_get_number(&slabs->by_address, address);
	struct memory_view *view = slabs->view;
	char name[MAX_NAME];
	uint32_t size;

	if (cache && cache->checked == slabs->period)
		return cache;
	size = view_read(view, address, "kmem_cache.object_size");
	view_string(view, view_read(view, address, "kmem_cache.name"), name, sizeof(name));
	if (!size || !*name)
		return NULL;
	/* A module's cache may have been destroyed, and another created at its address. */
	if (cache && cache->object_size == size && !strcmp(cache->names.items[0], name)) {
		cache->checked = slabs->period;
		return cache;
	}

	cache = arena_alloc(&slabs->arena, sizeof(*cache));
	*cache = (struct slab_cache){ .address = address,
				      .object_size = size,
				      .checked = slabs->period };
	vec_push(&cache->names, arena_strdup(&slabs->arena, name));
	if ((int32_t)view_read(view, address, "kmem_cache.refcount") > 1)
		add_merged_names(slabs, cache, name);
	cache->all_names = cache->names.items[0];
	for (size_t i = 1; i < cache->names.nr; i++)
		cache->all_names = arena_printf(&slabs->arena, "%s %s", cache->all_names,
						cache->names.items[i]);
	*map_at_number(&slabs->by_address, address) = cache;
	vec_push(&slabs->caches, cache);
	return cache;
}

struct slabs *slabs_new(struct memory_view *view)
{
	struct slabs *slabs = xcalloc(1, sizeof(*slabs));
	uint64_t first, cache;

	slabs->view = view;
	describe_pages(slabs);
	find_origin(slabs);
	read_merges(slabs);
	first = cache = slabs_cache_of(slabs, view->task);
	/* Skip the list head, which is not a slab object. */
	for (int i = 0; cache && i < MAX_CACHES && (!i || cache != first); i++) {
		if (slabs_cache_of(slabs, cache))
			slabs_cache(slabs, cache);
		cache = view_next(view, cache, "kmem_cache.list");
	}
	return slabs;
}

void slabs_free(struct slabs *slabs)
{
	if (!slabs)
		return;
	vec_for_each(cache, &slabs->caches)
		vec_free(&(*cache)->names);
	vec_free(&slabs->caches);
	vec_free(&slabs->merged_names);
	map_free(&slabs->by_address);
	map_free(&slabs->merged);
	map_free(&slabs->stems);
	arena_free(&slabs->arena);
	free(slabs);
}

void slabs_expire(struct slabs *slabs)
{
	slabs->period++;
}

const struct page_layout *slabs_layout(const struct slabs *slabs)
{
	return &slabs->layout;
}

bool slabs_is_page(const struct slabs *slabs, uint64_t address, uint64_t nr_pages)
{
	uint64_t reach = nr_pages * slabs->layout.size;

	return slabs->some_page && address - (slabs->some_page - reach) < 2 * reach;
}

const struct slab_cache *slabs_nth(const struct slabs *slabs, size_t n)
{
	return n < slabs->caches.nr ? slabs->caches.items[n] : NULL;
}

enum object_kind slab_cache_kind(const struct slab_cache *cache)
{
	const char *name = cache->names.items[0];

	if (cache->names.nr > 1)
		return OBJECT_UNKNOWN;
	if (strstr(name, "inode") || !strcmp(name, "bdev_cache"))
		return OBJECT_INODE;
	if (!strcmp(name, "dentry"))
		return OBJECT_DENTRY;
	if (!strcmp(name, "filp"))
		return OBJECT_FILE;
	return strcmp(name, "mm_struct") ? OBJECT_UNKNOWN : OBJECT_MM;
}

struct type slabs_structure(struct slabs *slabs, const struct slab_cache *cache,
			    const char *cache_name, const char **name)
{
	static const char *const suffixes[] = { "_cache", "_cachep", "_jar" };
	struct type type;

	*name = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(structures); i++)
		if (!strcmp(cache_name, structures[i][0]))
			*name = structures[i][1];
	/* Each nested pid namespace has a cache of its own. */
	if (starts_with(cache_name, "pid_") &&
	    !cache_name[4 + strspn(cache_name + 4, "0123456789")])
		*name = "pid";
	for (size_t i = 0; i < ARRAY_SIZE(suffixes) && !*name; i++) {
		int length = (int)(strlen(cache_name) - strlen(suffixes[i]));
		char stem[NAME_MAX + 1];

		if (!ends_with(cache_name, suffixes[i]))
			continue;
		snprintf(stem, sizeof(stem), "%.*s", length, cache_name);
		*name = map_intern_string(&slabs->stems, stem);
	}
	if (!*name)
		*name = cache_name;

	type = view_type(slabs->view, *name);
	/* task_struct is allocated with only as much FPU state as the CPU needs. */
	if (type_size(type) > cache->object_size && strcmp(*name, "task_struct") != 0)
		type.id = 0;
	return type;
}
