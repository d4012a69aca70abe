// SPDX-License-Identifier: BSD-2-Clause
/* Reads the objects that a profile's rows point to. */
#include <stdio.h>
#include <sys/param.h>

#include "bpf/abi/maps.h"
#include "store/reader.h"

#define MAX_SOURCE_LINES 256

/* Each read is a separate statement, since C does not define the order within an initializer. */
typedef const void *object_reader(struct reader *reader, struct cursor *row, uint64_t id);

static const void *read_name(struct reader *reader, struct cursor *row, uint64_t id)
{
	return text(reader, row);
}

static const void *read_cgroup(struct reader *reader, struct cursor *row, uint64_t id)
{
	struct cgroup cgroup = {};

	cgroup.path = text(reader, row);
	cgroup.container = optional_text(reader, row);
	cgroup.pod = optional_text(reader, row);
	cgroup.unit = optional_text(reader, row);
	return profile_cgroup(reader->profile, &cgroup);
}

static const struct source *read_source(struct reader *reader, uint64_t frame)
{
	struct source_line lines[MAX_SOURCE_LINES];
	struct source *source;
	uint32_t nr = 0;

	for_each_child(row, reader, TABLE_SOURCE_LINES, frame) {
		require(row, cursor_number(row, MAX_SOURCE_LINES - 1) == nr);
		if (reader->store.is_bad)
			break;
		lines[nr].function = text(reader, row);
		lines[nr].file = text(reader, row);
		lines[nr++].line = (int)cursor_number(row, INT32_MAX);
	}
	if (!nr)
		return NULL;
	source = arena_alloc(&reader->profile->arena, sizeof(*source) + nr * sizeof(*lines));
	source->nr = nr;
	memcpy(source->lines, lines, nr * sizeof(*lines));
	return source;
}

static const void *read_file(struct reader *reader, struct cursor *row, uint64_t id)
{
	struct object_file file = {};

	file.path = text(reader, row);
	file.build_id = cursor_text(row);
	return profile_file(reader->profile, &file);
}

static const void *read_frame(struct reader *reader, struct cursor *row, uint64_t id)
{
	struct frame frame = {};

	frame.address = cursor_number(row, UINT64_MAX);
	frame.function = cursor_text(row);
	frame.offset = amount(row);
	frame.module = cursor_text(row);
	frame.file = reference(reader, row, TABLE_FILES);
	frame.callee = cursor_text(row);
	frame.source = read_source(reader, id);
	return profile_frame(reader->profile, &frame);
}

/* Keeps @limit kernel frames, and all the user frames that follow. Returns how many are left. */
static uint32_t limit_kernel_frames(const struct frame **frames, uint32_t nr, uint32_t limit)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < nr; i++)
		if (i < limit || frame_is_user(frames[i]))
			frames[kept++] = frames[i];
	return kept;
}

static const void *read_stack(struct reader *reader, struct cursor *stack, uint64_t id)
{
	uint32_t shown = cursor_number(stack, MAX_FRAMES);
	uint32_t caller = cursor_number(stack, MAX_FRAMES);
	const struct frame *frames[MAX_FRAMES];
	uint32_t nr = 0;

	for_each_child(row, reader, TABLE_STACK_FRAMES, id) {
		require(row, cursor_number(row, MAX_FRAMES - 1) == nr);
		if (reader->store.is_bad)
			break;
		frames[nr] = reference(reader, row, TABLE_FRAMES);
		require(row, frames[nr++]);
	}
	require(stack, shown <= caller && caller < nr);
	if (reader->store.is_bad)
		return NULL;
	nr = limit_kernel_frames(frames, nr, MAX(shown + reader->max_frames, caller + 1));
	return profile_stack(reader->profile, frames, nr, shown, caller);
}

static const void *read_lock(struct reader *reader, struct cursor *row, uint64_t id)
{
	struct lock lock = {};

	lock.address = cursor_number(row, UINT64_MAX);
	lock.name = cursor_text(row);
	lock.instance = cursor_text(row);
	lock.caches = cursor_text(row);
	lock.incarnation = cursor_number(row, UINT64_MAX);
	lock.path = cursor_text(row);
	lock.inode = cursor_number(row, UINT64_MAX);
	lock.device = cursor_number(row, UINT32_MAX);
	lock.address_space = cursor_number(row, UINT64_MAX);
	return profile_lock(reader->profile, &lock);
}

