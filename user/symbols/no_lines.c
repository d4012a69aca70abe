// SPDX-License-Identifier: BSD-2-Clause
/* Takes the place of lines.c in a build without libdw. */
#include "symbols/lines.h"

void add_source_lines(const struct result *result, const char *vmlinux, bool is_live)
{
	log_warning(
		"--lines: this lockstat was built without libdw. Install libdw-dev and build it again");
}
