// SPDX-License-Identifier: BSD-2-Clause
/*
 * The kernel leaves the scheduler's text out of another task's stack, and the sleeping locks lie in
 * that text. What is left starts at their caller. Two things tell what it called: the call
 * instruction before its return address, and the return addresses on the raw stack. The first is
 * exact but blind to tail calls. The second sees those, but may meet leftovers of earlier calls.
 */
#include "capture/sleepers.h"

#include "symbols/plumbing.h"

#ifdef __aarch64__
static uint64_t direct_callee(struct kernel *kernel, uint64_t return_address)
{
	uint32_t instruction = kernel_peek(kernel, return_address - 4);

	if (instruction >> 26 != 0x25) /* bl */
		return 0;
	return return_address - 4 + (int32_t)(instruction << 6) / 16;
}

/* Pointer authentication signs the upper bits of a saved return address. */
#define SIGNATURE_BITS 0xffff000000000000ULL
#else
static uint64_t direct_callee(struct kernel *kernel, uint64_t return_address)
{
	uint64_t bytes = kernel_peek(kernel, return_address - 5);

	return (uint8_t)bytes == 0xe8 ? return_address + (int32_t)(bytes >> 8) : 0;
}

#define SIGNATURE_BITS 0
#endif

static const struct symbol *search_raw_stack(const struct symtab *table,
					     const struct task_survey *task)
{
	for (size_t i = 0; i < SURVEY_WORDS; i++) {
		uint64_t word = task->words[i] | SIGNATURE_BITS;
		const struct symbol *symbol;

		if (word == task->frames[0])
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
					   const struct task_survey *task)
{
	const struct symbol *symbol, *on_stack;
	uint64_t callee;

	if (!task->nr_frames)
		return NULL;
	symbol = symtab_find(table, task->frames[0] - 1);
	if (waits_for_lock(table, symbol))
		return symbol;
	on_stack = search_raw_stack(table, task);
	if (!on_stack)
		return NULL;
	callee = direct_callee(kernel, task->frames[0]);
	if (!symtab_within(table, MARK_SCHED_START, callee))
		return on_stack;
	symbol = symtab_find(table, callee);
	return waits_for_lock(table, symbol) ? symbol : NULL;
}
