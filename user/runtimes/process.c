// SPDX-License-Identifier: BSD-2-Clause
#include "runtimes/process.h"

#include <string.h>
#include <sys/param.h>

static size_t piece_at(uint64_t address, size_t size)
{
	return MIN(MIN(size, MAX_MEMORY_READ), MEMORY_PAGE - address % MEMORY_PAGE);
}

bool memory_read(struct process_memory *memory, uint64_t address, void *buffer, size_t size)
{
	for (size_t done = 0, piece; done < size; done += piece) {
		piece = piece_at(address + done, size - done);
		if (address < MEMORY_PAGE ||
		    !memory->read(memory->context, address + done, (char *)buffer + done, piece)) {
			memory->nr_failures++;
			return false;
		}
	}
	return true;
}

uint64_t memory_number(struct process_memory *memory, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return size <= sizeof(number) && memory_read(memory, address, &number, size) ? number : 0;
}

uint64_t memory_word(struct process_memory *memory, uint64_t address)
{
	return memory_number(memory, address, sizeof(uint64_t));
}

uint64_t memory_field(struct process_memory *memory, uint64_t base, struct managed_field field)
{
	return memory_number(memory, base ? base + field.offset : 0, field.size);
}

bool memory_string(struct process_memory *memory, uint64_t address, char *text, size_t size)
{
	for (size_t done = 0, piece; done < size; done += piece) {
		piece = piece_at(address + done, size - done);
		if (!memory_read(memory, address + done, text + done, piece))
			return false;
		if (memchr(text + done, '\0', piece))
			return true;
	}
	return false;
}

static __u64 read_number(void *memory, __u64 address, __u32 size)
{
	return memory_number(memory, address, size);
}

struct managed_view process_view(struct process_memory *memory, const struct managed_layout *layout)
{
	return (struct managed_view){ .layout = layout, .read = read_number, .context = memory };
}
