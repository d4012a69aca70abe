/* SPDX-License-Identifier: BSD-2-Clause */
/* Which lock a wait is for. An id has no pointers, so it is valid in every profile of a trace. */
#pragma once

#include "base/map.h"
#include "profile/subject.h"

struct lock_id {
	uint64_t address_space, address;
	uint64_t object; /* tells apart the locks that reuse an address, and those that have none */
	uint32_t kind;	 /* one address can be two locks: a semaphore starts with its spinlock */
	uint32_t process; /* only for a lock that is known by its caller alone */
};

/* Computes the value of @lock->object. */
uint64_t lock_object_hash(const struct lock *lock);

/* @lock and @process may be NULL, and @kind WAIT_UNKNOWN. */
struct lock_id lock_id_of(const struct lock *lock, enum wait_kind kind, const struct task *process);

/* A link in a chain knows its lock only by address. This id matches both the link and the rows. */
struct lock_id lock_id_by_address(const struct lock *lock);

/* Likewise, but locks without an address are told apart by their waiter's process and stack. */
struct lock_id lock_id_by_address_or_stack(const struct subject *subject);

static inline bool lock_ids_are_equal(struct lock_id a, struct lock_id b)
{
	return !memcmp(&a, &b, sizeof(a));
}

static inline void **map_at_lock(struct map *map, struct lock_id id)
{
	return map_at(map, &id, sizeof(id));
}

static inline void *map_get_lock(const struct map *map, struct lock_id id)
{
	return map_get(map, &id, sizeof(id));
}
