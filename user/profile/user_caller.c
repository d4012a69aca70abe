// SPDX-License-Identifier: BSD-2-Clause
#include "profile/user_caller.h"

#include "base/macros.h"
#include "base/text.h"

static const char *const libraries[] = { "libc.so",   "libc-2.",    "libc.musl", "libpthread",
					 "ld-linux",  "ld-2.",	    "ld-musl",	 "libstdc++.so",
					 "libc++.so", "libgcc_s.so" };

/* Those of Go, Rust and C++, which are linked or inlined into the program. */
static const char *const functions[] = {
	"runtime.", "runtime/", "internal/", "syscall.", "os.",	    "golang.org/x/sys/", "std::",
	"<std::",   "<&std::",	"<core::",   "core::",	 "alloc::", "<alloc::"
};

static bool starts_with_any(const char *name, const char *const *prefixes, size_t nr)
{
	for (size_t i = 0; name && i < nr; i++)
		if (starts_with(name, prefixes[i]))
			return true;
	return false;
}

uint32_t find_user_caller(const struct frame *const *frames, uint32_t nr)
{
	uint32_t first = 0;

	while (!frames[first]->file)
		first++;
	for (uint32_t i = first; i < nr; i++)
		if (!starts_with_any(frames[i]->module, libraries, ARRAY_SIZE(libraries)) &&
		    !starts_with_any(frames[i]->function, functions, ARRAY_SIZE(functions)))
			return i;
	return first;
}
