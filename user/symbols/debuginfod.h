/* SPDX-License-Identifier: BSD-2-Clause */
/* Debug files from the servers in DEBUGINFOD_URLS. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

#include "kernel/build_id.h"

static inline bool debuginfod_is_set_up(void)
{
	return *(getenv("DEBUGINFOD_URLS") ?: "");
}

/* Also looks in /usr/lib/debug/.build-id. Returns an fd or -1; always -1 in the static build. */
int open_debug_file(const struct build_id *wanted);
