// SPDX-License-Identifier: BSD-2-Clause
#include "output/json_subjects.h"

#include "base/units.h"
#include "output/holding.h"
#include "profile/user_caller.h"

static json_object *new_source(const struct source *source, uint32_t first)
{
	json_object *array = js_array();

	for (uint32_t i = first; i < source->nr; i++) {
		json_object *line = js_object();

		js_put(line, "function", js_text(source->lines[i].function));
		js_put(line, "file", js_text(source->lines[i].file));
		js_put(line, "line", js_number(source->lines[i].line));
		js_append(array, line);
	}
	return array;
}

static json_object *new_frame(const struct frame *frame, const char *placeholder)
{
	bool has_offset =
		frame && frame->function && !frame_is_marker(frame) && !frame_is_method(frame);
	bool has_address = frame && frame->address && !frame_is_method(frame);
	json_object *object = js_object();

	js_put(object, "function", js_text(frame ? frame->function : placeholder));
	js_put(object, "offset", has_offset ? js_number(frame->offset) : NULL);
	js_put(object, "module", frame ? js_text(frame->module) : NULL);
	js_put(object, "address", has_address ? js_address(frame->address) : NULL);
	if (frame && frame->source)
		js_put(object, "source", new_source(frame->source, 0));
	return object;
}

json_object *js_own_frame(const struct stack *stack)
{
	const struct own_place place = find_own_place(stack);
	const struct frame *frame = stack->frames[place.frame];
	json_object *object = new_frame(frame, NULL);

	if (place.line)
		json_object_object_add(
			object, "source",
			new_source(frame->source, place.line - frame->source->lines));
	return object;
}

json_object *js_stack(const struct stack *stack)
{
	json_object *array = js_array();

	for (uint32_t i = stack ? stack->shown : 0; stack && i < stack->nr; i++)
		js_append(array, new_frame(stack->frames[i], NULL));
	return array;
}

static json_object *new_lock(const struct key_value *value)
{
	const struct lock *lock = value->lock;
	json_object *object = js_object();

	js_put(object, "name", js_text(lock ? lock->name : value->placeholder));
	js_put(object, "type", lock ? js_text(wait_kind_family_name(value->number)) : NULL);
	if (value->shape == VALUE_CLASS)
		return object;
	js_put(object, "address", lock ? js_address(lock->address) : NULL);
	js_put(object, "instance", lock ? js_text(lock->instance) : NULL);
	js_put(object, "cache", lock ? js_text(lock->caches) : NULL);
	js_put(object, "path", lock ? js_text(lock->path) : NULL);
	js_put(object, "inode", lock && lock->inode ? js_number(lock->inode) : NULL);
	return object;
}

json_object *js_task(const char *id_name, const struct task *task, const char *placeholder)
{
	json_object *object = js_object();

	js_put(object, id_name, task && task->pid >= 0 ? js_number(task->pid) : NULL);
	js_put(object, "comm", js_text(task ? task->comm : placeholder));
	return object;
}

static json_object *new_site(const struct key_value *value)
{
	json_object *object = new_frame(stack_caller(value->stack), value->placeholder);

	js_put(object, "kind", value->placeholder ? NULL : js_text(site_kind_name(value->number)));
	return object;
}

json_object *js_key(enum key key, const struct subject *subject)
{
	const struct key_value value = key_get(key, subject);

	switch (value.shape) {
	case VALUE_TEXT:
	case VALUE_WORD:
		return js_text(value.placeholder ?: value.text);
	case VALUE_NUMBER:
		return value.placeholder ? NULL : js_number(value.number);
	case VALUE_TASK:
		return js_task(key_info(key)->id_name, value.task, value.placeholder);
	case VALUE_CALLER:
		return new_frame(stack_caller(value.stack), value.placeholder);
	case VALUE_SITE:
		return new_site(&value);
	case VALUE_STACK:
		return js_stack(value.stack);
	case VALUE_LOCK:
	case VALUE_CLASS:
		return new_lock(&value);
	}
	return NULL;
}

