/* SPDX-License-Identifier: BSD-2-Clause */
/* Stepping through the tables of a saved profile that nobody vouches for. */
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

/* Whether all that was read is as it was written. */
bool store_is_unchanged(struct store *store);

/* Fails if there was any error, or if a row belongs to nothing. */
int store_close(struct store *store);

/* Reports that the table's present row is not sound. */
void cursor_reject(struct cursor *cursor, const char *why);

/* Goes to the next row, or returns NULL. The values then come from left to right. */
struct cursor *store_next(struct store *store, enum store_table table);

/* Likewise, if the row's first column is @parent. The values come from the second on. */
struct cursor *store_next_of(struct store *store, enum store_table table, uint64_t parent);

uint64_t cursor_number(struct cursor *cursor, uint64_t most); /* NULL reads as 0 */
const char *cursor_text(struct cursor *cursor);		      /* may be NULL; for this row */
