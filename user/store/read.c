// SPDX-License-Identifier: BSD-2-Clause
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "bpf/abi/maps.h"
#include "profile/key.h"
#include "store/cursor.h"
#include "store/store.h"

#define MAX_SOURCE_LINES 256

/* The limit on counts and times, so that adding and scaling them does not overflow: 146 years. */
#define MAX_AMOUNT (1ULL << 62)

#define MAX_FILE_KEYS  63
#define MAX_ENUM_VALUE 255

struct reader {
	struct store store;
	struct profile *profile;
	uint32_t max_frames;
	vec(const void *) objects[NR_TABLES]; /* by id, from 1 */
	struct arena subjects;
	uint64_t last_subject;

	/* This version's values, indexed by the file's ids: */
	uint32_t key_bits[MAX_FILE_KEYS]; /* 0 for a key that we do not know */
	uint8_t kinds[MAX_ENUM_VALUE + 1], states[MAX_ENUM_VALUE + 1];
	const char *foreign_kinds[MAX_ENUM_VALUE + 1]; /* the names of those that we do not know */
};

#define for_each_row(row, reader, table) \
	for (struct cursor * row; (row = store_next(&(reader)->store, table));)

#define for_each_child(row, reader, table, parent) \
	for (struct cursor * row; (row = store_next_of(&(reader)->store, table, parent));)

static void require(struct cursor *row, bool holds)
{
	if (!holds)
		cursor_reject(row, "a row lacks a value or contradicts itself");
}

static uint64_t amount(struct cursor *row)
{
	return cursor_number(row, MAX_AMOUNT);
}

static const char *optional_text(struct reader *reader, struct cursor *row)
{
	return profile_string(reader->profile, cursor_text(row));
}

static const char *text(struct reader *reader, struct cursor *row)
{
	const char *value = optional_text(reader, row);

	require(row, value);
	return value ?: "";
}

static const void *reference(struct reader *reader, struct cursor *row, enum store_table table)
{
	uint64_t id = cursor_number(row, reader->objects[table].nr);

	return id ? reader->objects[table].items[id - 1] : NULL;
}

static enum wait_kind wait_kind(struct reader *reader, struct cursor *row)
{
	uint64_t id = cursor_number(row, MAX_ENUM_VALUE);

	if (reader->foreign_kinds[id])
		profile_note(reader->profile, NOTE_LIMIT,
			     "waits of the type %s are shown as unknown. Use a newer lockstat",
			     reader->foreign_kinds[id]);
	return reader->kinds[id];
}

static enum holder_state holder_state(struct reader *reader, struct cursor *row)
{
	return reader->states[cursor_number(row, MAX_ENUM_VALUE)];
}

static uint32_t key_set(struct reader *reader, struct cursor *row)
{
	uint64_t ids = cursor_number(row, INT64_MAX);
	uint32_t keys = 0;

	for (int id = 0; ids >> id; id++)
		keys |= ids >> id & 1 ? reader->key_bits[id] : 0;
	return keys;
}

/* Each read is a separate statement, since C does not define the order within an initializer. */
typedef const void *object_reader(struct reader *reader, struct cursor *row, uint64_t id);

static const void *read_name(struct reader *reader, struct cursor *row, uint64_t id)
{
	return text(reader, row);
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
	frame.source = read_source(reader, id);
	return profile_frame(reader->profile, &frame);
}

