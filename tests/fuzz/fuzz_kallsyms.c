// SPDX-License-Identifier: BSD-2-Clause
#include "fuzz.h"
#include "symbols/kernel/kallsyms.h"
#include "symbols/kernel/symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct symtab table = {};
	struct profile *profile;
	struct symbols *symbols;
	__u64 addresses[16];
	uint32_t nr = 0;

	if (kallsyms_read(&table, path_of(bytes, size))) {
		symtab_free(&table);
		return 0;
	}
	symtab_relocate(&table, size % 2 * KASLR_ALIGNMENT);
	vec_for_each(symbol, &table.symbols)
		if (nr < ARRAY_SIZE(addresses))
			addresses[nr++] = symbol->address + 1;
	symbols = symbols_of(&table);
	profile = profile_new(STACK_KEYS);
	symbols_name_stack(symbols, profile, addresses, nr,
			   &(struct stack_shape){ .max_frames = 8, .of_release = size % 3 });
	for (uint32_t i = 0; i < nr; i++)
		symbols_find_data(symbols, addresses[i]);
	profile_free(profile);
	symbols_free(symbols);
	return 0;
}
