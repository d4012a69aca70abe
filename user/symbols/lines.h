/* SPDX-License-Identifier: BSD-2-Clause */
/* Source lines for the frames of a profile. */
#pragma once

#include "symbols/symbols.h"

/*
 * Gives the frames that @result shows their source. Where there is no debug file, it says so and
 * leaves them as they are. @vmlinux may be NULL. Modules have lines only if the profile @is_live,
 * since no file keeps their build IDs.
 */
void add_source_lines(const struct result *result, const char *vmlinux, bool is_live);
