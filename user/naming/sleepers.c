// SPDX-License-Identifier: BSD-2-Clause
/*
 * The kernel omits scheduler text (__sched) from another task's stack trace, and the sleeping lock
 * functions are in that text. So the trace starts at their caller. Two things show what it called:
 * the call instruction before its return address, and the return addresses on the raw stack. The
 * first is exact but misses tail calls. The second sees those, but may find stale addresses from
 * earlier calls.
 */
#include "naming/sleepers.h"

#include "symbols/kernel/roles.h"

/*
 * arm64's pointer authentication stores a signature in a saved return address, above the virtual
 * address bits. A kernel has from 36 to 52 of those.
 */
#define UNSIGNED_BITS ((1ULL << 36) - 1)

/* The address at or just above @base that @word encodes, ignoring its signature. */
static uint64_t strip_signature(uint64_t word, uint64_t base)
{
	return base + ((word - base) & UNSIGNED_BITS);
}

static const struct symbol *search_raw_stack(const struct symtab *table,
					     const struct task_record *task, uint64_t caller)
{
	for (size_t i = 0; i < SNAPSHOT_WORDS; i++) {
		uint64_t word = strip_signature(task->words[i], table->markers[MARK_SCHED_START]);
		const struct symbol *symbol;

		if (strip_signature(task->words[i], caller) == caller)
			break;
		if (!symtab_within(table, MARK_SCHED_START, word))
			continue;
		symbol = symtab_find(table, word - 1);
		if (waits_for_lock(table, symbol))
			return symbol;
	}
	return NULL;
}

const struct symbol *sleeper_lock_function(struct kernel *kernel, const struct symtab *table,
					   const struct task_record *task)
{
	const struct symbol *symbol, *on_stack;
	uint64_t callee, caller = 0;

	/* A few locking functions are outside the scheduler's text, and do appear in the trace. */
	for (size_t i = 0; i < task->nr_frames && !caller; i++) {
		symbol = symtab_find(table, task->frames[i] - 1);
		if (waits_for_lock(table, symbol))
			return symbol;
		if (role_of(symbol) == ROLE_CALLER || role_of(symbol) == ROLE_WRAPPER)
			caller = task->frames[i];
	}
	if (!caller)
		return NULL;
	on_stack = search_raw_stack(table, task, caller);
	if (!on_stack)
		return NULL;
	callee = kernel_callee(kernel, caller);
	if (!symtab_within(table, MARK_SCHED_START, callee))
		return on_stack;
	symbol = symtab_find(table, callee);
	return waits_for_lock(table, symbol) ? symbol : NULL;
}
