/* SPDX-License-Identifier: BSD-2-Clause */
/* Strings that come from outside: task names, paths, and what the user typed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define TEXT_CLEAR_LINE		"\r\033[K"
#define TEXT_ESCAPED_SIZE(size) (4 * (size))

/*
 * Copies @text to @buffer as printable UTF-8 and returns @buffer. Control characters, marks that
 * reorder text, invalid bytes, backslashes and the bytes in @also become \xNN, so nothing is lost.
 */
char *text_escape(char *buffer, size_t size, const char *text, const char *also);

/*
 * Adds @word to the text in @buffer, after @separator unless it is the first. The rest is cut off.
 */
void text_join(char *buffer, size_t size, const char *separator, const char *word);

/* How many characters valid UTF-8 has. */
size_t text_width(const char *text);

/* How many single-character edits turn one into the other. */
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

/* Whether @name is @function, give or take a compiler's suffix such as ".isra.0". */
static inline bool is_function(const char *name, const char *function)
{
	size_t length = strlen(function);

	return starts_with(name, function) && (!name[length] || name[length] == '.');
}
