// SPDX-License-Identifier: BSD-2-Clause
/* One JSON object on one line. docs/output.md lists its members. */
#include <inttypes.h>
#include <json-c/json.h>

#include "output/columns.h"
#include "output/debug.h"

#define FORMAT_VERSION 1

/* @name must be a constant. A NULL @value is JSON's null. */
static void put(json_object *object, const char *name, json_object *value)
{
	if (json_object_object_add_ex(object, name, value,
				      JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_KEY_IS_CONSTANT))
		must(NULL);
}

static void append(json_object *array, json_object *value)
{
	if (json_object_array_add(array, value))
		must(NULL);
}

static json_object *new_object(void)
{
	return must(json_object_new_object());
}

static json_object *new_array(void)
{
	return must(json_object_new_array());
}

static json_object *new_number(uint64_t number)
{
	return must(json_object_new_uint64(number));
}

static json_object *new_percent(double percent)
{
	char text[32];

	snprintf(text, sizeof(text), "%.2f", percent);
	return must(json_object_new_double_s(percent, text));
}

/* json-c would pass bytes on that are not UTF-8. */
static json_object *new_text(const char *text)
{
	char escaped[ESCAPED_CELL_SIZE];

	return text ? must(json_object_new_string(
			      text_escape(escaped, sizeof(escaped), text, ""))) :
		      NULL;
}

/* A double cannot hold a kernel address. */
static json_object *new_address(uint64_t address)
{
	char text[32];

	snprintf(text, sizeof(text), "%#" PRIx64, address);
	return new_text(text);
}

static json_object *new_source(const struct source *source)
{
	json_object *array = new_array();

	for (uint32_t i = 0; i < source->nr; i++) {
		json_object *line = new_object();

		put(line, "function", new_text(source->lines[i].function));
		put(line, "file", new_text(source->lines[i].file));
		put(line, "line", new_number(source->lines[i].line));
		append(array, line);
	}
	return array;
}

static json_object *new_frame(const struct frame *frame, const char *placeholder)
{
	json_object *object = new_object();

	put(object, "function", new_text(frame ? frame->function : placeholder));
	put(object, "offset", frame && frame->function ? new_number(frame->offset) : NULL);
	put(object, "module", frame ? new_text(frame->module) : NULL);
	put(object, "address", frame ? new_address(frame->address) : NULL);
	if (frame && frame->source)
		put(object, "source", new_source(frame->source));
	return object;
}

static json_object *new_stack(const struct stack *stack)
{
	json_object *array = new_array();

	for (uint32_t i = stack ? stack->shown : 0; stack && i < stack->nr; i++)
		append(array, new_frame(stack->frames[i], NULL));
	return array;
}

static json_object *new_lock(enum key key, const struct subject *subject, const char *placeholder)
{
	const struct lock *lock = subject->lock;
	json_object *object = new_object();

	put(object, "name", new_text(lock ? lock->name : placeholder));
	put(object, "type", lock ? new_text(lock_family_name(subject->type)) : NULL);
	if (key == KEY_CLASS)
		return object;
	put(object, "address", lock ? new_address(lock->address) : NULL);
	put(object, "instance", lock ? new_text(lock->instance) : NULL);
	put(object, "cache", lock ? new_text(lock->caches) : NULL);
	return object;
}

static json_object *new_task(const char *id_name, const struct task *task, const char *placeholder)
{
	json_object *object = new_object();

	put(object, id_name, task && task->pid >= 0 ? new_number(task->pid) : NULL);
	put(object, "comm", new_text(task ? task->comm : placeholder));
	return object;
}

static json_object *new_key(enum key key, const struct subject *subject)
{
	const char *placeholder = key_placeholder(key, subject);

	switch (key) {
	case KEY_CALLER:
		return new_frame(subject_caller(subject), placeholder);
	case KEY_STACK:
		return new_stack(subject->stack);
	case KEY_TYPE:
		return new_text(placeholder ?: lock_type_name(subject->type));
	case KEY_LOCK:
	case KEY_CLASS:
		return new_lock(key, subject, placeholder);
	case KEY_THREAD:
		return new_task("tid", subject->thread, placeholder);
	case KEY_PROCESS:
		return new_task("pid", subject->process, placeholder);
	case KEY_CGROUP:
		return new_text(placeholder ?: subject->cgroup);
	case KEY_CPU:
		return placeholder ? NULL : new_number(subject->cpu);
	case KEY_NODE:
		return placeholder ? NULL : new_number(subject->node);
	case KEY_CONTEXT:
		return new_text(placeholder ?: context_name(subject->context));
	case NR_KEYS:
		break;
	}
	return NULL;
}

