// SPDX-License-Identifier: BSD-2-Clause
#include "naming/logged_names.h"

#include <sys/param.h>

static void describe_lock(struct logged_lock *logged, const struct lock *lock)
{
	logged->address = lock->address;
	logged->inode = lock->inode;
	logged->device = lock->device;
	set_logged_text(logged->name, lock->name);
	set_logged_text(logged->instance, lock->instance);
	set_logged_text(logged->path, lock->path);
	set_logged_text(logged->caches, lock->caches);
}

const struct lock *logged_lock(struct event_log *log, struct profile *profile,
			       const struct lock_query *query, const struct lock *live)
{
	struct logged_lock logged;

	if (!log)
		return live;
	logged = (struct logged_lock){ .id = query->address ^ query->incarnation ^ query->type,
				       .address = query->address };
	if (live)
		describe_lock(&logged, live);
	event_log_fact(log, query->kind, &logged);
	if (live)
		return live;
	return profile_lock(profile, &(struct lock){ .address = logged.address,
						     .name = logged_text(logged.name),
						     .instance = logged_text(logged.instance),
						     .caches = logged_text(logged.caches),
						     .incarnation = query->incarnation,
						     .path = logged_text(logged.path),
						     .inode = logged.inode,
						     .device = logged.device });
}

static void describe_frame(struct logged_frame *logged, const struct frame *frame)
{
	logged->address = frame->address;
	logged->offset = frame->offset;
	set_logged_text(logged->function, frame->function);
	set_logged_text(logged->path, frame->file->path);
	set_logged_text(logged->build_id, frame->file->build_id);
}

const struct frame *logged_frame(struct event_log *log, struct profile *profile, uint64_t word,
				 const struct frame *live)
{
	struct logged_frame logged;
	struct object_file file;

	if (!log)
		return live;
	logged = (struct logged_frame){ .id = word,
					.address = word & USER_ADDRESS_MASK,
					.path = "unknown" };
	if (live)
		describe_frame(&logged, live);
	event_log_fact(log, RECORD_FRAME, &logged);
	if (live)
		return live;
	file = (struct object_file){ .path = logged.path,
				     .build_id = logged_text(logged.build_id) };
	return profile_frame(profile, &(struct frame){ .address = logged.address,
						       .offset = logged.offset,
						       .function = logged_text(logged.function),
						       .module = basename(logged.path),
						       .file = &file });
}

static void describe_source(struct logged_source *logged, const struct source *source)
{
	for (uint32_t i = 0; i < MIN(source->nr, LOGGED_LINES); i++) {
		set_logged_text(logged->lines[i].function, source->lines[i].function);
		set_logged_text(logged->lines[i].file, source->lines[i].file);
		logged->lines[i].line = source->lines[i].line;
	}
}

static const struct source *source_of(struct profile *profile, const struct logged_source *logged)
{
	struct source *source = arena_alloc(
		&profile->arena, sizeof(*source) + LOGGED_LINES * sizeof(*source->lines));

	for (uint32_t i = 0; i < LOGGED_LINES && *logged->lines[i].file; i++)
		source->lines[source->nr++] = (struct source_line){
			.function = profile_string(profile, logged->lines[i].function),
			.file = profile_string(profile, logged->lines[i].file),
			.line = (int)logged->lines[i].line,
		};
	return source->nr ? source : NULL;
}

void logged_lines(struct event_log *log, struct profile *profile, uint64_t word,
		  const struct frame *frame)
{
	struct logged_source logged;

	if (!log)
		return;
	logged = (struct logged_source){ .id = word };
	if (frame->source) {
		describe_source(&logged, frame->source);
		event_log_update(log, RECORD_SOURCE, &logged);
	} else if (event_log_is_replayed(log) && event_log_fact(log, RECORD_SOURCE, &logged)) {
		profile_set_source(frame, source_of(profile, &logged));
	}
}
