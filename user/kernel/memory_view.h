/* SPDX-License-Identifier: BSD-2-Clause */
/* A live kernel's memory and types, as the naming of locks needs them. */
#pragma once

#include "base/map.h"
#include "kernel/types.h"

/* Whoever can read the kernel fills in the first part, and leaves the rest zeroed. */
struct memory_view {
	uint64_t (*peek)(void *context, uint64_t address);   /* 0 where there is nothing */
	uint64_t (*percpu)(void *context, unsigned int cpu); /* any one per-CPU address */
	void *context;
	const struct btf *btf;
	uint64_t task; /* of any task that stays alive */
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

/* Likewise its type. */
struct type view_member_type(struct memory_view *view, const char *member);

/* The 8 bytes of that member of the structure at @address, or 0. */
uint64_t view_read(struct memory_view *view, uint64_t address, const char *member);

/* The string at @address, cut to fit. Returns @buffer. */
char *view_string(struct memory_view *view, uint64_t address, char *buffer, size_t size);

/* The element after @element in the circular list that @member links. */
uint64_t view_next(struct memory_view *view, uint64_t element, const char *member);

/* What type_lock_path() finds, or NULL. */
const char *view_lock_path(struct memory_view *view, struct type type, uint64_t offset,
			   uint8_t lock_type);
