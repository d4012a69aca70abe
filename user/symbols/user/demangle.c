// SPDX-License-Identifier: BSD-2-Clause
/* First, since it has an xcalloc() and an ARRAY_SIZE() of its own. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>
#undef ARRAY_SIZE

#include "symbols/user/demangle.h"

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

char *demangle(const char *symbol)
{
	char *bare = bare_symbol(symbol);
	struct output output = {};

	if (!run_demanglers(bare, &output))
		return bare;
	free(bare);
	return must(strndup(output.text, output.length));
}
