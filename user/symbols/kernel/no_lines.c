// SPDX-License-Identifier: BSD-2-Clause
/* Takes the place of lines.c in a build without libdw. */
#include "symbols/kernel/lines.h"

struct line_finder *line_finder_new(const char *vmlinux, bool is_live)
{
	log_warning(
		"--lines: this lockstat was built without libdw. Install libdw-dev and build it again");
	return NULL;
}

void line_finder_free(struct line_finder *finder)
{
}

void add_source_lines(struct line_finder *finder, const struct result *result)
{
}
