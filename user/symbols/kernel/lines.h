/* SPDX-License-Identifier: BSD-2-Clause */
/* Source lines for the frames of a profile. */
#pragma once

#include "symbols/kernel/symbols.h"

/*
 * The finder opens each debug file once, or warns once that it is missing. @vmlinux may be NULL.
 * Modules have lines only in live profiles, since no file records their build IDs.
 */
struct line_finder *line_finder_new(const char *vmlinux, bool is_live);
void line_finder_free(struct line_finder *finder);

/* Sets the source lines of a frame of @profile, if they can be found. */
void line_finder_add_source(struct line_finder *finder, struct profile *profile,
			    const struct frame *frame);
