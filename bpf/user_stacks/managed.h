/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/*
 * The hooks' side of the readers of bpf/abi/managed.h. Each step is a global function, so that the
 * verifier goes through it only once.
 */
#pragma once

#include "bpf/abi/managed_frames.h"
#include "bpf/abi/managed_locks.h"
#include "bpf/user_stacks/mappings.h"

ARRAY_MAP(managed_layouts, struct managed_layout);

__u32 managed_stacks[NR_MANAGED_STACKS] __line_aligned;
__u32 nr_managed_processes;

__noinline __u64 peek_managed(__u64 address, __u64 size)
{
	barrier_var(size);
	return size <= sizeof(__u64) ? peek_user(address, size) : 0;
}

static __always_inline __u64 read_own_memory(void *context, __u64 address, __u32 size)
{
	return peek_managed(address, size);
}

static __always_inline __u32 layout_id(__u32 file_id)
{
	const struct user_file *file = array_at(&user_files, file_id);

	return file && file_id ? READ_ONCE(file->layout) : LAYOUT_NONE;
}

static __always_inline struct managed_view view_if(__u32 file, bool is_interpreter)
{
	const struct managed_layout *layout = array_at(&managed_layouts, layout_id(file) - 1);

	if (layout && !layout->interpreter.file == is_interpreter)
		layout = NULL;
	return (struct managed_view){ .layout = layout, .read = read_own_memory };
}

/* Its layout is NULL unless @file is the anonymous code of a process that compiles its code. */
static __always_inline struct managed_view view_of(__u32 file)
{
	return view_if(file, false);
}

static __always_inline struct managed_view interpreter_view_of(__u32 file)
{
	return view_if(file, true);
}

static __always_inline __u32 own_anonymous_code(void)
{
	return find_anonymous_code(
		peek_field(bpf_get_current_task(), struct task_struct, group_leader));
}

static __always_inline bool is_current_managed(void)
{
	return READ_ONCE(nr_managed_processes) && view_of(own_anonymous_code()).layout;
}

__noinline int count_own_unloads(void)
{
	const struct managed_view view =
		view_of(READ_ONCE(nr_managed_processes) ? own_anonymous_code() : 0);

	return view.layout ? count_unloads(view) : 0;
}

static __always_inline __u64 thread_pointer(__u64 task)
{
	return peek(task + settings.user.task_thread_pointer);
}

/* Whether the file of @unwinder's frame has a runtime, and user space has yet to look at this process. */
__noinline int is_unexamined(struct user_unwinder *unwinder)
{
	const struct user_file *file =
		unwinder ? array_at(&user_files, unwinder->mapping.file) : NULL;
	__u32 own;

	if (!unwinder || !file || !READ_ONCE(file->has_runtime))
		return false;
	unwinder->memo.is_private = true;
	own = own_anonymous_code();
	return !own || layout_id(own) == LAYOUT_UNKNOWN;
}

__noinline int find_managed_frame(struct user_unwinder *unwinder)
{
	const struct managed_view view = view_of(unwinder ? unwinder->mapping.file : 0);

	if (unwinder && view.layout)
		managed_frame_find(view, &unwinder->managed, &unwinder->regs);
	return 0;
}

__noinline int encode_managed_frame(struct user_unwinder *unwinder)
{
	const struct managed_view view = view_of(unwinder ? unwinder->mapping.file : 0);

	if (unwinder && view.layout)
		managed_frame_encode(view, &unwinder->managed, unwinder->mapping.file,
				     unwinder->regs.is_exact);
	return 0;
}

/* Fills in @wait for the current task. Returns the id of its anonymous code, or 0 if it is in none. */
__noinline int find_managed_wait(struct managed_wait *wait)
{
	__u64 task = bpf_get_current_task(), thread;
	struct managed_view view;
	__u32 file;

	if (!settings.user_locks || !wait)
		return 0;
	file = own_anonymous_code();
	view = view_of(file);
	thread = view.layout ? managed_thread_of(view, thread_pointer(task)) : 0;
	return thread && managed_wait_find(view, wait, thread) ? file : 0;
}

/* Sets the words of @unwinder's managed frame to the class of the object that the task waits for. */
__noinline int encode_managed_wait(struct user_unwinder *unwinder)
{
	__u32 file = unwinder ? find_managed_wait(&unwinder->wait) : 0;
	const struct managed_view view = view_of(file);

	if (!unwinder || !view.layout)
		return false;
	managed_wait_encode(view, &unwinder->wait, file, unwinder->managed.words);
	return true;
}
