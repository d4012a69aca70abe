/* SPDX-License-Identifier: BSD-2-Clause */
/* The names that a JIT compiler has written to /tmp/perf-PID.map. */
#pragma once

#include <sys/types.h>

#include "symbols/user/functions.h"

/* A zeroed struct is empty. */
struct perf_map {
	struct functions functions;
	char *text;
	off_t size;
};

/* Rereads the file if its size changed. Anyone can write to /tmp, so @user or root must own it. */
void perf_map_update(struct perf_map *map, int root, pid_t pid, uid_t user);
void perf_map_free(struct perf_map *map);
