/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The tracing and locking functions between a tracepoint and the lock's caller. Their number
 * depends on the compiler, on tail calls and on other tracers, so they are recognized by name and
 * section instead of being skipped by count.
 */
#pragma once

#include "profile/subject.h"
#include "symbols/kernel/symtab.h"

/* Sets the role of each function. */
void assign_roles(struct symtab *table);

static inline enum role role_of(const struct symbol *symbol)
{
	return symbol ? symbol->role : ROLE_CALLER;
}

/*
 * Whether the caller, or a function through which it takes the lock, matches one of @patterns: a
 * NULL-terminated list of fnmatch() patterns without leading underscores. @stack may be NULL.
 */
bool takes_lock_in(const struct stack *stack, const char *const *patterns);

/* The offset of the traced address within the lock that the caller asked for. Usually 0. */
uint64_t inner_rt_mutex_offset(uint8_t type, const struct stack *stack);

/* Whether a task that sleeps in this function waits for a lock. */
bool waits_for_lock(const struct symtab *table, const struct symbol *symbol);

/* Whether @function (may be NULL) only releases a lock, wakes its waiters, or traces either. */
bool is_part_of_release(const char *function);

/* Likewise, for one that only puts a task to sleep, on a bit, a folio and so on. */
bool is_part_of_sleep(const char *function);
