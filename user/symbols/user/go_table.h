/* SPDX-License-Identifier: BSD-2-Clause */
/* The table of functions that Go 1.18 and later leave in a program, even a stripped one. */
#pragma once

#include "bpf/abi/user_stacks.h"
#include "symbols/user/functions.h"

/* The offset of the code's start address in the table's header, and in runtime.moduledata. */
#define GO_HEADER_TEXT 24
#define GO_MODULE_TEXT 176

/* Points into the section, which is untrusted. */
struct go_table {
	const unsigned char *bytes;
	size_t size;
	uint64_t text, nr_functions;
	uint64_t names, values, functions; /* offsets in @bytes */
	unsigned int flags_at;		   /* in a function's record */
};

/* @text is the address at which the code begins. */
bool go_table_init(struct go_table *table, const void *bytes, size_t size, uint64_t text);

bool go_table_function(const struct go_table *table, uint64_t address, struct function *function);
bool go_table_rule(const struct go_table *table, uint64_t address, struct unwind_rule *rule);
