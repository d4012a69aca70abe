/* SPDX-License-Identifier: BSD-2-Clause */
/* Values by names that a reboot or a rebuild does not change: no ids, addresses or offsets. */
#pragma once

#include "profile/key.h"

#define LABEL_SIZE 4096

/* What these return may or may not lie in @buffer, and is not escaped. */
const char *value_label(const struct key_value *value, char buffer[LABEL_SIZE]);
const char *key_label(enum key key, const struct subject *subject, char buffer[LABEL_SIZE]);
const char *frame_label(const struct frame *frame, char buffer[LABEL_SIZE]);

/* Which file, process or device the lock belongs to, for people. May be NULL. */
const char *instance_label(const struct lock *lock, char buffer[LABEL_SIZE]);