static const void *read_stack(struct reader *reader, struct cursor *stack, uint64_t id)
{
	uint32_t shown = cursor_number(stack, MAX_FRAMES),
		 caller = cursor_number(stack, MAX_FRAMES);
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
	nr = MIN(nr, MAX(shown + reader->max_frames, caller + 1));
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

	holder.thread = reference(reader, row, TABLE_TASKS);
	holder.process = reference(reader, row, TABLE_TASKS);
	holder.cgroup = reference(reader, row, TABLE_CGROUPS);
	holder.site = reference(reader, row, TABLE_STACKS);
	holder.site_kind = cursor_number(row, NR_SITE_KINDS - 1);
	holder.context = cursor_number(row, NR_CONTEXTS - 1);
	require(row, holder.context != CONTEXT_TASK || (holder.thread && holder.process));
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

static void read_objects(struct reader *reader)
{
	static object_reader *const readers[NR_TABLES] = {
		[TABLE_HOSTS] = read_name,	 [TABLE_CGROUPS] = read_name,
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

/* Each subject belongs to one row, in the same order. It must have a value for each of @keys. */
static struct subject take_subject(struct reader *reader, struct cursor *row, uint32_t keys)
{
	const struct subject *subject = reference(reader, row, TABLE_SUBJECTS);

	if (!subject ||
	    subject != reader->objects[TABLE_SUBJECTS].items[MIN(
			       reader->last_subject, reader->objects[TABLE_SUBJECTS].nr - 1)]) {
		cursor_reject(row, "a row is missing");
		return (struct subject){};
	}
	reader->last_subject++;
	require(row, subject_has(subject, keys));
	return *subject;
}

static struct reason read_reason(struct reader *reader, struct cursor *row)
{
	struct reason reason = {};

	reason.stack = reference(reader, row, TABLE_STACKS);
	reason.chain = reference(reader, row, TABLE_LINKS);
	reason.time = amount(row);
	reason.state = holder_state(reader, row);
	return reason;
}

static void read_rows(struct reader *reader, enum store_table table, struct rows *rows)
{
	for_each_row(row, reader, table) {
		struct row read = { take_subject(reader, row, reader->profile->keys) };
		struct stats *stats = &read.stats;
		uint64_t *const columns[] = {
			&stats->count,	    &stats->total,    &stats->min,	    &stats->max,
			&stats->spin,	    &stats->overlap,  &stats->overlap_spin, &stats->failed,
			&stats->unfinished, &stats->observed,
		};

		for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
			*columns[i] = amount(row);
		if (table == TABLE_BLAME) {
			stats->estimated = amount(row);
			stats->holds.count = amount(row);
			stats->holds.total = amount(row);
			stats->holds.max = amount(row);
		}
		require(row, stats->min <= stats->max && stats->spin <= stats->total);
		for_each_child(cell, reader, TABLE_HISTOGRAMS, reader->last_subject) {
			unsigned int bucket = cursor_number(cell, NR_BUCKETS - 1);

			histogram_add(&stats->histogram, bucket, cursor_number(cell, stats->count));
		}
		for_each_child(reason, reader, TABLE_REASONS, reader->last_subject)
			vec_push(&stats->reasons, read_reason(reader, reason));
		/* The file has handover as rows with no holder and with that state alone. */
		if (!read.subject.holder && stats->reasons.nr == 1 &&
		    stats->reasons.items[0].state == STATE_HANDOVER)
			read.subject.holder = profile_handover(reader->profile);
		vec_push(rows, read);
	}
}

static void read_sections(struct reader *reader)
{
	struct profile *profile = reader->profile;

	for_each_row(row, reader, TABLE_SLOWEST) {
		struct slow slow = { take_subject(reader, row, SLOW_KEYS) };

		slow.start = amount(row);
		slow.is_dated = cursor_number(row, true);
		slow.length = amount(row);
		slow.observed = amount(row);
		slow.failed = cursor_number(row, true);
		slow.unfinished = cursor_number(row, true);
		require(row, slow.subject.lock);
		for_each_child(reason, reader, TABLE_REASONS, reader->last_subject)
			slow.reason = read_reason(reader, reason);
		vec_push(&profile->slowest, slow);
	}
	for_each_row(row, reader, TABLE_BLOCKED) {
		struct blocked blocked = { take_subject(reader, row, 0) };

		blocked.function = text(reader, row);
		blocked.at_least = amount(row);
		blocked.ended = cursor_number(row, true);
		require(row, blocked.subject.thread);
		vec_push(&profile->blocked, blocked);
	}
	for_each_row(row, reader, TABLE_SAMPLER) {
		profile->spinning.hz = cursor_number(row, UINT32_MAX);
		profile->spinning.event = optional_text(reader, row);
	}
	for_each_row(row, reader, TABLE_SPINNING) {
		struct spin spin = { reference(reader, row, TABLE_STACKS) };

		spin.samples = amount(row);
		spin.time = amount(row);
		spin.type = wait_kind(reader, row);
		vec_push(&profile->spinning.spins, spin);
	}
}

static void read_sleep_sections(struct reader *reader)
{
	struct profile *profile = reader->profile;

	for_each_row(row, reader, TABLE_DEADLOCKS) {
		struct deadlock_step step = { .is_first = cursor_number(row, true) };

		step.subject.thread = reference(reader, row, TABLE_TASKS);
		step.subject.process = reference(reader, row, TABLE_TASKS);
		step.subject.lock = reference(reader, row, TABLE_LOCKS);
		step.subject.type = wait_kind(reader, row);
		step.subject.stack = reference(reader, row, TABLE_STACKS);
		require(row, step.subject.thread && step.subject.lock &&
				     (step.is_first || profile->deadlocks.nr));
		vec_push(&profile->deadlocks, step);
	}
	for_each_row(row, reader, TABLE_UNCLASSIFIED) {
		struct unclassified sleeps = { reference(reader, row, TABLE_STACKS) };

		sleeps.count = amount(row);
		sleeps.time = amount(row);
		unclassified_add(&profile->unclassified[cursor_number(row, IN_KERNEL)], &sleeps);
	}
}

static void read_budget(struct reader *reader)
{
	for_each_row(row, reader, TABLE_BUDGET) {
		struct budget_row part = { reference(reader, row, TABLE_TASKS) };
		const char *name;
		uint64_t value;

		part.process = reference(reader, row, TABLE_TASKS);
		amount(row);
		name = text(reader, row);
		value = amount(row);
		part.cgroup = reference(reader, row, TABLE_CGROUPS);
		require(row, !part.thread == !part.process);
		for (int i = 0; i < NR_BUDGET_VALUES; i++)
			part.values[i] = strcmp(name, budget_name(i)) ? 0 : value;
		budget_add(&reader->profile->budget, &part);
	}
}

static void read_counter(struct profile *profile, const char *name, uint64_t value)
{
	for (int i = 0; i < NR_DIAGNOSTICS; i++)
		if (!strcmp(name, diagnostic_name(i)))
			profile->diagnostics[i] = value;
	for (int i = 0; i < NR_COSTS; i++)
		if (!strcmp(name, cost_name(i)))
			profile->costs[i] = value;
	if (!strcmp(name, COUNTER_SLOWEST))
		profile->slowest.limit = value;
	if (!strcmp(name, COUNTER_USER_LOCKS))
		profile->has_user_locks = value;
	if (!strcmp(name, COUNTER_OTHER_WAITS))
		profile->has_other_waits = value;
	if (!strcmp(name, COUNTER_BUDGET))
		profile->budget.is_kept = value;
	if (!strcmp(name, COUNTER_STEAL))
		profile->budget.steal = value;
	if (!strcmp(name, COUNTER_SPIN_BOUND))
		profile->spin_is_upper_bound = value;
}

static void read_run(struct reader *reader, struct cursor *row)
{
	struct run run = {};

	amount(row);
	run.host = text(reader, row);
	run.kernel = text(reader, row);
	run.build_id = text(reader, row);
	run.options = text(reader, row);
	run.start = amount(row);
	run.duration = amount(row);
	run.min_wait = amount(row);
	require(row, !__builtin_add_overflow(reader->profile->duration, run.duration,
					     &reader->profile->duration));
	profile_add_run(reader->profile, &run);
}

static void read_enumerations(struct reader *reader)
{
	for_each_row(row, reader, TABLE_LOCK_TYPES) {
		uint64_t id = cursor_number(row, MAX_ENUM_VALUE);
		const char *name = text(reader, row);

		reader->foreign_kinds[id] = name;
		for (int kind = 0; kind < NR_WAIT_KINDS; kind++) {
			if (!strcmp(name, wait_kind_name(kind))) {
				reader->kinds[id] = kind;
				reader->foreign_kinds[id] = NULL;
			}
		}
	}
	for_each_row(row, reader, TABLE_STATES) {
		uint64_t id = cursor_number(row, MAX_ENUM_VALUE);
		const char *name = text(reader, row);

		for (int state = 0; state < NR_STATES; state++)
			if (!strcmp(name, state_name(state)))
				reader->states[id] = state;
	}
	for_each_row(row, reader, TABLE_KEYS) {
		uint64_t id = cursor_number(row, MAX_FILE_KEYS - 1);
		int key = key_named(text(reader, row));

		reader->key_bits[id] = key < 0 ? 0 : KEY_BIT(key);
		reader->profile->keys |= cursor_number(row, true) ? reader->key_bits[id] : 0;
	}
	reader->profile->keys = keys_and_derived(reader->profile->keys);
}

static void read_metadata(struct reader *reader)
{
	struct profile *profile = reader->profile;

	for_each_row(row, reader, TABLE_RUNS)
		read_run(reader, row);
	if (!reader->store.is_bad)
		require(&reader->store.cursors[TABLE_RUNS], profile->runs.nr);
	for_each_row(row, reader, TABLE_FAILURES) {
		enum failure failure = cursor_number(row, NR_FAILURES - 1);

		profile->failures[failure] = amount(row);
	}
	/*
	 * A file without COUNTER_SPIN_BOUND is from a release that counted run-queue time as spin.
	 */
	profile->spin_is_upper_bound = true;
	for_each_row(row, reader, TABLE_COUNTERS) {
		const char *name = text(reader, row);

		read_counter(profile, name, amount(row));
	}
	for_each_row(row, reader, TABLE_NOTES) {
		const char *note = text(reader, row);

		vec_push(&profile->notes,
			 (struct note){ note, cursor_number(row, true) ? NOTE_HINT : NOTE_LIMIT });
	}
}

struct profile *store_read(struct input *input, uint32_t max_frames)
{
	struct reader reader = { .profile = profile_new(0), .max_frames = max_frames };

	if (!store_open(&reader.store, input)) {
		read_enumerations(&reader);
		read_metadata(&reader);
		read_objects(&reader);
		read_rows(&reader, TABLE_WAITS, &reader.profile->rows);
		read_rows(&reader, TABLE_BLAME, &reader.profile->blame);
		read_sections(&reader);
		read_sleep_sections(&reader);
		read_budget(&reader);
		if (!store_is_unchanged(&reader.store))
			profile_note(
				reader.profile, NOTE_LIMIT,
				"%s is corrupt, or has been edited: it no longer holds what was saved",
				input->name);
	}
	if (reader.last_subject != reader.objects[TABLE_SUBJECTS].nr)
		cursor_reject(&reader.store.cursors[TABLE_SUBJECTS], "a row belongs to nothing");
	for (int table = 0; table < NR_TABLES; table++)
		vec_free(&reader.objects[table]);
	arena_free(&reader.subjects);
	if (!store_close(&reader.store))
		return reader.profile;
	profile_free(reader.profile);
	return NULL;
}
