/* SPDX-License-Identifier: BSD-2-Clause */
/* A table of user functions by address. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

struct function {
	uint64_t address, size;
	const char *name;
	uint64_t rank; /* of several at one address, the highest is used */
};

struct functions {
	struct function *items;
	size_t nr, room;
};

void functions_sort(struct functions *functions);

/* The function that contains @address, or NULL. It never falls back to the nearest one. */
const struct function *functions_find(const struct functions *functions, uint64_t address);

/* Adds the lines of a JIT's perf map, and sorts them. The names point into @text, which is changed. */
void functions_add_perf_map(struct functions *functions, char *text);
