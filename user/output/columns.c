// SPDX-License-Identifier: BSD-2-Clause
#include "output/columns.h"

#include <inttypes.h>
#include <stdio.h>

const char *frame_text(const struct frame *frame, char buffer[CELL_SIZE])
{
	if (!frame->function || frame_is_marker(frame) || frame_is_method(frame))
		frame_label(frame, buffer);
	else if (!frame->module)
		snprintf(buffer, CELL_SIZE, "%s+%#" PRIx64, frame->function, frame->offset);
	else
		snprintf(buffer, CELL_SIZE, "%s+%#" PRIx64 " [%s]", frame->function, frame->offset,
			 frame->module);
	return buffer;
}

const char *end_text(const struct result *result, char buffer[DATE_TEXT_SIZE])
{
	const struct run *run = result->profile->runs.items;

	return format_date(buffer, run->start + run->duration);
}

const char *start_text(const struct slow *slow, char buffer[DATE_TEXT_SIZE])
{
	if (slow->is_dated)
		return format_date(buffer, slow->start);
	snprintf(buffer, DATE_TEXT_SIZE, "%llu.%06llu", slow->start / NS_PER_SEC,
		 slow->start % NS_PER_SEC / NS_PER_US);
	return buffer;
}

uint32_t shown_frames(const struct stack *stack, const struct frame *const **frames)
{
	*frames = stack ? stack->frames + stack->shown : NULL;
	return stack ? stack->nr - stack->shown : 0;
}

static const char *label_cell(const struct key_value *value, char buffer[CELL_SIZE])
{
	return value_label(value, buffer);
}

static const char *task_id_cell(const struct key_value *value, char buffer[CELL_SIZE])
{
	sprintf(buffer, "%d", value->task ? value->task->pid : -1);
	return buffer;
}

static const char *caller_cell(const struct key_value *value, char buffer[CELL_SIZE])
{
	return value->placeholder ?: frame_text(stack_caller(value->stack), buffer);
}

/* The line in the caller itself, not in what is inlined there. */
static const char *source_cell(const struct key_value *value, char buffer[CELL_SIZE])
{
	const struct source *source = value->stack ? stack_caller(value->stack)->source : NULL;

	if (!source)
		return "";
	snprintf(buffer, CELL_SIZE, "%s:%d", source->lines[source->nr - 1].file,
		 source->lines[source->nr - 1].line);
	return buffer;
}

static const char *site_kind_cell(const struct key_value *value, char buffer[CELL_SIZE])
{
	return value->stack ? site_kind_name(value->number) : "";
}

static const char *address_cell(const struct key_value *value, char buffer[CELL_SIZE])
{
	sprintf(buffer, "%016" PRIx64, value->lock ? value->lock->address : 0);
	return buffer;
}

static const char *lock_cell(const struct key_value *value, char buffer[CELL_SIZE])
{
	if (value->placeholder)
		return value->placeholder;
	return value->lock->name ?: "";
}

static const char *family_cell(const struct key_value *value, char buffer[CELL_SIZE])
{
	return value->lock ? wait_kind_family_name(value->number) : "";
}

static const char *instance_cell(const struct key_value *value, char buffer[CELL_SIZE])
{
	return value->lock && value->lock->instance ? value->lock->instance : "";
}

/* A stack has no column: each format has its own way to write one. */
static const struct column shape_columns[][MAX_KEY_COLUMNS] = {
	[VALUE_TEXT] = { { .kind = COLUMN_TEXT, .cell = label_cell } },
	[VALUE_WORD] = { { .kind = COLUMN_WORD, .cell = label_cell } },
	[VALUE_NUMBER] = { { .kind = COLUMN_WORD, .cell = label_cell } },
	[VALUE_TASK] = { { .kind = COLUMN_NUMBER, .cell = task_id_cell },
			 { .kind = COLUMN_TEXT, .cell = label_cell } },
	[VALUE_CALLER] = { { .kind = COLUMN_TEXT, .cell = caller_cell },
			   { .kind = COLUMN_SOURCE, .cell = source_cell } },
	[VALUE_SITE] = { { .kind = COLUMN_WORD, .cell = site_kind_cell },
			 { .kind = COLUMN_TEXT, .cell = caller_cell } },
	[VALUE_LOCK] = { { .kind = COLUMN_ADDRESS, .cell = address_cell },
			 { .kind = COLUMN_TEXT, .cell = lock_cell },
			 { .kind = COLUMN_FAMILY, .cell = family_cell },
			 { .kind = COLUMN_INSTANCE, .cell = instance_cell } },
	[VALUE_CLASS] = { { .kind = COLUMN_TEXT, .cell = lock_cell },
			  { .kind = COLUMN_FAMILY, .cell = family_cell } },
};

const char *column_text(const struct column *column, const struct subject *subject,
			char buffer[CELL_SIZE])
{
	const struct key_value value = key_get(column->key, subject);

	return column->cell(&value, buffer);
}

struct column_name column_name(enum key key, unsigned int index)
{
	const struct key_info *info = key_info(key);

	return (struct column_name){
		.heading = info->columns[index].heading ?: info->name,
		.machine_name = info->columns[index].machine_name ?: info->name,
	};
}

static uint32_t keys_of_shape(const struct key_list *by, enum value_shape shape)
{
	uint32_t set = 0;

	for_each_key(key, by)
		if (key_info(*key)->shape == shape)
			set |= KEY_BIT(*key);
	return set;
}

void columns_of(struct columns *columns, const struct key_list *by, unsigned int extras)
{
	bool has_type = key_list_has(by, KEY_TYPE);
	uint32_t tasks = keys_of_shape(by, VALUE_TASK);

	columns->nr = 0;
	columns->stacks = keys_of_shape(by, VALUE_STACK);
	for_each_key(key, by) {
		const struct column *of_shape = shape_columns[key_info(*key)->shape];

		for (unsigned int i = 0; i < MAX_KEY_COLUMNS && of_shape[i].cell; i++) {
			struct column column = of_shape[i];
			bool is_extra =
				column.kind == COLUMN_INSTANCE || column.kind == COLUMN_SOURCE;

			if ((column.kind == COLUMN_FAMILY && has_type) ||
			    (is_extra && !(extras >> column.kind & 1)))
				continue;
			has_type |= column.kind == COLUMN_FAMILY;
			column.key = *key;
			column.heading = column_name(*key, i).heading;
			column.machine_name = column_name(*key, i).machine_name;
			/* perf's heading "pid" is ambiguous with several task keys. */
			if ((tasks & KEY_BIT(*key)) && tasks != KEY_BIT(*key))
				column.heading = column.machine_name;
			columns->items[columns->nr++] = column;
		}
	}
}

void columns_of_slow(struct columns *columns, bool with_holder)
{
	struct key_list by = KEY_LIST3(KEY_TYPE, KEY_LOCK, KEY_THREAD);

	if (with_holder)
		key_list_add(&by, KEY_HOLDER);
	columns_of(columns, &by, WITH_INSTANCE);
}
