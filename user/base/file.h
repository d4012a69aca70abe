/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading whole files, including those in /proc, which report no size. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * Returns the NUL-terminated contents, which the caller frees, or NULL with errno set: EFBIG for
 * more than @limit bytes. @size may be NULL. These raise no error themselves.
 */
char *read_fd(int fd, size_t limit, size_t *size);
char *read_file(const char *path, size_t limit, size_t *size);

/* Whether both paths refer to the same regular file. */
bool is_same_file(const char *a, const char *b);
