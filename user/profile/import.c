// SPDX-License-Identifier: BSD-2-Clause
#include "profile/import.h"

#include "bpf/abi/maps.h"

static const struct source *import_source(struct profile *into, const struct source *source)
{
	struct source *copy =
		arena_alloc(&into->arena, sizeof(*copy) + source->nr * sizeof(*copy->lines));

	for (const struct source_line *line = source->lines; copy->nr < source->nr; line++)
		copy->lines[copy->nr++] = (struct source_line){
			.function = profile_string(into, line->function),
			.file = profile_string(into, line->file),
			.line = line->line,
		};
	return copy;
}

/* KASLR moves functions on each boot, so a frame keeps its address only if all sources agree. */
static const struct frame *import_frame(struct importer *importer, const struct frame *frame)
{
	struct profile *into = importer->into;
	struct frame named = { .address = frame->function ? 0 : frame->address,
			       .offset = frame->offset,
			       .function = profile_string(into, frame->function),
			       .module = profile_string(into, frame->module),
			       .file = profile_file(into, frame->file) };
	struct frame **copy = (struct frame **)map_at(&importer->frames, &named, FRAME_KEY_SIZE);

	if (!*copy) {
		*copy = arena_alloc(&into->arena, sizeof(**copy));
		**copy = named;
		(*copy)->address = frame->address;
		frame_classify(*copy);
	}
	if ((*copy)->address != frame->address)
		(*copy)->address = 0;
	if (frame->source && !(*copy)->source)
		(*copy)->source = import_source(into, frame->source);
	if (frame->callee)
		profile_set_callee(into, *copy, frame->callee);
	return *copy;
}

const struct stack *import_stack(struct importer *importer, const struct stack *stack)
{
	void **copy = map_at_number(&importer->stacks, (uintptr_t)stack);
	const struct frame *frames[MAX_FRAMES];

	if (*copy || !stack)
		return *copy;
	for (uint32_t i = 0; i < stack->nr; i++)
		frames[i] = import_frame(importer, stack->frames[i]);
	return *copy = (void *)profile_stack(importer->into, frames, stack->nr, stack->shown,
					     stack->caller);
}

const struct task *import_task(struct importer *importer, const struct task *task)
{
	struct profile *into = importer->into;
	uint64_t birth;

	if (!task)
		return NULL;
	birth = importer->keeps_each_comm ? (uintptr_t)profile_string(into, task->comm) :
					    task->birth;
	return profile_task(into, task->id, birth, task);
}

static const struct lock *import_lock(struct importer *importer, const struct lock *lock)
{
	struct lock unnamed, *copy;

	if (!lock)
		return NULL;
	if (!importer->is_of_one_trace || !lock->address || !lock_is_named_after_caller(lock))
		return profile_lock(importer->into, lock);
	unnamed = *lock;
	unnamed.name = NULL;
	copy = (struct lock *)profile_lock(importer->into, &unnamed);
	if (!copy->name)
		copy->name = profile_string(importer->into, lock->name);
	return copy;
}

static const struct holder *import_holder(struct importer *importer, const struct holder *holder)
{
	struct holder copy;

	if (!holder)
		return NULL;
	copy = (struct holder){
		.thread = import_task(importer, holder->thread),
		.process = import_task(importer, holder->process),
		.cgroup = profile_cgroup(importer->into, holder->cgroup),
		.site = import_stack(importer, holder->site),
		.site_kind = holder->site_kind,
		.context = holder->context,
		.named = holder->named,
	};
	return profile_holder(importer->into, &copy);
}

static const struct link *import_chain(struct importer *importer, const struct link *link)
{
	struct link copy;

	if (!link)
		return NULL;
	copy = *link;
	copy.lock = import_lock(importer, link->lock);
	copy.holder = import_holder(importer, link->holder);
	copy.stack = import_stack(importer, link->stack);
	copy.next = import_chain(importer, link->next);
	return profile_link(importer->into, &copy);
}

struct reason import_reason(struct importer *importer, const struct reason *reason)
{
	return (struct reason){ .stack = import_stack(importer, reason->stack),
				.chain = import_chain(importer, reason->chain),
				.time = reason->time,
				.state = reason->state };
}

struct subject import_subject(struct importer *importer, const struct subject *subject,
			      uint32_t keys)
{
	struct profile *into = importer->into;
	uint32_t parts = keys_parts(keys);

	return (struct subject){
		.stack = parts & PART_STACK ? import_stack(importer, subject->stack) : NULL,
		.lock = parts & PART_LOCK ? import_lock(importer, subject->lock) : NULL,
		.thread = parts & PART_THREAD ? import_task(importer, subject->thread) : NULL,
		.process = parts & PART_PROCESS ? import_task(importer, subject->process) : NULL,
		.cgroup = parts & PART_CGROUP ? profile_cgroup(into, subject->cgroup) : NULL,
		.cpu = parts & PART_CPU ? subject->cpu : 0,
		.attributes = profile_attributes(into, subject->attributes, keys),
		.holder = import_holder(importer, subject->holder),
		.host = profile_string(into, subject->host),
		.function = profile_string(into, subject->function),
		.class = subject->class,
		.origin = subject->origin,
		.activity = subject->activity,
		.type = subject->type,
		.context = subject->context,
		.lost = subject->lost,
	};
}

void importer_forget_source(struct importer *importer)
{
	map_free(&importer->stacks);
}

void importer_free(struct importer *importer)
{
	map_free(&importer->frames);
	map_free(&importer->stacks);
}
