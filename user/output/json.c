// SPDX-License-Identifier: BSD-2-Clause
/* One JSON object on one line. docs/output.md lists its members. */
#include "base/units.h"
#include "output/columns.h"
#include "output/debug.h"
#include "output/holding.h"
#include "output/json_subjects.h"

#define FORMAT_VERSION 1

static json_object *new_slowest(const struct result *result)
{
	static const enum key keys[] = { KEY_TYPE, KEY_LOCK,	KEY_THREAD, KEY_PROCESS,
					 KEY_CPU,  KEY_CONTEXT, KEY_CALLER, KEY_STACK };
	json_object *array = js_array();
	char date[DATE_TEXT_SIZE];

	vec_for_each(slow, &result->slowest) {
		json_object *object = js_object();

		js_put(object, "start",
		       slow->start ? js_text(format_date(date, slow->start)) : NULL);
		js_put(object, "wait_ns", js_number(slow->length));
		js_put(object, "failed", must(json_object_new_boolean(slow->failed)));
		js_put(object, "unfinished", must(json_object_new_boolean(slow->unfinished)));
		for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
			js_put(object, key_name(keys[i]), js_key(keys[i], &slow->subject));
		if (result_has_holders(result)) {
			js_put(object, "holder", js_key(KEY_HOLDER, &slow->subject));
			js_put(object, "evidence",
			       js_text(evidence_name(slow->subject.holder, slow->observed,
						     slow->reason.time)));
			js_put(object, "reason", js_reason(&slow->reason));
		}
		js_append(array, object);
	}
	return array;
}

static json_object *new_row(const struct result *result, const struct row *row, bool histogram)
{
	json_object *object = js_object();

	for (int field = 0; field < NR_FIELDS; field++) {
		const struct field_info *info = field_info(field);
		uint64_t value = field_value(field, &row->stats);

		if (!field_applies(field, result_has_holders(result)))
			continue;
		js_put(object, info->machine_name,
		       info->unit == UNIT_SHARE ? js_percent(result_share(result, value)) :
						  js_number(value));
	}
	for_each_key(key, &result->by)
		js_put(object, key_name(*key), js_key(*key, &row->subject));
	if (result_has_holders(result)) {
		js_put(object, "evidence", js_text(row_evidence(row)));
		js_put(object, "reasons", js_reasons(&row->stats.reasons));
	}
	if (histogram)
		js_put(object, "histogram", js_histogram(&row->stats.histogram));
	return object;
}

static json_object *new_debug(const struct profile *profile)
{
	json_object *object = js_object();

	js_put(object, "total", js_number(profile_total(profile)));
	js_put(object, "bad", js_number(profile_bad(profile)));
	js_put(object, "bad_percent", js_percent(bad_percent(profile)));
	for (int i = 0; i < NR_FAILURES; i++)
		js_put(object, failure_name(i), js_number(profile->failures[i]));
	for (int i = 0; i < NR_REMARKS; i++)
		js_put(object, remark_name(i), js_number(profile->remarks[i]));
	return object;
}

static json_object *new_cost(const struct cost *cost)
{
	json_object *object = js_object();

	js_put(object, "waits_handled", js_number(cost->waits));
	js_put(object, "cache_hits", js_number(cost->cache_hits));
	js_put(object, "cache_misses", js_number(cost->cache_misses));
	js_put(object, "cache_checks", js_number(cost->cache_checks));
	js_put(object, "cache_hit_percent", js_percent(cache_hit_percent(cost)));
	js_put(object, "bpf_time_ns", cost->timed_waits ? js_number(cost->bpf_time) : NULL);
	return object;
}

static json_object *new_blocked(const struct result *result)
{
	json_object *array = js_array();

	vec_for_each(task, &result->blocked) {
		json_object *object = js_object();

		js_put(object, "thread", js_task("tid", task->thread, NULL));
		js_put(object, "at_least_ns", js_number(task->at_least));
		js_put(object, "ended", must(json_object_new_boolean(task->ended)));
		js_put(object, "function", js_text(task->function));
		js_put(object, "stack", js_stack(task->stack));
		js_append(array, object);
	}
	return array;
}

static json_object *new_spinning(const struct result *result)
{
	json_object *object = js_object(), *rows = js_array();

	vec_for_each(spin, &result->spins) {
		const struct subject subject = { .stack = spin->stack, .type = spin->type };
		json_object *row = js_object();

		js_put(row, "estimated_ns", js_number(result_spin_time(result, spin->samples)));
		js_put(row, "samples", js_number(spin->samples));
		js_put(row, "type", js_key(KEY_TYPE, &subject));
		js_put(row, "caller", js_key(KEY_CALLER, &subject));
		if (key_list_has(&result->by, KEY_STACK))
			js_put(row, "stack", js_key(KEY_STACK, &subject));
		js_append(rows, row);
	}
	js_put(object, "sample_hz", js_number(result->profile->spinning.hz));
	js_put(object, "event", js_text(result->profile->spinning.event));
	js_put(object, "rows", rows);
	return object;
}

static json_object *new_notes(const struct profile *profile)
{
	json_object *array = js_array();

	vec_for_each(limit, &profile->limits)
		js_append(array, js_text(*limit));
	vec_for_each(hint, &profile->hints)
		js_append(array, js_text(*hint));
	return array;
}

/* Row by row, so that a large report is never in memory twice. */
static void emit_rows(FILE *out, const char *name, const struct result *result, bool histograms)
{
	fprintf(out, ",\"%s\":[", name);
	vec_for_each(row, &result->rows)
		js_emit(out, row == result->rows.items ? "" : ",",
			new_row(result, row, histograms));
	fputc(']', out);
}

void write_json(FILE *out, const struct result *result, const struct report_options *options)
{
	js_emit(out, "{\"format_version\":", js_number(FORMAT_VERSION));
	js_emit(out, ",\"duration_ns\":", js_number(result->profile->duration));
	emit_rows(out, "rows", result, options->histograms);
	if (result->sites)
		emit_rows(out, "holder_stacks", result->sites, options->histograms);
	if (result->slowest.limit)
		js_emit(out, ",\"slowest\":", new_slowest(result));
	js_emit(out, ",\"blocked\":", new_blocked(result));
	js_emit(out, ",\"untraced_spinning\":", new_spinning(result));
	js_emit(out, ",\"notes\":", new_notes(result->profile));
	js_emit(out, ",\"debug\":", new_debug(result->profile));
	js_emit(out, ",\"cost\":", new_cost(&result->profile->cost));
	fputs("}\n", out);
}
