/* SPDX-License-Identifier: BSD-2-Clause */
/* The names of user functions as their programmers wrote them. The caller frees each result. */
#pragma once

#include <string.h>

#include "base/memory.h"

#define MAX_FUNCTION_NAME 1024

/* Without the version that glibc's symbol table has in some names, or the suffix that LTO gives a static one. */
static inline char *bare_symbol(const char *symbol)
{
	char *bare = must(strndup(symbol, MAX_FUNCTION_NAME));
	char *suffix = strstr(bare, ".lto_priv.") ?: strstr(bare, ".llvm.");

	if (suffix)
		*suffix = '\0';
	if (strstr(bare, "@GLIBC"))
		*strchr(bare, '@') = '\0';
	return bare;
}

/* Also demangles C++ and Rust, without the parameters. */
char *demangle(const char *symbol);
