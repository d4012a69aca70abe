// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/limits.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"

#define MAX_FILE_SIZE (1 << 20)

/* Where each version of the memory controller keeps its figures. */
static const struct controller {
	const char *line; /* what precedes the cgroup's path in /proc/self/cgroup */
	const char *mount, *limit;
	const char *anonymous; /* in memory.stat: the memory that cannot be reclaimed */
} controllers[] = {
	{ "0::", "/sys/fs/cgroup", "memory.max", "anon " },
	{ ":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss " },
};

void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

/* The number after the first @label in the file, or @otherwise. */
static uint64_t read_figure(const char *folder, const char *file, const char *label,
			    uint64_t otherwise)
{
	char path[2 * PATH_MAX], *text, *at, *end = NULL;
	uint64_t figure = 0;

	snprintf(path, sizeof(path), "%s/%s", folder, file);
	text = read_file(path, MAX_FILE_SIZE, NULL);
	at = text ? strstr(text, label) : NULL;
	if (at)
		figure = strtoull(at + strlen(label), &end, 10);
	if (!at || end == at + strlen(label))
		figure = otherwise;
	free(text);
	return figure;
}

/*
 * The smallest headroom of @cgroup and its ancestors. In a container the mount's root may be a
 * nested cgroup, so the deeper folders of the path may not exist.
 */
static uint64_t available_in_cgroups(const struct controller *controller, const char *cgroup)
{
	uint64_t bytes = UINT64_MAX;
	char folder[PATH_MAX];

	snprintf(folder, sizeof(folder), "%s%.*s", controller->mount, (int)strcspn(cgroup, "\n"),
		 cgroup);
	for (; starts_with(folder, controller->mount); *strrchr(folder, '/') = '\0') {
		uint64_t limit = read_figure(folder, controller->limit, "", UINT64_MAX);
		uint64_t used = 0;

		if (limit < UINT64_MAX >> 2)
			used = read_figure(folder, "memory.stat", controller->anonymous, 0);
		bytes = MIN(bytes, limit - MIN(limit, used));
	}
	return bytes;
}

uint64_t memory_available(void)
{
	uint64_t bytes = read_figure("/proc", "meminfo", "MemAvailable:", UINT64_MAX >> 10) << 10;
	char *cgroups = read_file("/proc/self/cgroup", MAX_FILE_SIZE, NULL);

	for (size_t i = 0; cgroups && i < ARRAY_SIZE(controllers); i++) {
		const char *line = strstr(cgroups, controllers[i].line);
		uint64_t left;

		if (!line)
			continue;
		left = available_in_cgroups(&controllers[i], line + strlen(controllers[i].line));
		bytes = MIN(bytes, left);
	}
	free(cgroups);
	return bytes;
}
