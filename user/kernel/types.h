/* SPDX-License-Identifier: BSD-2-Clause */
/* Lookups of kernel types in BTF. An offset or size of -1 means not found. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct btf;

/* An id of 0 means no type. */
struct type {
	const struct btf *btf;
	uint32_t id;
};

struct type type_named(const struct btf *btf, const char *structure);
long type_size(struct type type);

/* The type that a pointer points to. For any other type, the result's id is 0. */
struct type type_pointee(struct type type);

/*
 * The byte offset of a member, given as a path such as "se.cfs_rq". Anonymous structures and unions
 * are searched too, and "[]" stands for an array's first element. @member may be NULL.
 */
long type_member(struct type type, const char *path, struct type *member);

static inline long type_member_offset(const struct btf *btf, const char *structure,
				      const char *path)
{
	return type_member(type_named(btf, structure), path, NULL);
}

/*
 * Writes the path to the lock that starts at @offset, such as ".wait.lock", or "" if @type is that
 * lock itself. Fails unless exactly one member there can fire events of that @lock_type.
 */
bool type_lock_path(struct type type, uint64_t offset, uint8_t lock_type, char *path, size_t size);

bool type_is_lock(struct type type);

struct percpu_variable {
	const char *name;
	struct type type;
	uint32_t offset; /* within each CPU's area */
};

bool type_percpu_named(const struct btf *btf, const char *name, struct percpu_variable *variable);
struct type type_percpu_section(const struct btf *btf); /* slow to find */
bool type_percpu_at(struct type section, uint64_t offset, struct percpu_variable *variable);
long type_percpu_offset(const struct btf *btf, const char *name);

/* An enumerator can be any 32-bit value, and is returned as unsigned. -1 means not found. */
long type_enum_value(const struct btf *btf, const char *enumeration, const char *name);
