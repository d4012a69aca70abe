/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Long-lived kernel objects that hold locks but have neither a symbol nor a cache of their own.
 * They are found by following pointers from a task.
 */
#pragma once

#include "locks/slabs.h"

struct landmark {
	uint64_t address;
	struct type type;
	const char *name;     /* of its structure or variable */
	const char *instance; /* may be NULL */
};

struct landmarks *landmarks_new(struct memory_view *view, const struct slabs *slabs,
				const struct symtab *table);
void landmarks_free(struct landmarks *landmarks);

/* Says that file systems may have been mounted or unmounted. */
void landmarks_expire(struct landmarks *landmarks);

/* Whether @address lies in one. The strings last as long as @landmarks. */
bool landmarks_find(struct landmarks *landmarks, uint64_t address, struct landmark *found);

/* Whether @address is per-CPU data. Then @link is what it is in the symbol table, or 0. */
bool landmarks_percpu(struct landmarks *landmarks, uint64_t address, uint64_t *link,
		      const char **instance);
