// SPDX-License-Identifier: BSD-2-Clause
#include "profile/frame.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/pattern.h"
#include "runtimes/runtimes.h"

/* A marker frame's function name. Saved profiles store these strings. */
static const char *const gap_names[NR_GAPS] = {
	[GAP_UNKNOWN] = "[incomplete]",
	[GAP_NO_RULE] = "[incomplete: no unwind rule]",
	[GAP_NO_FILE] = "[incomplete: file not readable]",
	[GAP_UNREADABLE] = "[incomplete: stack not readable]",
	[GAP_TOO_DEEP] = "[incomplete: too deep]",
	[GAP_NO_ROOM] = "[incomplete: no room]",
	[GAP_NO_FRAME_POINTER] = "[skipped: no frame pointer]",
};

/* clang-format off */
/* The names of lock wrappers, in lower case and without their class or namespace. */
static const char *const wrapper_names[] = {
	"lock", "unlock", "trylock", "try_lock", "rdlock", "wrlock", "readlock", "writelock", "read_lock",
	"write_lock", "readunlock", "writeunlock", "read_unlock", "write_unlock", "lock_shared",
	"unlock_shared", "*mutex_lock", "*mutex_unlock", "*mutexlock", "*mutexunlock", "*mutex_enter",
	"*mutex_exit", "*lock_mutex", "*lockmutex", "*rwlock_rdlock", "*rwlock_wrlock", "*rwlock_rdunlock",
	"*rwlock_wrunlock", "*rwlock_unlock", "*lockguard", "*lock_guard", "*scopedlock", "*scoped_lock",
	"*mutexlocker", "*autolock", "*cond_wait", "*cond_timedwait",
	NULL,
};

/* The methods that are wrappers only in a class that is named like a lock. */
static const char *const wrapper_methods[] = {
	"*Mutex::Acquire", "*Mutex::acquire", "*Lock::Acquire", "*Lock::acquire", "*Mutex::Release",
	"*Mutex::release", "*Lock::Release", "*Lock::release", "*CondVar::Wait", "*CondVar::TimedWait",
	NULL,
};
/* clang-format on */

size_t user_name_length(const char *name)
{
	static const char *const suffixes[] = { ".isra.", ".part.", ".constprop." };
	size_t length = strlen(name);

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		const char *suffix = strstr(name, suffixes[i]);

		if (suffix && isdigit(suffix[strlen(suffixes[i])]))
			length = MIN(length, (size_t)(suffix - name));
	}
	return length;
}

static bool is_lock_wrapper(const char *function)
{
	const char *colon = strrchr(function, ':'), *name = colon ? colon + 1 : function;
	char lower[64];
	size_t length = 0;

	for (; name[length] && length + 1 < sizeof(lower); length++)
		lower[length] = (char)tolower((unsigned char)name[length]);
	lower[length] = '\0';
	return name_is_one_of(lower + (*lower == '~'), wrapper_names) ||
	       name_is_one_of(function, wrapper_methods);
}

/* Strips a compiler's suffix first, or "log.part.0" would seem to belong to a package "log". */
static enum frame_role role_of_names(const char *function, const char *module)
{
	enum frame_role role;
	char plain[256];

	if (!function)
		return runtimes_role_of(NULL, module);
	snprintf(plain, sizeof(plain), "%.*s", (int)user_name_length(function), function);
	role = runtimes_role_of(plain, module);
	if (role == FRAME_OF_APPLICATION && is_lock_wrapper(plain))
		return FRAME_IS_PLUMBING;
	return role;
}

bool names_are_plumbing(const char *function, const char *module)
{
	return role_of_names(function, module) != FRAME_OF_APPLICATION;
}

static enum gap gap_named(const char *name)
{
	for (int gap = 0; gap < NR_GAPS; gap++)
		if (!strcmp(name, gap_names[gap]))
			return gap;
	return GAP_UNKNOWN;
}

void frame_classify(struct frame *frame)
{
	frame->role = FRAME_OF_APPLICATION;
	frame->gap = GAP_UNKNOWN;
	if (!frame->file) {
		frame->kind = FRAME_KERNEL;
	} else if (!frame->module && frame->function) {
		frame->kind = FRAME_MARKER;
		frame->gap = gap_named(frame->function);
	} else {
		frame->kind = *frame->file->path == '/' ? FRAME_NATIVE : FRAME_RUNTIME;
		if (frame->function && is_managed_language(frame->file->path))
			frame->kind = FRAME_METHOD;
		if (is_managed_language(frame->file->path))
			frame->role = runtimes_role_of_method(frame->function, frame->file->path);
		else
			frame->role = role_of_names(frame->function, frame->module);
	}
}

struct frame marker_frame(enum gap gap)
{
	static const struct object_file no_file = { .path = "" };

	return (struct frame){ .function = gap_names[gap], .file = &no_file };
}

bool stack_has_function(const struct stack *stack, const char *const *patterns)
{
	for (uint32_t i = 0; stack && i < stack->nr; i++)
		if (function_is_one_of(stack->frames[i]->function, patterns))
			return true;
	return false;
}
