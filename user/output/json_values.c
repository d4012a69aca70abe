// SPDX-License-Identifier: BSD-2-Clause
#include "output/json_values.h"

#include <inttypes.h>

#include "output/columns.h"

void js_put(json_object *object, const char *name, json_object *value)
{
	if (json_object_object_add_ex(object, name, value,
				      JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT))
		must(NULL);
}

void js_append(json_object *array, json_object *value)
{
	if (json_object_array_add(array, value))
		must(NULL);
}

json_object *js_object(void)
{
	return must(json_object_new_object());
}

json_object *js_array(void)
{
	return must(json_object_new_array());
}

json_object *js_bool(bool value)
{
	return must(json_object_new_boolean(value));
}

json_object *js_number(uint64_t number)
{
	return must(json_object_new_uint64(number));
}

json_object *js_decimal(double number)
{
	char text[64];

	snprintf(text, sizeof(text), "%.2f", number);
	return must(json_object_new_double_s(number, text));
}

/* Escapes the text first, since json-c would pass invalid UTF-8 through. */
json_object *js_text(const char *text)
{
	char escaped[ESCAPED_CELL_SIZE];

	if (!text)
		return NULL;
	return must(json_object_new_string(text_escape(escaped, sizeof(escaped), text, "")));
}

/* A string, since JSON readers use doubles, which cannot hold a kernel address. */
json_object *js_address(uint64_t address)
{
	char text[32];

	snprintf(text, sizeof(text), "%#" PRIx64, address);
	return js_text(text);
}

void js_emit(FILE *out, const char *before, json_object *value)
{
	fputs(before, out);
	fputs(must((void *)json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE)),
	      out);
	json_object_put(value);
}
