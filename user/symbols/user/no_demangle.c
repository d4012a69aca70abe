// SPDX-License-Identifier: BSD-2-Clause
/* Replaces demangle.c in a build without libiberty. */
#include "symbols/user/demangle.h"

char *demangle(const char *symbol)
{
	return bare_symbol(symbol);
}
