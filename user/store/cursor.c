// SPDX-License-Identifier: BSD-2-Clause
#include "store/cursor.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/map.h"

#define MAX_FILE_SIZE (2000U << 20)
#define MAX_TEXT      4095
#define MAX_SQL	      65536

/* Limits SQLite's VM steps. A valid table needs a few per value; a cycle of pages never ends. */
#define STEPS_PER_BYTE	4
#define STEPS_PER_CHECK 1000

/* From the description of SQLite's file format. */
#define HEADER_SIZE	  100
#define PAGE_SIZE_AT	  16
#define JOURNAL_MODE_AT	  18
#define PAGES_AT	  28
#define VERSION_AT	  60
#define APPLICATION_ID_AT 68

#define GET_ANOTHER "Copy or save it again"

static uint32_t header_word(const unsigned char *header, size_t offset)
{
	uint32_t word;

	memcpy(&word, header + offset, sizeof(word));
	return be32toh(word);
}

static int check_header(const char *name, const unsigned char *bytes, size_t size)
{
	uint32_t version;

	if (size < HEADER_SIZE)
		return fail(-EINVAL, "%s is cut short, within its header. " GET_ANOTHER, name);
	if (header_word(bytes, APPLICATION_ID_AT) != STORE_APPLICATION_ID)
		return fail(
			-EINVAL,
			"%s is an SQLite database, but not a profile. Give a file that --save wrote",
			name);
	version = header_word(bytes, VERSION_AT);
	if (version > STORE_VERSION)
		return fail(-ENOTSUP,
			    "%s is a profile of format version %u, and lockstat " LOCKSTAT_VERSION
			    " reads up to version %d. Use a newer lockstat",
			    name, version, STORE_VERSION);
	if (!version)
		return fail(-EINVAL, "%s is corrupt: it has no format version. " GET_ANOTHER, name);
	if ((uint64_t)header_word(bytes, PAGES_AT) * (header_word(bytes, PAGE_SIZE_AT) >> 16) >
	    size)
		return fail(-EINVAL, "%s is cut short, at %zu bytes. " GET_ANOTHER, name, size);
	return 0;
}

static int is_out_of_steps(void *context)
{
	struct store *store = context;

	return !store->steps_left || !--store->steps_left;
}

/* Views and computed columns in a file are code. Reading a profile must not run any. */
static int authorize(void *context, int action, const char *first, const char *second,
		     const char *database, const char *view)
{
	if (view || (action != SQLITE_SELECT && action != SQLITE_READ))
		return SQLITE_DENY;
	return SQLITE_OK;
}

int store_open(struct store *store, struct input *input)
{
	unsigned char *bytes;
	size_t size;

	*store = (struct store){ .name = input->name, .is_bad = true };
	bytes = input_all(input, MAX_FILE_SIZE, &size);
	if (!bytes || check_header(input->name, bytes, size))
		return -EINVAL;
	store->version = header_word(bytes, VERSION_AT);
	/* The file may have been switched to WAL mode, which an in-memory database cannot use. */
	bytes[JOURNAL_MODE_AT] = bytes[JOURNAL_MODE_AT + 1] = 1;
	if (sqlite3_open(":memory:", &store->db) ||
	    sqlite3_deserialize(store->db, "main", bytes, (sqlite3_int64)size, (sqlite3_int64)size,
				SQLITE_DESERIALIZE_READONLY) ||
	    sqlite3_db_config(store->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL) ||
	    sqlite3_db_config(store->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL) ||
	    sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL) ||
	    sqlite3_drop_modules(store->db, NULL) ||
	    sqlite3_exec(store->db, "PRAGMA cell_size_check = ON", NULL, NULL, NULL))
		return fail(-EINVAL, "cannot open %s: %s. " GET_ANOTHER, input->name,
			    sqlite3_errmsg(store->db));
	sqlite3_limit(store->db, SQLITE_LIMIT_LENGTH, MAX_SQL);
	sqlite3_set_authorizer(store->db, authorize, NULL);
	store->steps_left = STEPS_PER_BYTE * size / STEPS_PER_CHECK + 1;
	sqlite3_progress_handler(store->db, STEPS_PER_CHECK, is_out_of_steps, store);
	store->is_bad = false;
	return 0;
}

bool store_is_unchanged(struct store *store)
{
	char buffer[CHECKSUM_NAME_SIZE];
	struct map saved = {};
	bool is_same = true;

	for (struct cursor *row; (row = store_next(store, TABLE_CHECKSUMS));) {
		const char *name = cursor_text(row) ?: "";
		void **value = map_at(&saved, name, strlen(name));

		*value = (void *)(uintptr_t)cursor_number(row, UINT64_MAX);
	}
	for (int table = TABLE_KEYS; table < TABLE_CHECKSUMS; table++) {
		const struct cursor *cursor = &store->cursors[table];
		int nr_added = columns_count(store_tables[table].added);

		for (int i = 0; cursor->store && i <= nr_added; i++) {
			const char *name = checksum_name(table, i, buffer);
			uint64_t sum = cursor->absent >> i & 1 ? 0 : cursor->checksums.sums[i];

			is_same &= (uintptr_t)map_get(&saved, name, strlen(name)) == sum;
		}
	}
	map_free(&saved);
	return is_same;
}

