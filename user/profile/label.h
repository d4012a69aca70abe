/* SPDX-License-Identifier: BSD-2-Clause */
/* Labels for values that are stable across reboots and rebuilds: no ids, addresses or offsets. */
#pragma once

#include "profile/key.h"

#define LABEL_SIZE 4096

/* The returned text is not escaped, and is not necessarily in @buffer. */
const char *value_label(const struct key_value *value, char buffer[LABEL_SIZE]);
const char *key_label(enum key key, const struct subject *subject, char buffer[LABEL_SIZE]);
const char *frame_label(const struct frame *frame, char buffer[LABEL_SIZE]);

/* Describes the file, process or device that the lock belongs to. May be NULL. */
const char *instance_label(const struct lock *lock, char buffer[LABEL_SIZE]);

/* "lock@function" for a lock taken in @caller. NULL if @caller is NULL or gives no usable name. */
const char *lock_at_label(const struct frame *caller, char buffer[LABEL_SIZE]);

/* Like lock_at_label(), with @type in place of "lock". @type ends at an "@", if it has one. */
const char *typed_lock_at_label(const char *type, const struct frame *caller,
				char buffer[LABEL_SIZE]);
