/* SPDX-License-Identifier: BSD-2-Clause */
/* Strings that come from outside: task names, paths, and what the user typed. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "base/macros.h"

#define TEXT_CLEAR_LINE		"\r\033[K"
#define TEXT_ESCAPED_SIZE(size) (4 * (size))

/*
 * Copies @text to @buffer as printable UTF-8 and returns @buffer. Control characters, bidirectional
 * marks, invalid bytes, backslashes and the bytes in @also become \xNN, so the escaping is
 * reversible.
 */
char *text_escape(char *buffer, size_t size, const char *text, const char *also);

/* Appends @word to @buffer, after @separator unless @buffer is empty. Truncates to fit. */
void text_join(char *buffer, size_t size, const char *separator, const char *word);

/* As text_join(), for a formatted sentence after a space. */
__printf(3, 0) void text_add_sentence(char *buffer, size_t size, const char *format, va_list args);

/* Like strcspn(), but passes over what is in brackets of any kind. */
size_t text_span_outside(const char *text, const char *stops);

/* The number of characters in @text, which must be valid UTF-8. */
size_t text_width(const char *text);

/* The Levenshtein distance between @a and @b. */
size_t text_distance(const char *a, const char *b);

/* Whether @fd is a terminal that understands TEXT_CLEAR_LINE. */
bool text_is_terminal(int fd);

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static inline bool ends_with(const char *text, const char *suffix)
{
	return strlen(text) >= strlen(suffix) &&
	       !strcmp(text + strlen(text) - strlen(suffix), suffix);
}

/* Whether @name is @function, ignoring a compiler's suffix such as ".isra.0". */
static inline bool is_function(const char *name, const char *function)
{
	size_t length = strlen(function);

	return starts_with(name, function) && (!name[length] || name[length] == '.');
}
