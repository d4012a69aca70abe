/* SPDX-License-Identifier: BSD-2-Clause */
/* Which user frame is the application's own. */
#pragma once

#include "profile/frame.h"

/*
 * The index of the first user frame outside the standard libraries, the locking code and its
 * wrappers, or else of the first user frame. The last of @frames must be a user frame.
 */
uint32_t find_user_caller(const struct frame *const *frames, uint32_t nr);

struct own_place {
	uint32_t frame;			/* an index in the stack */
	const struct source_line *line; /* NULL if that frame has no lines */
};

/*
 * The innermost place in @stack that is the application's code, taking inlining in either direction
 * into account. For a stack without user frames, it is the caller.
 */
struct own_place find_own_place(const struct stack *stack);

/* Like find_user_caller(), but a method of a runtime's library can take a lock of its own. */
uint32_t find_lock_caller(const struct frame *const *frames, uint32_t nr);

/* The function that that place has called, or NULL if it is not known. */
const char *find_own_call(const struct stack *stack);

/*
 * If the lock of @stack is a shared library's own, the application's frame that has called the
 * library, which has a callee. Otherwise NULL. The frame before it is the library's.
 */
const struct frame *const *find_library_call(const struct stack *stack);
