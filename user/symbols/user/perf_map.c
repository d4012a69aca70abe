// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/user/perf_map.h"

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/untrusted.h"

#define MAX_PERF_MAP (64 << 20)

void perf_map_update(struct perf_map *map, int root, pid_t pid, uid_t user)
{
	char path[32], *text = NULL;
	struct stat status;
	int fd;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", pid);
	fd = open_in_root(root, path, &status);
	if (fd < 0)
		return;
	if ((!status.st_uid || status.st_uid == user) && status.st_size != map->size &&
	    status.st_size <= MAX_PERF_MAP)
		text = read_fd(fd, MAX_PERF_MAP, NULL);
	close(fd);
	if (!text)
		return;
	perf_map_free(map);
	*map = (struct perf_map){ .text = text, .size = status.st_size };
	functions_add_perf_map(&map->functions, text);
}

void perf_map_free(struct perf_map *map)
{
	vec_free(&map->functions);
	free(map->text);
}
