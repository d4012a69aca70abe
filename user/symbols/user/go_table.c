// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/user/go_table.h"

#include <string.h>

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* Offsets in the header, and in a function's record. */
enum {
	HEADER_INSTRUCTION_SIZE = 6,
	HEADER_NR_FUNCTIONS = 8,
	HEADER_NAMES = 32,
	HEADER_VALUES = 56,
	HEADER_FUNCTIONS = 64,
	RECORD_NAME = 4,
	RECORD_FRAME_SIZES = 16,
	RECORD_FLAGS_1_18 = 37,
	RECORD_FLAGS_1_20 = 41,
};

#define FLAG_OUTERMOST	    1
#define FLAG_SWITCHES_STACK 2

/* An entry of the index is the offset of a function's code and that of its record. */
#define ENTRY_SIZE 8

/* Returns 0 for a read beyond the end of the table. */
static uint64_t number_at(const struct go_table *table, uint64_t offset, size_t size)
{
	uint64_t number = 0;

	if (offset < table->size && size <= table->size - offset)
		memcpy(&number, table->bytes + offset, size);
	return number;
}

bool go_table_init(struct go_table *table, const void *bytes, size_t size, uint64_t text)
{
	uint32_t magic;

	*table = (struct go_table){ .bytes = bytes, .size = size };
	magic = number_at(table, 0, 4);
	if (magic != MAGIC_1_18 && magic != MAGIC_1_20)
		return false;
	table->text = text;
	table->names = number_at(table, HEADER_NAMES, 8);
	table->values = number_at(table, HEADER_VALUES, 8);
	table->functions = number_at(table, HEADER_FUNCTIONS, 8);
	table->flags_at = magic == MAGIC_1_18 ? RECORD_FLAGS_1_18 : RECORD_FLAGS_1_20;
	table->nr_functions = number_at(table, HEADER_NR_FUNCTIONS, 8) % (size / ENTRY_SIZE + 1);
	return true;
}

static uint64_t start_of(const struct go_table *table, uint64_t index)
{
	return table->text + number_at(table, table->functions + index * ENTRY_SIZE, 4);
}

/* Returns the offset of the function's record, or 0. */
static uint64_t find_record(const struct go_table *table, uint64_t address,
			    struct function *function)
{
	uint64_t low = 0, high = table->nr_functions;

	if (!high || address < start_of(table, low) || address >= start_of(table, high))
		return 0;
	while (high - low > 1) {
		uint64_t middle = (low + high) / 2;

		if (start_of(table, middle) <= address)
			low = middle;
		else
			high = middle;
	}
	*function = (struct function){ .address = start_of(table, low),
				       .size = start_of(table, high) - start_of(table, low) };
	return table->functions + number_at(table, table->functions + low * ENTRY_SIZE + 4, 4);
}

bool go_table_function(const struct go_table *table, uint64_t address, struct function *function)
{
	uint64_t record = find_record(table, address, function);
	uint64_t name = table->names + number_at(table, record + RECORD_NAME, 4);

	if (!record || name >= table->size || !memchr(table->bytes + name, 0, table->size - name))
		return false;
	function->name = (const char *)table->bytes + name;
	return true;
}

static uint32_t next_varint(const struct go_table *table, uint64_t *offset)
{
	uint32_t value = 0, byte = 0x80;

	for (unsigned int shift = 0; shift < 32 && (byte & 0x80); shift += 7) {
		byte = number_at(table, (*offset)++, 1);
		value |= (byte & 0x7f) << shift;
	}
	return value;
}

/* The sizes are pairs of a zigzag-encoded change and a number of instructions. -1 if unknown. */
static int32_t frame_size(const struct go_table *table, uint64_t record, uint64_t distance)
{
	uint64_t offset = table->values + number_at(table, record + RECORD_FRAME_SIZES, 4);
	uint64_t reach = 0;
	uint32_t size = UINT32_MAX, change;

	if (offset == table->values)
		return -1;
	while ((change = next_varint(table, &offset))) {
		size += -(change & 1) ^ (change >> 1);
		reach += next_varint(table, &offset) * number_at(table, HEADER_INSTRUCTION_SIZE, 1);
		if (distance < reach)
			return size < INT32_MAX / 2 ? (int32_t)size : -1;
	}
	return -1;
}

bool go_table_rule(const struct go_table *table, uint64_t address, struct unwind_rule *rule)
{
	struct function function;
	uint64_t record = find_record(table, address, &function);
	unsigned int flags = number_at(table, record + table->flags_at, 1);
	int32_t size = record ? frame_size(table, record, address - function.address) : -1;

	if (!record)
		return false;
	if (flags & FLAG_OUTERMOST)
		*rule = (struct unwind_rule){ .kind = UNWIND_OUTERMOST };
	else if (size < 0 || (flags & FLAG_SWITCHES_STACK))
		*rule = (struct unwind_rule){ .kind = UNWIND_UNSUPPORTED };
	else
#ifdef __aarch64__
		*rule = (struct unwind_rule){ .kind = UNWIND_FROM_SP,
					      .cfa_offset = size,
					      .ra_offset = -size };
#else
		*rule = (struct unwind_rule){ .kind = UNWIND_FROM_SP,
					      .cfa_offset = size + 8,
					      .ra_offset = -8 };
#endif
	return true;
}
