// SPDX-License-Identifier: BSD-2-Clause
#include "profile/user_caller.h"

#include "base/text.h"
#include "runtimes/runtimes.h"

/* Skips to the outermost FRAME_IS_ENTRY frame, if any: all that it calls is plumbing. */
static uint32_t skip_to_entry(const struct frame *const *frames, uint32_t first, uint32_t nr)
{
	uint32_t entry = first;

	for (uint32_t i = first; i < nr; i++)
		if (frames[i]->role == FRAME_IS_ENTRY)
			entry = i;
	return entry;
}

/* An application's method that overrides a library's acquire() and calls that is only a wrapper. */
static bool is_of_application(const struct frame *const *frames, uint32_t index)
{
	const struct frame *callee = index ? frames[index - 1] : NULL;

	return frames[index]->role == FRAME_OF_APPLICATION &&
	       !(callee && callee->role != FRAME_OF_APPLICATION &&
		 name_matches(callee->function, "*.acquire") &&
		 name_matches(frames[index]->function, "*.acquire"));
}

/* What an interpreter runs says more than its own frames do, even if that is all plumbing. */
static uint32_t skip_to_method(const struct frame *const *frames, uint32_t first, uint32_t nr)
{
	for (uint32_t i = first; i < nr; i++)
		if (frame_is_method(frames[i]))
			return i;
	return first;
}

uint32_t find_user_caller(const struct frame *const *frames, uint32_t nr)
{
	uint32_t first = 0, start;

	while (!frame_is_user(frames[first]))
		first++;
	start = skip_to_entry(frames, first, nr);
	for (uint32_t i = start; i < nr; i++)
		if (is_of_application(frames, i))
			return i;
	/* A runtime's own threads have no frame of the application. */
	for (uint32_t i = start; i < nr; i++)
		if (frames[i]->role == FRAME_OF_LIBRARY)
			return i;
	for (uint32_t i = start; i < nr; i++)
		if (frames[i]->role == FRAME_OF_MACHINE)
			return skip_to_method(frames, i, nr);
	return first;
}

uint32_t find_lock_caller(const struct frame *const *frames, uint32_t nr)
{
	uint32_t caller = find_user_caller(frames, nr);

	for (uint32_t i = 0; i < caller; i++)
		if (frames[i]->role == FRAME_OF_LIBRARY)
			return i;
	return caller;
}

/*
 * The innermost source line of @frame that is the application's, or NULL. All lines but the last
 * are of inlined functions.
 */
static const struct source_line *find_own_line(const struct frame *frame)
{
	for (uint32_t i = 0; i < frame->source->nr; i++) {
		const struct source_line *line = &frame->source->lines[i];
		bool is_inlined = i + 1 < frame->source->nr;

		if (!runtimes_own_source(line->file) && !names_are_plumbing(line->function, NULL) &&
		    (is_inlined || frame->role == FRAME_OF_APPLICATION))
			return line;
	}
	return NULL;
}

struct own_place find_own_place(const struct stack *stack)
{
	const struct frame *caller = stack_caller(stack->user_caller);
	struct own_place place = { .frame = stack->caller };

	while (caller && stack->frames[place.frame] != caller)
		place.frame++;
	for (uint32_t i = skip_to_entry(stack->frames, stack->caller, stack->nr);
	     caller && i < stack->nr; i++) {
		const struct frame *frame = stack->frames[i];
		const struct source_line *line;

		if (!frame_is_user(frame) || frame_is_marker(frame))
			continue;
		if (frame_is_method(frame) && !is_of_application(stack->frames, i))
			continue;
		if (frame_is_method(frame) && frame->source)
			return (struct own_place){ .frame = i, .line = frame->source->lines };
		if (!frame->source && frame->role == FRAME_OF_APPLICATION)
			return (struct own_place){ .frame = i };
		line = frame->source ? find_own_line(frame) : NULL;
		if (line && !names_are_plumbing(NULL, frame->module))
			return (struct own_place){ .frame = i, .line = line };
	}
	caller = stack->frames[place.frame];
	if (caller->source && caller->source->nr)
		place.line = caller->source->lines;
	return place;
}

const char *find_own_call(const struct stack *stack)
{
	uint32_t own = find_own_place(stack).frame;
	const char *call = NULL;

	if (own && stack->frames[own]->callee)
		return stack->frames[own]->callee;
	for (uint32_t i = 0; i < own; i++)
		if (frame_is_user(stack->frames[i]) && stack->frames[i]->function &&
		    (frame_is_method(stack->frames[i]) || !frame_is_method(stack->frames[own])))
			call = stack->frames[i]->function;
	return call;
}

static bool is_in_system_library(const struct frame *frame)
{
	return frame->kind == FRAME_NATIVE &&
	       name_is_one_of(frame->file->path,
			      ANY_OF("/lib*.so*", "/usr/lib*.so*", "/usr/local/lib*.so*"));
}

/* Through such a function, the application takes a lock of its own. */
static bool is_locking_call(const char *function)
{
	static const char *const words[] = { "lock",   "mutex",	   "mtx",     "wait",  "once",
					     "sem_",   "critical", "acquire", "futex", "syscall",
					     "atomic", "guard",	   "yield",   "sleep", "GOMP_" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcasestr(function, words[i]))
			return true;
	return false;
}

const struct frame *const *find_library_call(const struct stack *stack)
{
	const struct frame *const *frame = stack->frames, *const *end = frame + stack->nr;

	if (!is_in_system_library(*frame))
		return NULL;
	while (frame < end && is_in_system_library(*frame))
		frame++;
	/* What main() calls may be the whole application. */
	if (frame == end || !(*frame)->callee || is_locking_call((*frame)->callee) ||
	    name_is_one_of((*frame)->function, ANY_OF("main", "_start")))
		return NULL;
	return frame;
}