json_object *js_histogram(const struct histogram *histogram)
{
	json_object *array = js_array();

	for (unsigned int i = 0; i < histogram->nr; i++) {
		json_object *bucket;

		if (!histogram->counts[i])
			continue;
		bucket = js_object();
		js_put(bucket, "from_ns", js_number(bucket_start(histogram->first + i)));
		js_put(bucket, "to_ns", js_number(bucket_start(histogram->first + i + 1)));
		js_put(bucket, "count", js_number(histogram->counts[i]));
		js_append(array, bucket);
	}
	return array;
}

static json_object *new_chain(const struct link *link)
{
	json_object *array = js_array();

	for (; link; link = link->next) {
		const struct subject subject = { .lock = link->lock,
						 .holder = link->holder,
						 .type = link->type };
		json_object *object = js_object();

		js_put(object, "lock", js_key(KEY_LOCK, &subject));
		js_put(object, "holder", js_key(KEY_HOLDER, &subject));
		js_put(object, "evidence", js_text(evidence_name(link->holder, link->observed, 1)));
		js_put(object, "state", js_text(state_name(link->state)));
		js_put(object, "stack", js_stack(link->stack));
		js_append(array, object);
	}
	return array;
}

json_object *js_reason(const struct reason *reason)
{
	json_object *object = js_object();

	js_put(object, "wait_ns", js_number(reason->time));
	js_put(object, "state", js_text(state_name(reason->state)));
	js_put(object, "stack", js_stack(reason->stack));
	js_put(object, "chain", new_chain(reason->chain));
	return object;
}

json_object *js_reasons(const struct reasons *reasons)
{
	json_object *array = js_array();

	vec_for_each(reason, reasons)
		js_append(array, js_reason(reason));
	return array;
}

json_object *js_notes(const struct profile *profile)
{
	json_object *array = js_array();

	vec_for_each(note, &profile->notes)
		js_append(array, js_text(note->text));
	return array;
}

static json_object *text_if_known(const char *text)
{
	return *text ? js_text(text) : NULL;
}

json_object *js_runs(const struct profile *profile)
{
	json_object *array = js_array();
	char date[DATE_TEXT_SIZE];

	vec_for_each(run, &profile->runs) {
		json_object *object = js_object();

		js_put(object, "host", text_if_known(run->host));
		js_put(object, "kernel", text_if_known(run->kernel));
		js_put(object, "build_id", text_if_known(run->build_id));
		js_put(object, "options", text_if_known(run->options));
		js_put(object, "start", run->start ? js_text(format_date(date, run->start)) : NULL);
		js_put(object, "duration_ns", js_number(run->duration));
		js_append(array, object);
	}
	return array;
}

json_object *js_budget_row(const struct budget_row *row)
{
	json_object *object = js_object();

	js_put(object, "threads", js_number(row->values[BUDGET_THREADS]));
	js_put(object, "total_ns", js_number(budget_total(row)));
	for (int i = 0; i < BUDGET_THREADS; i++)
		js_put(object, budget_member(i), js_number(row->values[i]));
	return object;
}

json_object *js_budget(const struct result *result)
{
	const struct budget_summary *budget = &result->budget;
	json_object *object = js_budget_row(&budget->all), *rows = js_array();

	for (size_t i = 0; i < budget->groups.nr && i < (result->query.limit ?: SIZE_MAX); i++) {
		const struct budget_row *group = &budget->groups.items[i];
		json_object *row = js_budget_row(group);

		js_put(row, "process", js_task("pid", group->process, "[overflow]"));
		if (budget->by_thread)
			js_put(row, "thread", js_task("tid", group->thread, "[overflow]"));
		js_append(rows, row);
	}
	js_put(object, "steal_ns", js_number(result->profile->budget.steal));
	js_put(object, "rows", rows);
	return object;
}
