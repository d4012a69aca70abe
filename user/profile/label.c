// SPDX-License-Identifier: BSD-2-Clause
#include "profile/label.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "bpf/abi/objects.h"

const char *frame_label(const struct frame *frame, char buffer[LABEL_SIZE])
{
	const char *name = frame->function ?: "";
	int length = (int)(frame_is_user(frame) ? user_name_length(name) : strcspn(name, "."));

	if (frame_is_user(frame) && !frame->function)
		snprintf(buffer, LABEL_SIZE, "%s+%#" PRIx64, frame->module ?: "", frame->address);
	else if (!frame->function)
		snprintf(buffer, LABEL_SIZE, "%#" PRIx64, frame->address);
	else if (!frame->module)
		snprintf(buffer, LABEL_SIZE, "%.*s", length, frame->function);
	else
		snprintf(buffer, LABEL_SIZE, "%.*s [%s]", length, frame->function, frame->module);
	return buffer;
}

static const char *stable_frame_label(const struct frame *frame, char buffer[LABEL_SIZE])
{
	if (frame_is_generated(frame))
		return frame->module ?: "";
	return frame_label(frame, buffer);
}

const char *lock_at_label(const struct frame *caller, char buffer[LABEL_SIZE])
{
	const char *name = caller ? caller->function : NULL;
	size_t length;

	if (!caller || frame_is_marker(caller) || (!name && !caller->file))
		return NULL;
	if (!name) {
		const char *module = caller->module ?: "";

		if (frame_is_generated(caller))
			snprintf(buffer, LABEL_SIZE, LOCK_AT "%s", module);
		else
			snprintf(buffer, LABEL_SIZE, LOCK_AT "%s+%#" PRIx64, module,
				 caller->address);
		return buffer;
	}
	if (frame_is_user(caller)) {
		/* A perf map may include the return type and the argument types. */
		while (name[length = text_span_outside(name, " ")])
			name += length + 1;
		length = ends_with(name, ")") ? strcspn(name, "(") : user_name_length(name);
	} else {
		length = strcspn(name, ".");
	}
	snprintf(buffer, LABEL_SIZE, LOCK_AT "%.*s", (int)(length ?: strlen(name)), name);
	return buffer;
}

const char *typed_lock_at_label(const char *type, const struct frame *caller,
				char buffer[LABEL_SIZE])
{
	char plain[LABEL_SIZE];

	if (!lock_at_label(caller, plain))
		return NULL;
	snprintf(buffer, LABEL_SIZE, "%.*s%s", (int)strcspn(type, "@"), type, strchr(plain, '@'));
	return buffer;
}

const char *instance_label(const struct lock *lock, char buffer[LABEL_SIZE])
{
	const char *offset = lock->instance ? strrchr(lock->instance, ',') : NULL;
	char inode[32] = "";

	if (!lock->path)
		return lock->instance;
	if (lock->inode)
		snprintf(inode, sizeof(inode), ", inode %" PRIu64, lock->inode);
	snprintf(buffer, LABEL_SIZE, "%s on %u:%u%s%s", lock->path, device_major(lock->device),
		 device_minor(lock->device), inode,
		 offset && lock->address_space && starts_with(offset, AT_OFFSET) ? offset : "");
	return buffer;
}

static const char *stack_label(const struct stack *stack, char buffer[LABEL_SIZE])
{
	char frame[LABEL_SIZE];

	*buffer = '\0';
	for (uint32_t i = stack->shown; i < stack->nr; i++)
		text_join(buffer, LABEL_SIZE, " < ", stable_frame_label(stack->frames[i], frame));
	return buffer;
}

const char *value_label(const struct key_value *value, char buffer[LABEL_SIZE])
{
	if (value->placeholder)
		return value->placeholder;
	switch (value->shape) {
	case VALUE_TEXT:
	case VALUE_WORD:
		return value->text;
	case VALUE_NUMBER:
		snprintf(buffer, LABEL_SIZE, "%u", value->number);
		return buffer;
	case VALUE_TASK:
		return value->task->comm;
	case VALUE_CALLER:
	case VALUE_SITE:
		return stable_frame_label(stack_caller(value->stack), buffer);
	case VALUE_STACK:
		return stack_label(value->stack, buffer);
	case VALUE_LOCK:
	case VALUE_CLASS:
		return value->lock->name ?: "[unnamed]";
	}
	return "";
}

const char *key_label(enum key key, const struct subject *subject, char buffer[LABEL_SIZE])
{
	const struct key_value value = key_get(key, subject);

	return value_label(&value, buffer);
}
