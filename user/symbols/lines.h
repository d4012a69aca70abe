/* SPDX-License-Identifier: BSD-2-Clause */
/* Source lines for the frames of the running kernel. */
#pragma once

#include "symbols/symbols.h"

/*
 * Gives the frames that @result shows their source. Where there is no debug file, it says so and
 * leaves them as they are. @vmlinux may be NULL.
 */
void add_source_lines(struct profile *profile, const struct result *result,
		      const struct kernel_identity *kernel, const char *vmlinux);
