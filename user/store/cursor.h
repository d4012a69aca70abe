/* SPDX-License-Identifier: BSD-2-Clause */
/* Iterating over the tables of a saved profile, which is untrusted input. */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "base/input.h"
#include "store/schema.h"

/* After the first error, which is reported, there are no more rows and all values are 0 or NULL. */
struct store {
	const char *name;
	sqlite3 *db;
	uint32_t version;
	bool is_bad;
	uint64_t steps_left;
	struct cursor {
		struct store *store;
		const char *table;
		sqlite3_stmt *select;
		struct checksums checksums;
		uint32_t absent; /* a bit for each checksum whose column the file lacks */
		int nr_original, column;
		bool has_row, is_taken;
	} cursors[NR_TABLES];
};

/* Close it even if this fails. @input must outlive it. */
int store_open(struct store *store, struct input *input);

/* Whether everything that was read matches the saved checksums. */
bool store_is_unchanged(struct store *store);

/* Fails if there was any error, or if an orphaned row was left unread. */
int store_close(struct store *store);

/* Raises an error that the table's current row is invalid. */
void cursor_reject(struct cursor *cursor, const char *why);

/* Advances to the next row, or returns NULL. Its values are then read from left to right. */
struct cursor *store_next(struct store *store, enum store_table table);

/* Likewise, but only if the row's first column is @parent. Reading starts at the second column. */
struct cursor *store_next_of(struct store *store, enum store_table table, uint64_t parent);

uint64_t cursor_number(struct cursor *cursor, uint64_t most); /* NULL reads as 0 */
const char *cursor_text(struct cursor *cursor);		      /* NULL, or valid for this row */
