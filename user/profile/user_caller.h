/* SPDX-License-Identifier: BSD-2-Clause */
/* Which user frame is the application's own. */
#pragma once

#include "profile/subject.h"

/*
 * The index of the first user frame outside the C library, the language's runtime and the locking code, or else of the
 * first user frame. The last of @frames must be a user frame.
 */
uint32_t find_user_caller(const struct frame *const *frames, uint32_t nr);

/*
 * A pattern is a function's name, or after an "@" a file's. It can have a "*" at either end. The list
 * ends with NULL.
 */
bool frame_is_one_of(const struct frame *frame, const char *const *patterns);
