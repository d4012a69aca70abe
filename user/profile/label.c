// SPDX-License-Identifier: BSD-2-Clause
/* The values of keys by names that last. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "bpf/abi/objects.h"
#include "profile/key.h"

const char *frame_label(const struct frame *frame, char buffer[LABEL_SIZE])
{
	int length = frame->function ? (int)strcspn(frame->function, ".") : 0;

	if (!frame->function)
		snprintf(buffer, LABEL_SIZE, "%#" PRIx64, frame->address);
	else if (!frame->module)
		snprintf(buffer, LABEL_SIZE, "%.*s", length, frame->function);
	else
		snprintf(buffer, LABEL_SIZE, "%.*s [%s]", length, frame->function, frame->module);
	return buffer;
}

const char *instance_label(const struct lock *lock, char buffer[LABEL_SIZE])
{
	if (!lock->path)
		return lock->instance;
	snprintf(buffer, LABEL_SIZE, lock->inode ? "%s on %u:%u, inode %" PRIu64 : "%s on %u:%u",
		 lock->path, device_major(lock->device), device_minor(lock->device), lock->inode);
	return buffer;
}

static const char *stack_label(const struct stack *stack, char buffer[LABEL_SIZE])
{
	char frame[LABEL_SIZE];

	*buffer = '\0';
	for (uint32_t i = stack->shown; i < stack->nr; i++)
		text_join(buffer, LABEL_SIZE, " < ", frame_label(stack->frames[i], frame));
	return buffer;
}

const char *key_label(enum key key, const struct subject *subject, char buffer[LABEL_SIZE])
{
	if (key_placeholder(key, subject))
		return key_placeholder(key, subject);
	switch (key) {
	case KEY_CALLER:
		return frame_label(subject_caller(subject), buffer);
	case KEY_STACK:
		return stack_label(subject->stack, buffer);
	case KEY_TYPE:
		return lock_type_name(subject->type);
	case KEY_LOCK:
	case KEY_CLASS:
		return subject->lock->name ?: "[unnamed]";
	case KEY_THREAD:
		return subject->thread->comm;
	case KEY_PROCESS:
		return subject->process->comm;
	case KEY_CGROUP:
		return subject->cgroup;
	case KEY_CPU:
	case KEY_NODE:
		snprintf(buffer, LABEL_SIZE, "%u", key == KEY_CPU ? subject->cpu : subject->node);
		return buffer;
	case KEY_CONTEXT:
		return context_name(subject->context);
	case KEY_HOLDER:
		return subject->holder->thread->comm;
	case KEY_HOLDER_PROCESS:
		return subject->holder->process->comm;
	case KEY_HOLDER_CGROUP:
		return subject->holder->cgroup;
	case KEY_HOLDER_SITE:
		return frame_label(stack_caller(subject->holder->site), buffer);
	case KEY_HOLDER_STACK:
		return stack_label(subject->holder->site, buffer);
	case KEY_HOST:
		return subject->host;
	case NR_KEYS:
		break;
	}
	return "";
}
