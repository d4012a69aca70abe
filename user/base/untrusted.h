/* SPDX-License-Identifier: BSD-2-Clause */
/* Opening the files of a traced process or its user, who control their paths and their file types. */
#pragma once

#include <sys/stat.h>

/*
 * Opens the regular file @path for reading, as seen from the directory @root, which no symlink can
 * leave. A FIFO or a device is never opened. Returns -1 on failure, and raises no error.
 */
int open_in_root(int root, const char *path, struct stat *status);

/* The same, but it follows any link, such as one in /proc/PID/map_files. */
int open_regular_file(const char *path, struct stat *status);

/* Opens the root directory of @pid, or lockstat's own for 0. Returns -1 on failure. */
int open_root(int pid);
