/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding the DWARF of a kernel and its modules. */
#pragma once

#include <elfutils/libdwfl.h>

#include "symbols/kernel/vmlinux.h"

/* One debug file. Its addresses are not those of the running kernel. */
struct debug_file {
	Dwfl *session;
	Dwfl_Module *module; /* NULL if no matching file was found */
};

/*
 * Opens the file for a module, or for the kernel if @module is NULL: @given, or one in the usual
 * folders, or one from debuginfod. Warns if a file has the wrong build ID, or if none is found.
 */
void debug_file_open(struct debug_file *file, const char *module, const char *release,
		     const struct build_id *wanted, const char *given);
void debug_file_close(struct debug_file *file);
