// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/user/demangle.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

/* The demangler's time and stack grow faster than its input. */
#define MAX_SYMBOL 1024

#define RUST_HASH_PREFIX "::h"
#define RUST_HASH_DIGITS 16

/* From the C++ ABI. */
// NOLINTNEXTLINE(bugprone-reserved-identifier)
char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

/* Rust's legacy symbols are those of C++, with a hash as the last part of the path. */
static bool strip_rust_hash(char *name)
{
	size_t length = strlen(name), suffix = strlen(RUST_HASH_PREFIX) + RUST_HASH_DIGITS;

	if (length <= suffix || !starts_with(name + length - suffix, RUST_HASH_PREFIX) ||
	    strspn(name + length - RUST_HASH_DIGITS, "0123456789abcdef") != RUST_HASH_DIGITS)
		return false;
	name[length - suffix] = '\0';
	return true;
}

static void unescape_rust(char *name)
{
	static const char *const escapes[][2] = {
		{ "_$LT$", "<" }, { "$LT$", "<" },  { "$GT$", ">" },  { "$LP$", "(" },
		{ "$RP$", ")" },  { "$RF$", "&" },  { "$BP$", "*" },  { "$C$", "," },
		{ "$u20$", " " }, { "$u5b$", "[" }, { "$u5d$", "]" }, { "_$u7b$", "{" },
		{ "$u7b$", "{" }, { "$u7d$", "}" }, { "$u3b$", ";" }, { "$u2b$", "+" },
		{ "..", "::" },
	};
	char *to = name;

	for (const char *from = name; *from;) {
		size_t i = 0;

		while (i < ARRAY_SIZE(escapes) && !starts_with(from, escapes[i][0]))
			i++;
		if (i == ARRAY_SIZE(escapes)) {
			*to++ = *from++;
			continue;
		}
		from += strlen(escapes[i][0]);
		to = mempcpy(to, escapes[i][1], strlen(escapes[i][1]));
	}
	*to = '\0';
}

/* The parameters are the last group in parentheses. */
static void strip_parameters(char *name)
{
	char *at = strrchr(name, ')');

	for (int depth = 0; at && at > name; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth) {
			*at = '\0';
			return;
		}
	}
}

char *demangle(const char *symbol)
{
	char *name = NULL, *bare;

	if (starts_with(symbol, "_Z") && strlen(symbol) <= MAX_SYMBOL) {
		bare = must(strdup(symbol));
		*(strstr(bare, ".llvm.") ?: strchr(bare, '\0')) = '\0';
		name = __cxa_demangle(bare, NULL, NULL, NULL);
		free(bare);
	}
	if (!name)
		return must(strndup(symbol, MAX_SYMBOL));
	if (strip_rust_hash(name))
		unescape_rust(name);
	else
		strip_parameters(name);
	return name;
}
