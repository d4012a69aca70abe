/* SPDX-License-Identifier: BSD-2-Clause */
/* Source lines for the frames of a profile. */
#pragma once

#include "symbols/kernel/symbols.h"

/*
 * It opens each debug file once, or says once that there is none. @vmlinux may be NULL. Modules have
 * lines only if the profiles are live, since no file keeps their build IDs.
 */
struct line_finder *line_finder_new(const char *vmlinux, bool is_live);
void line_finder_free(struct line_finder *finder);

/* Gives a frame of @profile its source, if that can be found. */
void line_finder_add_source(struct line_finder *finder, struct profile *profile,
			    const struct frame *frame);
