/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading whole files, also those of /proc, which have no size. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * Returns the contents with a NUL after them, for the caller to free, or NULL with errno set: EFBIG
 * for more than @limit bytes. @size may be NULL. These report nothing themselves.
 */
char *read_fd(int fd, size_t limit, size_t *size);
char *read_file(const char *path, size_t limit, size_t *size);

/* Whether both paths lead to one regular file. */
bool is_same_file(const char *a, const char *b);
