// SPDX-License-Identifier: BSD-2-Clause
#include "output/columns.h"

#include <inttypes.h>
#include <stdio.h>

const char *frame_text(const struct frame *frame, char buffer[CELL_SIZE])
{
	if (!frame->function)
		snprintf(buffer, CELL_SIZE, "%#" PRIx64, frame->address);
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

static const char *number_cell(int64_t number, char *buffer)
{
	sprintf(buffer, "%" PRId64, number);
	return buffer;
}

static const char *task_id_cell(const struct task *task, char *buffer)
{
	return number_cell(task ? task->pid : -1, buffer);
}

static const char *type_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return key_placeholder(KEY_TYPE, subject) ?: lock_type_name(subject->type);
}

static const char *caller_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return key_placeholder(KEY_CALLER, subject) ?: frame_text(subject_caller(subject), buffer);
}

/* The line in the caller itself, not in what is inlined there. */
static const char *source_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	const struct source *source = subject->stack ? subject_caller(subject)->source : NULL;

	if (!source)
		return "";
	snprintf(buffer, CELL_SIZE, "%s:%d", source->lines[source->nr - 1].file,
		 source->lines[source->nr - 1].line);
	return buffer;
}

static const char *address_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	sprintf(buffer, "%016" PRIx64, subject->lock ? subject->lock->address : 0);
	return buffer;
}

static const char *lock_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return key_placeholder(KEY_LOCK, subject) ?: subject->lock->name ?: "";
}

static const char *class_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return key_placeholder(KEY_CLASS, subject) ?: subject->lock->name ?: "";
}

static const char *instance_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return subject->lock && subject->lock->instance ? subject->lock->instance : "";
}

static const char *family_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return subject->lock ? lock_family_name(subject->type) : "";
}

static const char *tid_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return task_id_cell(subject->thread, buffer);
}

static const char *thread_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return key_placeholder(KEY_THREAD, subject) ?: subject->thread->comm;
}

static const char *pid_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return task_id_cell(subject->process, buffer);
}

static const char *process_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return key_placeholder(KEY_PROCESS, subject) ?: subject->process->comm;
}

static const char *cgroup_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return key_placeholder(KEY_CGROUP, subject) ?: subject->cgroup;
}

static const char *cpu_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return key_placeholder(KEY_CPU, subject) ?: number_cell(subject->cpu, buffer);
}

static const char *node_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return key_placeholder(KEY_NODE, subject) ?: number_cell(subject->node, buffer);
}

static const char *context_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return key_placeholder(KEY_CONTEXT, subject) ?: context_name(subject->context);
}

static const char *holder_tid_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return task_id_cell(subject->holder ? subject->holder->thread : NULL, buffer);
}

static const char *holder_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return key_placeholder(KEY_HOLDER, subject) ?: subject->holder->thread->comm;
}

static const char *holder_pid_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return task_id_cell(subject->holder ? subject->holder->process : NULL, buffer);
}

static const char *holder_process_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return key_placeholder(KEY_HOLDER_PROCESS, subject) ?: subject->holder->process->comm;
}

static const char *holder_cgroup_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return key_placeholder(KEY_HOLDER_CGROUP, subject) ?: subject->holder->cgroup;
}

static const char *site_kind_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return subject_site(subject) ? site_kind_name(subject->holder->site_kind) : "";
}

static const char *site_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return key_placeholder(KEY_HOLDER_SITE, subject) ?:
		       frame_text(stack_caller(subject->holder->site), buffer);
}

static const char *host_cell(const struct subject *subject, char buffer[CELL_SIZE])
{
	return key_label(KEY_HOST, subject, buffer);
}

static const struct column key_columns[NR_KEYS][4] = {
	[KEY_CALLER] = { { "caller", "caller", COLUMN_TEXT, caller_cell },
			 { "source", "source", COLUMN_SOURCE, source_cell } },
	[KEY_TYPE] = { { "type", "type", COLUMN_WORD, type_cell } },
	[KEY_LOCK] = { { "address", "address", COLUMN_ADDRESS, address_cell },
		       { "symbol", "lock", COLUMN_TEXT, lock_cell },
		       { "type", "type", COLUMN_FAMILY, family_cell },
		       { "instance", "instance", COLUMN_INSTANCE, instance_cell } },
	[KEY_CLASS] = { { "class", "class", COLUMN_TEXT, class_cell },
			{ "type", "type", COLUMN_FAMILY, family_cell } },
	[KEY_THREAD] = { { "pid", "tid", COLUMN_NUMBER, tid_cell },
			 { "comm", "thread", COLUMN_TEXT, thread_cell } },
	[KEY_PROCESS] = { { "pid", "pid", COLUMN_NUMBER, pid_cell },
			  { "comm", "process", COLUMN_TEXT, process_cell } },
	[KEY_CGROUP] = { { "cgroup", "cgroup", COLUMN_TEXT, cgroup_cell } },
	[KEY_CPU] = { { "cpu", "cpu", COLUMN_WORD, cpu_cell } },
	[KEY_NODE] = { { "node", "node", COLUMN_WORD, node_cell } },
	[KEY_CONTEXT] = { { "context", "context", COLUMN_WORD, context_cell } },
	[KEY_HOST] = { { "host", "host", COLUMN_TEXT, host_cell } },
	[KEY_HOLDER] = { { "pid", "holder_tid", COLUMN_NUMBER, holder_tid_cell },
			 { "owner", "holder", COLUMN_TEXT, holder_cell } },
	[KEY_HOLDER_PROCESS] = { { "pid", "holder_pid", COLUMN_NUMBER, holder_pid_cell },
				 { "owner", "holder_process", COLUMN_TEXT, holder_process_cell } },
	[KEY_HOLDER_CGROUP] = { { "holder cgroup", "holder_cgroup", COLUMN_TEXT,
				  holder_cgroup_cell } },
	[KEY_HOLDER_SITE] = { { "lock was", "holder_site_kind", COLUMN_WORD, site_kind_cell },
			      { "holder site", "holder_site", COLUMN_TEXT, site_cell } },
};

void columns_of(struct columns *columns, const struct key_list *by, unsigned int extras)
{
	bool has_type = key_list_has(by, KEY_TYPE);
	uint32_t tasks = by->bits & (KEY_BIT(KEY_THREAD) | KEY_BIT(KEY_PROCESS) |
				     KEY_BIT(KEY_HOLDER) | KEY_BIT(KEY_HOLDER_PROCESS));

	columns->nr = 0;
	for_each_key(key, by) {
		for (size_t i = 0; i < ARRAY_SIZE(*key_columns) && key_columns[*key][i].cell; i++) {
			struct column column = key_columns[*key][i];

			if ((column.kind == COLUMN_FAMILY && has_type) ||
			    (column.kind >= COLUMN_INSTANCE && !(extras >> column.kind & 1)))
				continue;
			has_type |= column.kind == COLUMN_FAMILY;
			/* perf heads a thread's id with "pid", which is fine while it is alone. */
			if ((tasks & KEY_BIT(*key)) && tasks != KEY_BIT(*key))
				column.heading = column.machine_name;
			columns->items[columns->nr++] = column;
		}
	}
}

void columns_of_slow(struct columns *columns, bool with_holder)
{
	struct key_list by = {};

	key_list_add(&by, KEY_TYPE);
	key_list_add(&by, KEY_LOCK);
	key_list_add(&by, KEY_THREAD);
	if (with_holder)
		key_list_add(&by, KEY_HOLDER);
	columns_of(columns, &by, WITH_INSTANCE);
}
