// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/debuginfod.h"

#include <elfutils/libdwfl.h>
#include <string.h>

#include "base/memory.h"

/* Through libdw, which loads libdebuginfod on demand: its many libraries would slow startup. */
int open_debug_file(const struct build_id *wanted)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo };
	Dwfl *session = must(dwfl_begin(&callbacks));
	Dwfl_Module *module = must(dwfl_report_module(session, "", 0, 1));
	char *path = NULL;
	int fd;

	dwfl_module_report_build_id(module, wanted->bytes, strlen(wanted->text) / 2, 0);
	dwfl_report_end(session, NULL, NULL);
	fd = dwfl_standard_find_debuginfo(module, NULL, "", 0, NULL, NULL, 0, &path);
	free(path);
	dwfl_end(session);
	return fd;
}