static json_object *new_histogram(const struct histogram *histogram)
{
	json_object *array = new_array();

	for (unsigned int i = 0; i < histogram->nr; i++) {
		json_object *bucket;

		if (!histogram->counts[i])
			continue;
		bucket = new_object();
		put(bucket, "from_ns", new_number(bucket_start(histogram->first + i)));
		put(bucket, "to_ns", new_number(bucket_start(histogram->first + i + 1)));
		put(bucket, "count", new_number(histogram->counts[i]));
		append(array, bucket);
	}
	return array;
}

static json_object *new_row(const struct result *result, const struct row *row, bool histogram)
{
	json_object *object = new_object();

	for (int field = 0; field < NR_FIELDS; field++) {
		const struct field_info *info = field_info(field);
		uint64_t value = field_value(field, &row->stats);

		put(object, info->machine_name,
		    info->unit == UNIT_SHARE ? new_percent(result_share(result, value)) :
					       new_number(value));
	}
	for_each_key(key, &result->by)
		put(object, key_name(*key), new_key(*key, &row->subject));
	if (histogram)
		put(object, "histogram", new_histogram(&row->stats.histogram));
	return object;
}

static json_object *new_debug(const struct profile *profile)
{
	json_object *object = new_object();

	put(object, "total", new_number(profile_total(profile)));
	put(object, "bad", new_number(profile_bad(profile)));
	put(object, "bad_percent", new_percent(bad_percent(profile)));
	for (int i = 0; i < NR_FAILURES; i++)
		put(object, failure_name(i), new_number(profile->failures[i]));
	for (int i = 0; i < NR_REMARKS; i++)
		put(object, remark_name(i), new_number(profile->remarks[i]));
	return object;
}

static json_object *new_cost(const struct cost *cost)
{
	json_object *object = new_object();

	put(object, "waits_handled", new_number(cost->waits));
	put(object, "cache_hits", new_number(cost->cache_hits));
	put(object, "cache_misses", new_number(cost->cache_misses));
	put(object, "cache_checks", new_number(cost->cache_checks));
	put(object, "cache_hit_percent", new_percent(cache_hit_percent(cost)));
	put(object, "bpf_time_ns", cost->timed_waits ? new_number(cost->bpf_time) : NULL);
	return object;
}

static json_object *new_blocked(const struct result *result)
{
	json_object *array = new_array();

	vec_for_each(task, &result->blocked) {
		json_object *object = new_object();

		put(object, "thread", new_task("tid", task->thread, NULL));
		put(object, "at_least_ns", new_number(task->at_least));
		put(object, "ended", must(json_object_new_boolean(task->ended)));
		put(object, "function", new_text(task->function));
		put(object, "stack", new_stack(task->stack));
		append(array, object);
	}
	return array;
}

static json_object *new_spinning(const struct result *result)
{
	json_object *object = new_object(), *rows = new_array();

	vec_for_each(spin, &result->spins) {
		const struct subject subject = { .stack = spin->stack, .type = spin->type };
		json_object *row = new_object();

		put(row, "estimated_ns", new_number(result_spin_time(result, spin->samples)));
		put(row, "samples", new_number(spin->samples));
		put(row, "type", new_key(KEY_TYPE, &subject));
		put(row, "caller", new_key(KEY_CALLER, &subject));
		if (key_list_has(&result->by, KEY_STACK))
			put(row, "stack", new_key(KEY_STACK, &subject));
		append(rows, row);
	}
	put(object, "sample_hz", new_number(result->profile->spinning.hz));
	put(object, "event", new_text(result->profile->spinning.event));
	put(object, "rows", rows);
	return object;
}

static json_object *new_notes(const struct profile *profile)
{
	json_object *array = new_array();

	vec_for_each(limit, &profile->limits)
		append(array, new_text(*limit));
	vec_for_each(hint, &profile->hints)
		append(array, new_text(*hint));
	return array;
}

/* Writes @before and then @value, which it frees. */
static void emit(FILE *out, const char *before, json_object *value)
{
	fputs(before, out);
	fputs(must((void *)json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE)),
	      out);
	json_object_put(value);
}

/* Row by row, so that a large report is never in memory twice. */
void write_json(FILE *out, const struct result *result, const struct report_options *options)
{
	emit(out, "{\"format_version\":", new_number(FORMAT_VERSION));
	emit(out, ",\"duration_ns\":", new_number(result->profile->duration));
	fputs(",\"rows\":[", out);
	vec_for_each(row, &result->rows)
		emit(out, row == result->rows.items ? "" : ",",
		     new_row(result, row, options->histograms));
	emit(out, "],\"blocked\":", new_blocked(result));
	emit(out, ",\"untraced_spinning\":", new_spinning(result));
	emit(out, ",\"notes\":", new_notes(result->profile));
	emit(out, ",\"debug\":", new_debug(result->profile));
	emit(out, ",\"cost\":", new_cost(&result->profile->cost));
	fputs("}\n", out);
}
