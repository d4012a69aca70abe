// SPDX-License-Identifier: BSD-2-Clause
#include "runtimes/hotspot/tables.h"

#include <stdio.h>

#include "base/text.h"

#define MAX_ENTRIES 8192
#define MAX_NAME    160

struct vm_entry {
	uint64_t place; /* an offset, or a static field's address */
	uint16_t size;
};

struct exports {
	struct process_memory *memory;
	const struct program *library;
	uint64_t bias;
	bool lacks_one;
};

static uint64_t exported(struct exports *exports, const char *name)
{
	const struct program *library = exports->library;
	uint64_t address, size;

	if (library->find_variable(library->file, name, &address, &size))
		return memory_word(exports->memory, exports->bias + address);
	exports->lacks_one = true;
	return 0;
}

/* Reads the string that the pointer at @address points to. */
static bool read_name(struct vm_tables *tables, uint64_t address, char name[MAX_NAME])
{
	uint64_t text = memory_word(tables->memory, address);

	return text && memory_string(tables->memory, text, name, MAX_NAME);
}

static void read_types(struct vm_tables *tables, struct exports *exports)
{
	uint64_t entry = exported(exports, "gHotSpotVMTypes");
	uint64_t stride = exported(exports, "gHotSpotVMTypeEntryArrayStride");
	uint64_t name_at = exported(exports, "gHotSpotVMTypeEntryTypeNameOffset");
	uint64_t size_at = exported(exports, "gHotSpotVMTypeEntrySizeOffset");
	char name[MAX_NAME];

	for (int i = 0; i < MAX_ENTRIES && read_name(tables, entry + name_at, name);
	     i++, entry += stride)
		*map_at(&tables->sizes, name, strlen(name)) =
			(void *)memory_word(tables->memory, entry + size_at);
}

/* A pointer's type is not listed, and a field may have no stated type. Those take a word. */
static uint16_t size_of_field(const struct vm_tables *tables, const char *type)
{
	uintptr_t size;

	if (starts_with(type, "const ") || starts_with(type, "volatile "))
		type = strchr(type, ' ') + 1;
	size = (uintptr_t)map_get(&tables->sizes, type, strlen(type));
	return size && size < sizeof(uint64_t) ? size : sizeof(uint64_t);
}

static void read_fields(struct vm_tables *tables, struct exports *exports)
{
	uint64_t entry = exported(exports, "gHotSpotVMStructs");
	uint64_t stride = exported(exports, "gHotSpotVMStructEntryArrayStride");
	uint64_t owner_at = exported(exports, "gHotSpotVMStructEntryTypeNameOffset");
	uint64_t name_at = exported(exports, "gHotSpotVMStructEntryFieldNameOffset");
	uint64_t type_at = exported(exports, "gHotSpotVMStructEntryTypeStringOffset");
	uint64_t offset_at = exported(exports, "gHotSpotVMStructEntryOffsetOffset");
	uint64_t address_at = exported(exports, "gHotSpotVMStructEntryAddressOffset");
	char owner[MAX_NAME], name[MAX_NAME], type[MAX_NAME], key[2 * MAX_NAME + 2];

	for (int i = 0; i < MAX_ENTRIES && read_name(tables, entry + owner_at, owner) &&
			read_name(tables, entry + name_at, name);
	     i++, entry += stride) {
		struct vm_entry *field = arena_alloc(&tables->fields.entries, sizeof(*field));

		field->place = memory_word(tables->memory, entry + address_at);
		if (!field->place)
			field->place = memory_word(tables->memory, entry + offset_at);
		field->size =
			size_of_field(tables, read_name(tables, entry + type_at, type) ? type : "");
		*map_at(&tables->fields, key, sprintf(key, "%s::%s", owner, name)) = field;
	}
}

static void read_flags(struct vm_tables *tables)
{
	const struct managed_field name_at = vm_field(tables, "JVMFlag::_name");
	const struct managed_field value_at = vm_field(tables, "JVMFlag::_addr");
	uint64_t flag = vm_value(tables, "JVMFlag::flags");
	uint64_t nr = at_most(vm_value(tables, "JVMFlag::numFlags"), MAX_ENTRIES);
	uint32_t size = vm_size_of(tables, "JVMFlag");
	char name[MAX_NAME];

	for (; nr && read_name(tables, flag + name_at.offset, name); nr--, flag += size)
		*map_at(&tables->flags, name, strlen(name)) =
			(void *)memory_field(tables->memory, flag, value_at);
}

bool vm_tables_read(struct vm_tables *tables, struct process_memory *memory,
		    const struct program *library, uint64_t bias)
{
	struct exports exports = { .memory = memory, .library = library, .bias = bias };
	uint64_t nr_failures = memory->nr_failures;

	*tables = (struct vm_tables){ .memory = memory };
	read_types(tables, &exports);
	read_fields(tables, &exports);
	read_flags(tables);
	return !exports.lacks_one && !tables->lacks_entry && memory->nr_failures == nr_failures;
}

void vm_tables_free(struct vm_tables *tables)
{
	map_free(&tables->fields);
	map_free(&tables->sizes);
	map_free(&tables->flags);
}

static struct vm_entry find_entry(struct vm_tables *tables, const char *const *names,
				  bool is_required)
{
	for (; *names; names++) {
		const struct vm_entry *entry = map_get(&tables->fields, *names, strlen(*names));

		if (entry)
			return *entry;
	}
	tables->lacks_entry |= is_required;
	return (struct vm_entry){};
}

struct managed_field vm_find_field(struct vm_tables *tables, const char *const *names,
				   bool is_required)
{
	const struct vm_entry entry = find_entry(tables, names, is_required);

	tables->lacks_entry |= entry.place > UINT16_MAX;
	return (struct managed_field){ .offset = entry.place, .size = entry.size };
}

uint64_t vm_find_address(struct vm_tables *tables, const char *const *names)
{
	return find_entry(tables, names, true).place;
}

uint64_t vm_find_value(struct vm_tables *tables, const char *const *names)
{
	const struct vm_entry entry = find_entry(tables, names, true);

	return memory_number(tables->memory, entry.place, entry.size);
}

uint32_t vm_size_of(struct vm_tables *tables, const char *type)
{
	uint32_t size = (uintptr_t)map_get(&tables->sizes, type, strlen(type));

	tables->lacks_entry |= !size;
	return size;
}

bool vm_flag(struct vm_tables *tables, const char *name, bool if_absent)
{
	uintptr_t address = (uintptr_t)map_get(&tables->flags, name, strlen(name));

	return address ? memory_number(tables->memory, address, sizeof(bool)) : if_absent;
}
