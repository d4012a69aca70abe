/* SPDX-License-Identifier: BSD-2-Clause */
/* Maps a result's keys to columns, for the formats that have columns. */
#pragma once

#include "analysis/query.h"
#include "base/text.h"
#include "base/units.h"

/* Enough for a cgroup's path, which is the longest. */
#define CELL_SIZE	  4096
#define ESCAPED_CELL_SIZE TEXT_ESCAPED_SIZE(CELL_SIZE)

enum column_kind {
	COLUMN_TEXT,
	COLUMN_WORD,   /* one of a fixed set; right-aligned in tables */
	COLUMN_NUMBER, /* "-1" where there is none */
	COLUMN_ADDRESS,
	COLUMN_FAMILY, /* tables put it in brackets after the lock's name */
	COLUMN_INSTANCE,
	COLUMN_SOURCE,
};

struct column {
	enum column_kind kind;
	const char *(*cell)(const struct key_value *value, char buffer[CELL_SIZE]);
	enum key key;
	const char *heading, *machine_name;
};

/* The returned text is not escaped, and is not necessarily in @buffer. */
const char *column_text(const struct column *column, const struct subject *subject,
			char buffer[CELL_SIZE]);

struct column_name column_name(enum key key, unsigned int index);

struct columns {
	struct column items[MAX_KEY_COLUMNS * MAX_KEYS];
	size_t nr;
	uint32_t stacks; /* the keys that are stacks, which follow the columns */
};

/* These two kinds of column are included only if their bit is set in @extras. */
#define WITH_INSTANCE (1U << COLUMN_INSTANCE)
#define WITH_SOURCE   (1U << COLUMN_SOURCE)

void columns_of(struct columns *columns, const struct key_list *by, unsigned int extras);
void columns_of_slow(struct columns *columns, bool with_holder);

/* "function+0x3f", with " [module]" if it is in one, or else the bare address. */
const char *frame_text(const struct frame *frame, char buffer[CELL_SIZE]);

/* When the result's run, or its interval, ended. */
const char *end_text(const struct result *result, char buffer[DATE_TEXT_SIZE]);

/* The wait's start as a date if known, else in seconds on the source's clock. */
const char *start_text(const struct slow *slow, char buffer[DATE_TEXT_SIZE]);

/* The frames to list for @stack, which may be NULL. Returns how many. */
uint32_t shown_frames(const struct stack *stack, const struct frame *const **frames);
