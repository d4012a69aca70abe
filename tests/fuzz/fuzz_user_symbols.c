// SPDX-License-Identifier: BSD-2-Clause
/* All that lockstat itself parses of a traced process's files. */
#include <string.h>

#include "fuzz.h"
#include "symbols/user/demangle.h"
#include "symbols/user/go_table.h"
#include "symbols/user/x86_frames.h"

struct code {
	const uint8_t *bytes;
	size_t size;
};

static bool read_code(const void *context, uint64_t address, void *bytes, size_t size)
{
	const struct code *code = context;

	return address < code->size && size <= code->size - address &&
	       memcpy(bytes, code->bytes + address, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	char *text = must(strndup((const char *)bytes, size));
	struct functions functions = {};
	struct function function;
	struct unwind_rule rule;
	struct go_table table;

	if (go_table_init(&table, bytes, size, 0)) {
		for (uint64_t address = table.text; address - table.text < 256; address += 17) {
			go_table_rule(&table, address, &rule);
			if (go_table_function(&table, address, &function) &&
			    strlen(function.name) >= size)
				abort();
		}
	}
	for (uint64_t address = 0; address < 4; address++)
		if (x86_frame_rule(read_code, &(struct code){ bytes, size }, address, address % 2,
				   &rule) &&
		    rule.cfa_offset <= 0)
			abort();
	functions_add_perf_map(&functions, text);
	functions_sort(&functions);
	vec_for_each(each, &functions) {
		if (!functions_find(&functions, each->address))
			abort();
		free(demangle(each->name));
	}
	vec_free(&functions);
	free(text);
	return 0;
}