static const void *read_task(struct reader *reader, struct cursor *row, uint64_t id)
{
	struct task task = {};

	task.id = cursor_number(row, UINT32_MAX);
	task.birth = cursor_number(row, UINT64_MAX);
	task.pid = (int32_t)cursor_number(row, UINT64_MAX);
	task.comm = text(reader, row);
	return profile_task(reader->profile, task.id, task.birth, &task);
}

static const void *read_holder(struct reader *reader, struct cursor *row, uint64_t id)
{
	struct holder holder = {};
	struct task named = {};

	holder.thread = reference(reader, row, TABLE_TASKS);
	holder.process = reference(reader, row, TABLE_TASKS);
	holder.cgroup = reference(reader, row, TABLE_CGROUPS);
	holder.site = reference(reader, row, TABLE_STACKS);
	holder.site_kind = cursor_number(row, NR_SITE_KINDS - 1);
	holder.context = cursor_number(row, NR_CONTEXTS - 1);
	named.comm = cursor_text(row);
	holder.named = holder.thread && named.comm ? &named : NULL;
	require(row, holder.context != CONTEXT_TASK || holder.thread);
	require(row, !holder.thread == !holder.process);
	require(row, !holder.site == !holder.site_kind);
	return profile_holder(reader->profile, &holder);
}

static const void *read_link(struct reader *reader, struct cursor *row, uint64_t id)
{
	struct link link = {};
	unsigned int length = 1;

	link.lock = reference(reader, row, TABLE_LOCKS);
	link.holder = reference(reader, row, TABLE_HOLDERS);
	link.stack = reference(reader, row, TABLE_STACKS);
	link.next = reference(reader, row, TABLE_LINKS);
	link.type = wait_kind(reader, row);
	link.state = holder_state(reader, row);
	link.observed = cursor_number(row, true);
	for (const struct link *next = link.next; next; next = next->next)
		length++;
	require(row, link.lock && length <= MAX_CHAIN);
	return profile_link(reader->profile, &link);
}

static const struct attributes *read_attributes(struct reader *reader, uint64_t subject,
						uint32_t node)
{
	struct attributes attributes = {};
	char number[16];

	if (reader->store.version == 1) {
		snprintf(number, sizeof(number), "%u", node);
		attributes.values[KEY_NODE] = number;
	}
	for_each_child(row, reader, TABLE_ATTRIBUTES, subject) {
		uint32_t bit = reader->key_bits[cursor_number(row, MAX_FILE_KEYS - 1)];

		if (bit)
			attributes.values[__builtin_ctz(bit)] = text(reader, row);
	}
	return profile_attributes(reader->profile, &attributes,
				  reader->profile->keys & ATTRIBUTE_KEYS);
}

static const void *read_subject(struct reader *reader, struct cursor *row, uint64_t id)
{
	struct subject *subject = arena_alloc(&reader->subjects, sizeof(*subject));

	subject->stack = reference(reader, row, TABLE_STACKS);
	subject->lock = reference(reader, row, TABLE_LOCKS);
	subject->thread = reference(reader, row, TABLE_TASKS);
	subject->process = reference(reader, row, TABLE_TASKS);
	subject->cgroup = reference(reader, row, TABLE_CGROUPS);
	subject->holder = reference(reader, row, TABLE_HOLDERS);
	subject->host = reference(reader, row, TABLE_HOSTS);
	subject->cpu = cursor_number(row, UINT32_MAX);
	subject->attributes = read_attributes(reader, id, cursor_number(row, UINT32_MAX));
	subject->type = wait_kind(reader, row);
	subject->context = cursor_number(row, NR_CONTEXTS - 1);
	subject->lost = key_set(reader, row) & WAITER_KEYS;
	return subject;
}

void read_objects(struct reader *reader)
{
	static object_reader *const readers[NR_TABLES] = {
		[TABLE_HOSTS] = read_name,	 [TABLE_CGROUPS] = read_cgroup,
		[TABLE_FRAMES] = read_frame,	 [TABLE_STACKS] = read_stack,
		[TABLE_LOCKS] = read_lock,	 [TABLE_TASKS] = read_task,
		[TABLE_HOLDERS] = read_holder,	 [TABLE_LINKS] = read_link,
		[TABLE_SUBJECTS] = read_subject, [TABLE_FILES] = read_file,
	};

	for (int table = 0; table < NR_TABLES; table++) {
		if (!readers[table])
			continue;
		for_each_row(row, reader, table) {
			uint64_t id = amount(row);
			const void *object;

			if (id != reader->objects[table].nr + 1)
				cursor_reject(row, "a row is missing");
			object = readers[table](reader, row, id);
			vec_push(&reader->objects[table], object);
		}
	}
}