int store_close(struct store *store)
{
	for (struct cursor *cursor = store->cursors; cursor < store->cursors + NR_TABLES;
	     cursor++) {
		if (cursor->has_row && !cursor->is_taken)
			cursor_reject(cursor, "a row belongs to nothing");
		sqlite3_finalize(cursor->select);
	}
	sqlite3_close(store->db);
	return store->is_bad ? -EINVAL : 0;
}

void cursor_reject(struct cursor *cursor, const char *why)
{
	if (!cursor->store->is_bad)
		error_raise(-EINVAL, "%s is corrupt, in its table %s: %s. " GET_ANOTHER,
			    cursor->store->name, cursor->table, why);
	cursor->store->is_bad = true;
}

static bool has_column(struct store *store, const char *table, const char *column, int length)
{
	char name[CHECKSUM_NAME_SIZE];

	snprintf(name, sizeof(name), "%.*s", length, column);
	return !sqlite3_table_column_metadata(store->db, "main", table, name, NULL, NULL, NULL,
					      NULL, NULL);
}

/* Selects columns by name, so a file may have extra ones. A missing added column reads as NULL. */
static void start(struct store *store, enum store_table table)
{
	const struct store_table_info *info = &store_tables[table];
	struct cursor *cursor = &store->cursors[table];
	sqlite3_str *sql;
	const char *name;
	char *text;
	int length;

	*cursor = (struct cursor){ .store = store,
				   .table = info->name,
				   .nr_original = columns_count(info->columns),
				   .has_row = true,
				   .is_taken = true };
	name = columns_name(info->columns, 0, &length);
	if (info->is_optional && !has_column(store, info->name, name, length)) {
		cursor->has_row = false;
		return;
	}
	sql = sqlite3_str_new(NULL);
	for (int i = 0; i < cursor->nr_original; i++) {
		name = columns_name(info->columns, i, &length);
		sqlite3_str_appendf(sql, "%s%.*s", i ? ", " : "SELECT ", length, name);
	}
	for (int i = 0; i < columns_count(info->added); i++) {
		name = columns_name(info->added, i, &length);
		if (has_column(store, info->name, name, length)) {
			sqlite3_str_appendf(sql, ", %.*s", length, name);
		} else {
			sqlite3_str_appendall(sql, ", NULL");
			cursor->absent |= 1U << (1 + i);
		}
	}
	sqlite3_str_appendf(sql, " FROM %s ORDER BY rowid", info->name);
	text = must(sqlite3_str_finish(sql));
	if (sqlite3_prepare_v2(store->db, text, -1, &cursor->select, NULL))
		cursor_reject(cursor, sqlite3_errmsg(store->db));
	sqlite3_free(text);
}

static void add_to_checksum(struct cursor *cursor)
{
	sqlite3_stmt *row = cursor->select;

	for (int i = 0; i < sqlite3_data_count(row); i++) {
		uint64_t *sum = checksum_of(&cursor->checksums, cursor->nr_original, i);

		if (sqlite3_column_type(row, i) == SQLITE_INTEGER)
			*sum = checksum_number(*sum, sqlite3_column_int64(row, i));
		else
			*sum = checksum_text(*sum, (const char *)sqlite3_column_text(row, i));
	}
}

static struct cursor *peek(struct store *store, enum store_table table)
{
	struct cursor *cursor = &store->cursors[table];

	if (!cursor->store && !store->is_bad)
		start(store, table);
	if (cursor->has_row && cursor->is_taken && !store->is_bad) {
		int status = sqlite3_step(cursor->select);

		cursor->has_row = status == SQLITE_ROW;
		cursor->is_taken = false;
		add_to_checksum(cursor);
		if (status != SQLITE_ROW && status != SQLITE_DONE)
			cursor_reject(cursor, sqlite3_errmsg(store->db));
	}
	cursor->column = 0;
	return cursor->has_row && !store->is_bad ? cursor : NULL;
}

struct cursor *store_next(struct store *store, enum store_table table)
{
	struct cursor *cursor = peek(store, table);

	if (cursor)
		cursor->is_taken = true;
	return cursor;
}

struct cursor *store_next_of(struct store *store, enum store_table table, uint64_t parent)
{
	struct cursor *cursor = peek(store, table);

	if (!cursor || cursor_number(cursor, UINT64_MAX) != parent)
		return NULL;
	cursor->is_taken = true;
	return cursor;
}

uint64_t cursor_number(struct cursor *cursor, uint64_t most)
{
	int column = cursor->column++, type = sqlite3_column_type(cursor->select, column);
	uint64_t number = sqlite3_column_int64(cursor->select, column);

	if (type != SQLITE_INTEGER && type != SQLITE_NULL)
		cursor_reject(cursor, "a value is not a number");
	if (number > most)
		cursor_reject(cursor, "a number is out of range");
	return cursor->store->is_bad ? 0 : number;
}

const char *cursor_text(struct cursor *cursor)
{
	int column = cursor->column++;
	const char *text = (const char *)sqlite3_column_text(cursor->select, column);

	if (sqlite3_column_bytes(cursor->select, column) > MAX_TEXT)
		cursor_reject(cursor, "a name is too long");
	return cursor->store->is_bad ? NULL : text;
}
