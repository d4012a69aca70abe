/* SPDX-License-Identifier: BSD-2-Clause */
/* This process's capabilities. */
#pragma once

#include <stdbool.h>

bool privileges_allow_tracing(void);

/* Whether the files of any process can be read, even deleted ones. */
bool privileges_allow_user_files(void);

/*
 * Drops capabilities permanently. Once the hooks are attached, their descriptors are all that
 * tracing needs. CAP_SYSLOG is kept, to name the functions of modules that are loaded later. With
 * @reads_user_files, so are the capabilities needed to open other processes' files.
 */
int privileges_drop(bool reads_user_files);
