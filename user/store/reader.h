/* SPDX-License-Identifier: BSD-2-Clause */
/* What the files that read a saved profile share. Each value is checked as it is read. */
#pragma once

#include "profile/profile.h"
#include "store/cursor.h"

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
	bool has_unseen_time; /* the file's budget separates unseen time from idling */

	/* This version's values, indexed by the file's ids: */
	uint32_t key_bits[MAX_FILE_KEYS]; /* 0 for a key that we do not know */
	uint8_t kinds[MAX_ENUM_VALUE + 1], states[MAX_ENUM_VALUE + 1];
	const char *foreign_kinds[MAX_ENUM_VALUE + 1]; /* the names of those that we do not know */
};

#define for_each_row(row, reader, table) \
	for (struct cursor * row; (row = store_next(&(reader)->store, table));)

#define for_each_child(row, reader, table, parent) \
	for (struct cursor * row; (row = store_next_of(&(reader)->store, table, parent));)

static inline void require(struct cursor *row, bool holds)
{
	if (!holds)
		cursor_reject(row, "a row lacks a value or contradicts itself");
}

static inline uint64_t amount(struct cursor *row)
{
	return cursor_number(row, MAX_AMOUNT);
}

static inline const char *optional_text(struct reader *reader, struct cursor *row)
{
	return profile_string(reader->profile, cursor_text(row));
}

static inline const char *text(struct reader *reader, struct cursor *row)
{
	const char *value = optional_text(reader, row);

	require(row, value);
	return value ?: "";
}

static inline const void *reference(struct reader *reader, struct cursor *row,
				    enum store_table table)
{
	uint64_t id = cursor_number(row, reader->objects[table].nr);

	return id ? reader->objects[table].items[id - 1] : NULL;
}

static inline uint32_t key_set(struct reader *reader, struct cursor *row)
{
	uint64_t ids = cursor_number(row, INT64_MAX);
	uint32_t keys = 0;

	for (int id = 0; ids >> id; id++)
		if (ids >> id & 1)
			keys |= reader->key_bits[id];
	return keys;
}

static inline enum wait_kind wait_kind(struct reader *reader, struct cursor *row)
{
	uint64_t id = cursor_number(row, MAX_ENUM_VALUE);

	if (reader->foreign_kinds[id])
		profile_note(reader->profile, NOTE_LIMIT,
			     "waits of the type %s are shown as unknown. Use a newer lockstat",
			     reader->foreign_kinds[id]);
	return reader->kinds[id];
}

static inline enum holder_state holder_state(struct reader *reader, struct cursor *row)
{
	return reader->states[cursor_number(row, MAX_ENUM_VALUE)];
}

/* Call these in order, after reading the metadata. The waits refer to the objects. */
void read_objects(struct reader *reader);
void read_waits(struct reader *reader);
