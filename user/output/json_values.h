/* SPDX-License-Identifier: BSD-2-Clause */
/* Building JSON with json-c. Running out of memory ends the program. */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* @name must be a constant. A NULL @value is JSON's null. */
void js_put(json_object *object, const char *name, json_object *value);
void js_append(json_object *array, json_object *value);
json_object *js_object(void);
json_object *js_array(void);
json_object *js_bool(bool value);
json_object *js_number(uint64_t number);
json_object *js_decimal(double number);
json_object *js_text(const char *text);
json_object *js_address(uint64_t address);
/* Writes @before and then @value, which it frees. */
void js_emit(FILE *out, const char *before, json_object *value);
