// SPDX-License-Identifier: BSD-2-Clause
/* The entry point for reading a saved profile, and its metadata. */
#include "store/reader.h"
#include "store/store.h"

static uint64_t kind_set(const struct reader *reader, uint64_t ids)
{
	uint64_t kinds = 0;

	for (int id = 0; ids >> id; id++)
		if (ids >> id & 1)
			kinds |= WAIT_KIND_BIT(reader->kinds[id]);
	return kinds;
}

static void read_counter(struct reader *reader, const char *name, uint64_t value)
{
	struct profile *profile = reader->profile;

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
	if (!strcmp(name, COUNTER_UNSEEN))
		reader->has_unseen_time = value;
	if (!strcmp(name, COUNTER_UNTRACED))
		profile->untraced_types = kind_set(reader, value);
	if (!strcmp(name, COUNTER_NO_BLOCKED))
		profile->lacks_blocked = value;
	if (!strcmp(name, COUNTER_NARROWED))
		profile->is_narrowed = value;
	if (!strcmp(name, COUNTER_STEAL))
		profile->budget.steal = value;
	if (!strcmp(name, COUNTER_CPU_TIME))
		profile->budget.cpu_time = value;
	if (!strcmp(name, COUNTER_FREE_CPU))
		profile->budget.free_cpu_time = value;
	if (!strcmp(name, COUNTER_ALL_TASKS))
		profile->has_all_tasks = value;
	if (!strcmp(name, COUNTER_BRIEF))
		profile->intervals.are_brief = value;
	if (!strcmp(name, COUNTER_SPIN_BOUND))
		profile->spin_is_upper_bound = value;
}

static void read_run(struct reader *reader, struct cursor *row)
{
	struct run run = {};

	amount(row); /* the id */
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
		for (int kind = 0; kind < NR_LOCK_TYPES; kind++) {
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
		if (cursor_number(row, true))
			reader->profile->keys |= reader->key_bits[id];
	}
	reader->profile->keys = keys_and_derived(reader->profile->keys);
}

/* Older files have no topics. For their hints, the words before the figure serve as the topic. */
static const char *derive_topic(struct reader *reader, const struct note *note)
{
	const char *figure = strstr(note->text, " about ");

	if (!figure || note->kind == NOTE_LIMIT)
		return NULL;
	return map_intern_string(&reader->profile->strings,
				 arena_strndup(&reader->subjects, note->text, figure - note->text));
}

static struct note read_note(struct reader *reader, struct cursor *row)
{
	struct note note = { .text = text(reader, row) };

	note.kind = cursor_number(row, true) ? NOTE_HINT : NOTE_LIMIT;
	if (cursor_number(row, true))
		note.kind = NOTE_ROUTINE;
	note.topic = optional_text(reader, row);
	if (!note.topic)
		note.topic = derive_topic(reader, &note);
	return note;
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
	/* A file without COUNTER_SPIN_BOUND counts run-queue time as spin. */
	profile->spin_is_upper_bound = true;
	for_each_row(row, reader, TABLE_COUNTERS) {
		const char *name = text(reader, row);

		read_counter(reader, name, amount(row));
	}
	for_each_row(row, reader, TABLE_NOTES)
		vec_push(&profile->notes, read_note(reader, row));
}

struct profile *store_read(struct input *input, uint32_t max_frames)
{
	struct reader reader = { .profile = profile_new(0), .max_frames = max_frames };

	if (!store_open(&reader.store, input)) {
		read_enumerations(&reader);
		read_metadata(&reader);
		read_objects(&reader);
		read_waits(&reader);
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
