// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/cgroups.h"

#include <fts.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/map.h"
#include "base/text.h"
#include "kernel/containers.h"
#include "kernel/types.h"

#define MAX_STALE_PATHS 4096

/* In a container that shares the host's pids, the host's files are below this. */
#define HOST_ROOT "/proc/1/root"

struct entry {
	struct cgroup cgroup;
	uint64_t id, parent;
	bool is_named; /* its container and pod have been looked up */
};

struct cgroups {
	char *mount;
	int subsys;
	bool expired;
	size_t nr_found;  /* the number of paths after the last purge */
	struct map paths; /* by id: a struct entry */
	vec(struct entry *) entries;
	struct arena arena;
};

/* In order of preference. NULL stands for cgroup v2. */
static const char *const controllers[] = { "perf_event", NULL, "cpu", "cpuacct", "memory", "pids" };

static size_t rank_of(const struct mntent *mount)
{
	size_t rank = 0;

	for (; rank < ARRAY_SIZE(controllers); rank++)
		if (!strcmp(mount->mnt_type, controllers[rank] ? "cgroup" : "cgroup2") &&
		    (!controllers[rank] || hasmntopt(mount, controllers[rank])))
			break;
	return rank;
}

static void add_entry(struct cgroups *cgroups, uint64_t id, uint64_t parent, const char *path)
{
	struct entry *entry = arena_alloc(&cgroups->arena, sizeof(*entry));

	*entry = (struct entry){ .cgroup.path = arena_strdup(&cgroups->arena, path),
				 .id = id,
				 .parent = parent };
	*map_at_number(&cgroups->paths, id) = entry;
	vec_push(&cgroups->entries, entry);
}

static void read_tree(struct cgroups *cgroups)
{
	char *roots[] = { cgroups->mount, NULL };
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV | FTS_NOSTAT, NULL);
	FTSENT *entry;
	struct stat status;

	cgroups->expired = false;
	if (!tree)
		return;
	while ((entry = fts_read(tree))) {
		const char *path = entry->fts_path + strlen(cgroups->mount);

		if (entry->fts_info != FTS_D || stat(entry->fts_path, &status))
			continue;
		entry->fts_number = (long)status.st_ino;
		if (!map_get_number(&cgroups->paths, status.st_ino))
			add_entry(cgroups, status.st_ino, entry->fts_parent->fts_number,
				  *path ? path : "/");
	}
	fts_close(tree);
}

/* Sets cgroups->mount. Returns its index in controllers[], or the array's size if there is none. */
static size_t find_mount(struct cgroups *cgroups)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	size_t best = ARRAY_SIZE(controllers);
	const struct mntent *mount;

	while (mounts && (mount = getmntent(mounts))) {
		if (rank_of(mount) >= best)
			continue;
		best = rank_of(mount);
		cgroups->mount = arena_strdup(&cgroups->arena, mount->mnt_dir);
	}
	if (mounts)
		endmntent(mounts);
	return best;
}

bool cgroups_are_mounted(void)
{
	struct cgroups *cgroups = xcalloc(1, sizeof(*cgroups));
	bool found = find_mount(cgroups) < ARRAY_SIZE(controllers);

	cgroups_free(cgroups);
	return found;
}

struct cgroups *cgroups_new(const struct btf *btf)
{
	struct cgroups *cgroups = xcalloc(1, sizeof(*cgroups));
	size_t best = find_mount(cgroups);

	if (best == ARRAY_SIZE(controllers)) {
		error_raise(
			-ENOENT,
			"no cgroup file system is mounted. Mount one: mount -t cgroup2 none /sys/fs/cgroup");
		cgroups_free(cgroups);
		return NULL;
	}

	cgroups->subsys = -1;
	if (controllers[best])
		cgroups->subsys = (int)type_enum_value(
			btf, "cgroup_subsys_id",
			arena_printf(&cgroups->arena, "%s_cgrp_id", controllers[best]));
	read_tree(cgroups);
	return cgroups;
}

void cgroups_free(struct cgroups *cgroups)
{
	if (!cgroups)
		return;
	map_free(&cgroups->paths);
	vec_free(&cgroups->entries);
	arena_free(&cgroups->arena);
	free(cgroups);
}

int cgroups_subsys(const struct cgroups *cgroups)
{
	return cgroups->subsys;
}

const char *cgroups_mount(const struct cgroups *cgroups)
{
	return cgroups->mount;
}

uint64_t cgroups_find(const struct cgroups *cgroups, const char *path)
{
	size_t length = strlen(cgroups->mount);
	struct stat status, root;
	char full[PATH_MAX];

	if (starts_with(path, cgroups->mount) && (!path[length] || path[length] == '/'))
		path += length;
	snprintf(full, sizeof(full), "%s/%s", cgroups->mount, path + strspn(path, "/"));
	if (stat(full, &status) || stat(cgroups->mount, &root) || !S_ISDIR(status.st_mode) ||
	    status.st_dev != root.st_dev)
		return 0;
	return status.st_ino;
}

static void purge_stale_paths(struct cgroups *cgroups)
{
	struct arena old = cgroups->arena;

	cgroups->arena = (struct arena){};
	cgroups->mount = arena_strdup(&cgroups->arena, cgroups->mount);
	arena_free(&old);
	map_free(&cgroups->paths);
	vec_free(&cgroups->entries);
	read_tree(cgroups);
	cgroups->nr_found = cgroups->paths.nr;
}

void cgroups_expire(struct cgroups *cgroups)
{
	if (cgroups->paths.nr > 2 * cgroups->nr_found + MAX_STALE_PATHS)
		purge_stale_paths(cgroups);
	cgroups->expired = true;
}

static bool has_own_root(void)
{
	struct stat own, hosts;

	return !stat("/", &own) && !stat(HOST_ROOT, &hosts) &&
	       (own.st_dev != hosts.st_dev || own.st_ino != hosts.st_ino);
}

static const struct cgroup *with_names(struct cgroups *cgroups, struct entry *entry)
{
	if (!entry->is_named) {
		containers_name(&entry->cgroup, "", &cgroups->arena);
		if (has_own_root())
			containers_name(&entry->cgroup, HOST_ROOT, &cgroups->arena);
		entry->is_named = true;
	}
	return &entry->cgroup;
}

const struct cgroup *cgroups_name(struct cgroups *cgroups, uint64_t id)
{
	char path[64];

	if (!map_get_number(&cgroups->paths, id) && cgroups->expired)
		read_tree(cgroups);
	/* An unknown cgroup was removed within a second, or is outside this cgroup namespace. */
	if (!map_get_number(&cgroups->paths, id)) {
		snprintf(path, sizeof(path), NAMELESS_CGROUP, id);
		add_entry(cgroups, id, 0, path);
	}
	return with_names(cgroups, map_get_number(&cgroups->paths, id));
}

struct number_list cgroups_find_named(struct cgroups *cgroups, const char *name)
{
	struct profile *names = profile_new(0);
	struct number_list outermost = {};
	struct map found = {};

	/* A parent comes before its children. */
	vec_for_each(each, &cgroups->entries) {
		struct entry *entry = *each;

		if (!cgroup_has_name(profile_cgroup(names, with_names(cgroups, entry)), name))
			continue;
		if (!map_get_number(&found, entry->parent))
			vec_push(&outermost, entry->id);
		*map_at_number(&found, entry->id) = entry;
	}
	map_free(&found);
	profile_free(names);
	return outermost;
}
