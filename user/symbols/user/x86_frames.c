// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/user/x86_frames.h"

#include <string.h>

#include "base/map.h"
#include "symbols/user/x86_instruction.h"

#define WORD		 8
#define CALL_ALIGNMENT	 16
#define MAX_INSTRUCTIONS 4096
#define MAX_FRAME_SIZE	 INT16_MAX
#define NOT_SAVED	 (-1)

/* Offsets are from the stack pointer at the start. */
struct path {
	uint64_t address;
	int64_t sp;
	int64_t fp_slot, bx_slot;
	int64_t own_pushes;	      /* how many bytes the path has pushed and not yet popped */
	unsigned int call_alignments; /* a bit for each value of @sp % 16 at a call */
};

struct paths {
	struct path *items;
	size_t nr, room;
};

struct search {
	code_reader *read;
	const void *context;
	struct map visited;
	struct paths open, after_calls;
	struct unwind_rule rule; /* its kind is 0 until a return is found */
	bool is_ambiguous;
};

static void move_sp(struct path *path, int64_t amount)
{
	path->sp += amount;
	path->own_pushes = path->own_pushes > amount ? path->own_pushes - amount : 0;
}

static int16_t offset_of(int64_t slot, int64_t cfa)
{
	return (int16_t)(slot == NOT_SAVED ? 0 : slot - cfa);
}

static unsigned int alignment_of(int64_t sp)
{
	return 1U << (uint64_t)sp % CALL_ALIGNMENT;
}

static void note_return(struct search *search, const struct path *path)
{
	int64_t cfa = path->sp + WORD;
	const struct unwind_rule rule = { .kind = UNWIND_FROM_SP,
					  .cfa_offset = (int32_t)cfa,
					  .ra_offset = -WORD,
					  .fp_offset = offset_of(path->fp_slot, cfa),
					  .bx_offset = offset_of(path->bx_slot, cfa) };

	/* The path has run past a call that does not return, and into another function. */
	if (path->call_alignments & ~alignment_of(cfa))
		return;
	search->is_ambiguous |=
		path->sp < 0 || cfa > MAX_FRAME_SIZE || path->own_pushes ||
		(search->rule.kind && memcmp(&rule, &search->rule, sizeof(rule)) != 0);
	search->rule = rule;
}

/* Returns false if the path ends here, or is deferred because it passes a call. */
static bool step(struct search *search, struct path *path,
		 const struct x86_instruction *instruction)
{
	path->address += instruction->length;
	switch (instruction->kind) {
	case X86_POP:
		if (!path->own_pushes && instruction->operand == X86_BP)
			path->fp_slot = path->sp;
		if (!path->own_pushes && instruction->operand == X86_BX)
			path->bx_slot = path->sp;
		move_sp(path, WORD);
		return true;
	case X86_PUSH:
	case X86_ADD_TO_SP:
		move_sp(path, instruction->kind == X86_PUSH ? -WORD : instruction->operand);
		return true;
	case X86_BRANCH:
		vec_push(&search->open, *path);
		/* fall through */
	case X86_JUMP:
		path->address += instruction->operand;
		return true;
	case X86_CALL:
		path->call_alignments |= alignment_of(path->sp);
		vec_push(&search->after_calls, *path);
		return false;
	case X86_RETURN:
		note_return(search, path);
		return false;
	default:
		return instruction->kind == X86_PLAIN;
	}
}

static void follow(struct search *search, struct path path)
{
	struct x86_instruction instruction;
	uint8_t code[X86_FETCH_SIZE];

	do {
		void **is_visited = map_at_number(&search->visited, path.address);

		if (*is_visited || search->visited.nr > MAX_INSTRUCTIONS ||
		    !search->read(search->context, path.address, code, sizeof(code)))
			return;
		*is_visited = search;
		instruction = x86_decode(code);
	} while (step(search, &path, &instruction));
}

/*
 * A call may never return, and then the bytes after it belong to another function. So only the
 * paths that reach a return through the fewest calls are used.
 */
bool x86_frame_rule(code_reader *read, const void *context, uint64_t address, bool is_exact,
		    struct unwind_rule *rule)
{
	struct search search = { .read = read, .context = context };

	vec_push(&search.after_calls,
		 (struct path){ .address = address,
				.fp_slot = NOT_SAVED,
				.bx_slot = NOT_SAVED,
				.call_alignments = is_exact ? 0 : alignment_of(0) });
	while (search.after_calls.nr && !search.rule.kind) {
		const struct paths empty = search.open;

		search.open = search.after_calls;
		search.after_calls = empty;
		while (search.open.nr)
			follow(&search, search.open.items[--search.open.nr]);
	}
	map_free(&search.visited);
	vec_free(&search.open);
	vec_free(&search.after_calls);
	*rule = search.rule;
	return search.rule.kind && !search.is_ambiguous;
}
