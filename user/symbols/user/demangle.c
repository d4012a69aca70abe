// SPDX-License-Identifier: BSD-2-Clause
/* libiberty comes first, since it has its own xcalloc() and ARRAY_SIZE(). */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>
#undef ARRAY_SIZE

#include "symbols/user/demangle.h"

#include "base/memory.h"

#define MAX_FUNCTION_NAME 1024

struct output {
	jmp_buf full;
	size_t length;
	char text[MAX_FUNCTION_NAME + 1];
};

/* A short symbol can expand without bound, and the demanglers have no other way to be stopped. */
static void append(const char *text, size_t length, void *context)
{
	struct output *output = context;

	if (length > MAX_FUNCTION_NAME - output->length)
		longjmp(output->full, 1);
	memcpy(output->text + output->length, text, length);
	output->length += length;
}

static bool run_demanglers(const char *symbol, struct output *output)
{
	if (setjmp(output->full))
		return output->length;
	/* Rust's legacy symbols are valid C++ ones too. */
	if (rust_demangle_callback(symbol, 0, append, output))
		return true;
	output->length = 0;
	return cplus_demangle_v3_callback(symbol, 0, append, output);
}

/* A copy of @symbol without a glibc symbol version, or LTO's suffix for static functions. */
static char *bare_symbol(const char *symbol)
{
	char *bare = must(strndup(symbol, MAX_FUNCTION_NAME));
	char *suffix = strstr(bare, ".lto_priv.") ?: strstr(bare, ".llvm.");

	if (suffix)
		*suffix = '\0';
	if (strstr(bare, "@GLIBC"))
		*strchr(bare, '@') = '\0';
	return bare;
}

char *demangle(const char *symbol)
{
	char *bare = bare_symbol(symbol);
	struct output output = {};

	if (!run_demanglers(bare, &output))
		return bare;
	free(bare);
	return must(strndup(output.text, output.length));
}
