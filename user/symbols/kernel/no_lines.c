// SPDX-License-Identifier: BSD-2-Clause
/* Stubs that replace lines.c in a build without libdw. */
#include "base/log.h"
#include "symbols/kernel/lines.h"

struct line_finder *line_finder_new(const char *vmlinux, bool is_live)
{
	log_warning(
		"--lines: the kernel's frames get no lines, as this lockstat is static or was built without libdw. Install libdw-dev and build it again");
	return NULL;
}

void line_finder_free(struct line_finder *finder)
{
}

void line_finder_add_source(struct line_finder *finder, struct profile *profile,
			    const struct frame *frame)
{
}
