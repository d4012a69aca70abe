// SPDX-License-Identifier: BSD-2-Clause
#include "base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/memory.h"

static bool is_printable(uint32_t c)
{
	return !(c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x61c || c == 0x200e || c == 0x200f ||
		 (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069) ||
		 (c >= 0xd800 && c <= 0xdfff) || c > 0x10ffff);
}

/* The length of the printable character at @text, or 0. */
static size_t printable_length(const unsigned char *text)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = 0;
	uint32_t c;

	if (*text < 0x80)
		return is_printable(*text) && *text != '\\';
	while (*text << length & 0x80)
		length++;
	if (length < 2 || length > 4)
		return 0;
	c = *text & 0x7f >> length;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		c = c << 6 | (text[i] & 0x3f);
	}
	return c >= smallest[length] && is_printable(c) ? length : 0;
}

char *text_escape(char *buffer, size_t size, const char *text, const char *also)
{
	size_t used = 0;

	while (*text && used + sizeof("\\xNN") <= size) {
		size_t length = printable_length((const unsigned char *)text);

		if (length && !(*also && strchr(also, *text))) {
			while (length--)
				buffer[used++] = *text++;
		} else {
			used += sprintf(buffer + used, "\\x%02x", (unsigned char)*text++);
		}
	}
	buffer[used] = '\0';
	return buffer;
}

void text_join(char *buffer, size_t size, const char *separator, const char *word)
{
	size_t used = strlen(buffer);

	snprintf(buffer + used, size - used, "%s%s", used ? separator : "", word);
}

void text_add_sentence(char *buffer, size_t size, const char *format, va_list args)
{
	size_t used;

	text_join(buffer, size, " ", "");
	used = strlen(buffer);
	vsnprintf(buffer + used, size - used, format, args);
}

size_t text_width(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += (*text & 0xc0) != 0x80;
	return width;
}

size_t text_distance(const char *a, const char *b)
{
	size_t length = strlen(b), *row = xcalloc(length + 1, sizeof(*row)), distance;

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t replace = diagonal + (*a != b[j - 1]);

			diagonal = row[j];
			row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
		}
	}
	distance = row[length];
	free(row);
	return distance;
}

bool text_is_terminal(int fd)
{
	const char *term = getenv("TERM");

	return isatty(fd) && !(term && !strcmp(term, "dumb"));
}

size_t text_span_outside(const char *text, const char *stops)
{
	size_t length = 0, depth = 0;

	for (; text[length] && (depth || !strchr(stops, text[length])); length++) {
		depth += !!strchr("<([{", text[length]);
		depth -= depth && strchr(">)]}", text[length]);
	}
	return length;
}
