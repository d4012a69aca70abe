// SPDX-License-Identifier: BSD-2-Clause
#include "runtimes/managed.h"

#include "base/memory.h"
#include "bpf/abi/managed_frames.h"
#include "bpf/abi/managed_locks.h"

void managed_follow_signal(const struct managed_ops *ops, void *vm, struct managed_view view,
			   struct managed_wait *wait)
{
	struct managed_wait lock = { .thread = wait->thread, .was_notified = true };
	uint64_t object = ops->lock_of_condition(vm, wait);
	struct thread_addresses queued = {};

	if (!object)
		return;
	managed_wait_set_object(view, &lock, object);
	ops->list_queued(vm, &lock, &queued);
	vec_for_each(thread, &queued)
		if (*thread == lock.thread)
			*wait = lock;
	vec_free(&queued);
}

enum user_status managed_unwind(struct managed_view view, uint32_t file, struct user_regs *regs,
				struct managed_frame *frame, stack_reader *read, void *context)
{
	managed_frame_find(view, frame, regs);
	if (!managed_frame_read(view.layout, frame, regs, read, context))
		return USER_UNREADABLE;
	if (frame->form)
		managed_frame_encode(view, frame, file, regs->is_exact);
	return unwind_managed_frame(regs, frame, read, context);
}
