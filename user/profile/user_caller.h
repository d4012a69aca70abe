/* SPDX-License-Identifier: BSD-2-Clause */
/* Which user frame is the application's own. */
#pragma once

#include "profile/subject.h"

/*
 * The index of the first user frame outside the C library and the language's runtime, or else of the
 * first user frame. The last of @frames must be a user frame.
 */
uint32_t find_user_caller(const struct frame *const *frames, uint32_t nr);
