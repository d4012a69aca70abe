/* SPDX-License-Identifier: BSD-2-Clause */
/* The names that are nearest to a mistyped one. */
#pragma once

#include <stddef.h>

#define NR_SUGGESTIONS 3

/* Start with only @wanted set. */
struct suggestions {
	const char *wanted;
	const char *names[NR_SUGGESTIONS]; /* nearest first; NULL where there are fewer */
	size_t distances[NR_SUGGESTIONS];
};

/* @name may be NULL, and must otherwise outlive @best. */
void suggest(struct suggestions *best, const char *name);

/* Raises an error that no @what has the wanted name. It lists the nearest names, then @more. */
int suggestions_fail(const struct suggestions *best, const char *what, const char *more);
