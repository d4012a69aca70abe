/* SPDX-License-Identifier: BSD-2-Clause */
/* Saving a profile, and reading it back. */
#pragma once

#include <stdio.h>

#include "base/input.h"
#include "profile/profile.h"

#define STORE_MAGIC "SQLite format 3"
#define STORE_MODE  0600 /* it holds kernel addresses */

/* The caller must check @out for I/O errors. */
int store_write(FILE *out, const struct profile *profile);

/* Trusts nothing in the file. Stacks are cut to @max_frames. */
struct profile *store_read(struct input *input, uint32_t max_frames);
