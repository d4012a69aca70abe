/* SPDX-License-Identifier: BSD-2-Clause */
/* The names of lock types. A type is a begin event's flags, as lock_type_of() leaves them. */
#pragma once

#include <stdint.h>

#include "bpf/abi/events.h"

#define ALL_LOCK_TYPES UINT64_MAX

/* For lockdep's events, which do not say. No kernel gives these flags together. */
#define LOCK_TYPE_UNKNOWN (LOCK_MUTEX | LOCK_PERCPU)

/* Equal for the readers and the writers of one lock, and for no other types. */
static inline uint8_t lock_family_of(uint8_t type)
{
	return type & (LOCK_READER | LOCK_WRITER) ? type | LOCK_READER | LOCK_WRITER : type;
}

/*
 * On PREEMPT_RT an rwsem or an rwlock is a struct rwbase_rt: a count of readers, and at this offset
 * an rt-mutex. Writers queue on that, and so do readers behind a writer.
 */
#define INNER_RT_MUTEX_OFFSET 8

/* Equal for all types that the waits for one lock can have. */
static inline uint8_t lock_identity_of(uint8_t type)
{
	return type & LOCK_RT ? LOCK_RT : lock_family_of(type);
}

const char *lock_type_name(uint8_t type);   /* "rwsem:R" */
const char *lock_family_name(uint8_t type); /* "rwsem" */

/* A bit for each type that @name stands for, or 0. */
uint64_t lock_types_named(const char *name);

const char *context_name(enum context context);
