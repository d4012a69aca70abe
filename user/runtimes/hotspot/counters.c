// SPDX-License-Identifier: BSD-2-Clause
#include "runtimes/hotspot/counters.h"

#include <string.h>

#define MAX_COUNTERS	 4096
#define MAX_COUNTER_NAME 128

static uint64_t read_member(struct vm_tables *tables, uint64_t base, const char *name)
{
	return memory_field(tables->memory, base, vm_optional_field(tables, name));
}

uint64_t vm_find_counter(struct vm_tables *tables, const char *name)
{
	uint64_t start = vm_value(tables, "PerfMemory::_prologue");
	uint64_t entry = start + read_member(tables, start, "PerfDataPrologue::entry_offset");
	uint64_t nr = read_member(tables, start, "PerfDataPrologue::num_entries");
	char found[MAX_COUNTER_NAME];

	for (nr = at_most(nr, MAX_COUNTERS); nr; nr--) {
		uint64_t text = entry + read_member(tables, entry, "PerfDataEntry::name_offset");

		if (memory_string(tables->memory, text, found, sizeof(found)) &&
		    !strcmp(found, name))
			return entry + read_member(tables, entry, "PerfDataEntry::data_offset");
		entry += read_member(tables, entry, "PerfDataEntry::entry_length");
	}
	return 0;
}
