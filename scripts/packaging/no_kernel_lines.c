// SPDX-License-Identifier: BSD-2-Clause
/* Stubs that replace lines.c and debuginfod.c in a static build, or one without libdw. */
#include "base/log.h"
#include "symbols/debuginfod.h"
#include "symbols/kernel/lines.h"

struct line_finder *line_finder_new(const char *vmlinux, bool is_live)
{
	log_warning(
		"--lines: the kernel's frames get no lines, as this lockstat is static. Use one that is linked dynamically");
	return NULL;
}

void line_finder_free(struct line_finder *finder)
{
}

void line_finder_add_source(struct line_finder *finder, struct profile *profile,
			    const struct frame *frame)
{
}

int open_debug_file(const struct build_id *wanted)
{
	return -1;
}
