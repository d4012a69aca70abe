/* SPDX-License-Identifier: BSD-2-Clause */
/* Frames and stacks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Where an address lies in the source: the innermost inlined function first, the real one last. */
struct source {
	uint32_t nr;
	struct source_line {
		const char *function, *file;
		int line;
	} lines[];
};

/* An executable or a library. */
struct object_file {
	const char *path;
	const char *build_id; /* in hex; may be NULL */
};

enum frame_kind {
	FRAME_KERNEL,
	FRAME_NATIVE,  /* in an executable or a library */
	FRAME_RUNTIME, /* in code that a runtime has generated */
	FRAME_METHOD,  /* of a managed process. Its address is its line, or 0 */
	FRAME_MARKER,  /* no code: it stands for user frames that are missing */
};

/* Why user frames are missing. */
enum gap {
	GAP_UNKNOWN,
	GAP_NO_RULE,
	GAP_NO_FILE,
	GAP_UNREADABLE,
	GAP_TOO_DEEP,
	GAP_NO_ROOM,
	GAP_NO_FRAME_POINTER, /* the only one that other frames can follow */
	NR_GAPS,
};

struct frame {
	uint64_t address;		/* 0 if it differs among merged runs */
	uint64_t offset;		/* within the function */
	const char *function;		/* NULL if the address has no name */
	const char *module;		/* NULL for the kernel itself */
	const struct source *source;	/* NULL unless it was asked for and found */
	const struct object_file *file; /* NULL in the kernel; else @address is within it */

	/* Set by frame_classify(): */
	uint8_t kind;
	uint8_t role; /* enum frame_role, of a user frame */
	uint8_t gap;  /* of a marker */

	/* The function that it calls in another file, which a tail call can hide; may be NULL. */
	const char *callee;
};

/* Two frames are equal if their first FRAME_KEY_SIZE bytes are. */
#define FRAME_KEY_SIZE offsetof(struct frame, kind)

/* Innermost first. The frames before @shown are those of the locking functions. */
struct stack {
	uint32_t nr, shown, caller;
	const struct stack *user_caller; /* a stack of only that frame, or NULL */
	const struct frame *frames[];
};

/* Sets @kind, @role and @gap. Call it whenever the names in @frame have changed. */
void frame_classify(struct frame *frame);

/* A marker for @gap, to be passed to profile_frame(). */
struct frame marker_frame(enum gap gap);

/* Whether @function or @module belongs to a runtime or a lock wrapper. Either may be NULL. */
bool names_are_plumbing(const char *function, const char *module);

/* The length of a user function's name without a compiler's suffix. Other dots are kept. */
size_t user_name_length(const char *name);

static inline bool frame_is_user(const struct frame *frame)
{
	return frame->kind != FRAME_KERNEL;
}

static inline bool frame_is_marker(const struct frame *frame)
{
	return frame->kind == FRAME_MARKER;
}

static inline bool frame_is_method(const struct frame *frame)
{
	return frame->kind == FRAME_METHOD;
}

/* Unnamed JIT code. It moves, so a label with its address would keep changing. */
static inline bool frame_is_generated(const struct frame *frame)
{
	return frame->kind == FRAME_RUNTIME && !frame->function;
}

static inline const struct frame *stack_caller(const struct stack *stack)
{
	return stack ? stack->frames[stack->caller] : NULL;
}

/* The marker that ends an incomplete stack, or NULL. @stack may be NULL. */
static inline const struct frame *stack_marker(const struct stack *stack)
{
	const struct frame *last = stack ? stack->frames[stack->nr - 1] : NULL;

	return last && frame_is_marker(last) ? last : NULL;
}

/* As function_is_one_of(), for any frame of @stack, which may be NULL. */
bool stack_has_function(const struct stack *stack, const char *const *patterns);
