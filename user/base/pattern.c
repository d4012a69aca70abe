// SPDX-License-Identifier: BSD-2-Clause
#include "base/pattern.h"

#include <string.h>

/* Not fnmatch(), which converts its arguments to wide characters once a locale is set. */
static bool text_matches(const char *text, size_t length, const char *pattern)
{
	size_t part = strcspn(pattern, "*");
	const char *end = text + length;

	if (part > length || memcmp(text, pattern, part) != 0)
		return false;
	if (!pattern[part])
		return part == length;
	for (;;) {
		text += part;
		pattern += part + 1;
		part = strcspn(pattern, "*");
		if (!pattern[part])
			return part <= (size_t)(end - text) && !memcmp(end - part, pattern, part);
		text = memmem(text, end - text, pattern, part);
		if (!text)
			return false;
	}
}

static bool text_is_one_of(const char *text, size_t length, const char *const *patterns)
{
	for (; patterns && *patterns; patterns++)
		if ((**patterns == *text || **patterns == '*') &&
		    text_matches(text, length, *patterns))
			return true;
	return false;
}

bool name_is_one_of(const char *name, const char *const *patterns)
{
	return name && text_is_one_of(name, strlen(name), patterns);
}

bool name_matches(const char *name, const char *pattern)
{
	return name_is_one_of(name, ANY_OF(pattern));
}

bool function_is_one_of(const char *function, const char *const *patterns)
{
	if (!function)
		return false;
	function += strspn(function, "_");
	return text_is_one_of(function, strcspn(function, "."), patterns);
}

bool function_matches(const char *function, const char *pattern)
{
	return function_is_one_of(function, ANY_OF(pattern));
}
