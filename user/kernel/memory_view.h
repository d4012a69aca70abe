/* SPDX-License-Identifier: BSD-2-Clause */
/* Access to a live kernel's memory and types, for naming locks. */
#pragma once

#include "base/map.h"
#include "kernel/types.h"

/* The provider fills in the first group of fields, and leaves the rest zeroed. */
struct memory_view {
	uint64_t (*peek)(void *context, uint64_t address);   /* 0 if unreadable */
	uint64_t (*percpu)(void *context, unsigned int cpu); /* a fixed per-CPU value's address */
	void *context;
	const struct btf *btf;
	uint64_t task; /* the task_struct of any task that stays alive */
	unsigned int nr_cpus;

	struct map types, offsets, paths;
	vec(struct btf *) modules;
	bool modules_read;
	struct arena arena;
};

void view_free(struct memory_view *view);

/* A structure of the kernel, or else of a module. */
struct type view_type(struct memory_view *view, const char *structure);

/* @member is "structure.path". Returns -1 if there is none. */
long view_offset(struct memory_view *view, const char *member);

/* The type of @member, which is given in the same form. */
struct type view_member_type(struct memory_view *view, const char *member);

/* The 8 bytes at @member of the structure at @address, or 0. */
uint64_t view_read(struct memory_view *view, uint64_t address, const char *member);

/* The string at @address, cut to fit. Returns @buffer. */
char *view_string(struct memory_view *view, uint64_t address, char *buffer, size_t size);

/* The element after @element in the circular list that @member links. */
uint64_t view_next(struct memory_view *view, uint64_t element, const char *member);

/* What type_lock_path() finds, or NULL. */
const char *view_lock_path(struct memory_view *view, struct type type, uint64_t offset,
			   uint8_t lock_type);
