/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The functions that stand between a tracepoint and whoever wanted the lock. How many there are
 * depends on the compiler, on tail calls and on other tracers, so they are known by what they are.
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
 * Whether the caller, or a function through which that takes the lock, matches one of @patterns.
 * They are fnmatch()'s, without leading underscores, and end with NULL. @stack may be NULL.
 */
bool takes_lock_in(const struct stack *stack, const char *const *patterns);

/* How far the traced address lies within the lock that the caller asked for. Mostly 0. */
uint64_t inner_rt_mutex_offset(uint8_t type, const struct stack *stack);

/* Whether a task that sleeps in this function waits for a lock. */
bool waits_for_lock(const struct symtab *table, const struct symbol *symbol);

/*
 * Whether a function, which may be NULL, only lets go of a lock, wakes its waiters, or traces that.
 */
bool is_part_of_release(const char *function);
