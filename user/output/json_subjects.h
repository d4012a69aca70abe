/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of a profile as JSON. docs/output.md lists their members. */
#pragma once

#include "output/json_values.h"
#include "output/options.h"

#define JSON_VERSION 1

json_object *js_stack(const struct stack *stack);
/* The application's frame in @stack. Its source starts at the application's line. */
json_object *js_own_frame(const struct stack *stack);
json_object *js_task(const char *id_name, const struct task *task, const char *placeholder);
json_object *js_key(enum key key, const struct subject *subject);
json_object *js_histogram(const struct histogram *histogram);
json_object *js_reason(const struct reason *reason);
json_object *js_reasons(const struct reasons *reasons);
json_object *js_notes(const struct profile *profile);
json_object *js_runs(const struct profile *profile);

json_object *js_budget_row(const struct budget_row *row);
json_object *js_budget(const struct result *result);

/* For the page: waiting by interval and class, and the slowest waits. NULL if there are no intervals. */
json_object *js_timeline(const struct result *result);

/* Writes the verdict, the findings, and the idle and unseen sites as members, each after a comma. */
void js_emit_explanation(FILE *out, const struct result *result,
			 const struct report_options *options);
