/* SPDX-License-Identifier: BSD-2-Clause */
/* What the code at an address does, by its instructions. Only x86-64's are decoded. */
#pragma once

#include "symbols/user/elf_file.h"

enum loop_kind {
	LOOP_UNKNOWN,
	LOOP_OF_WORK,	     /* or no small loop at all */
	LOOP_POLLS,	     /* it has a spin hint, or only reads one place over and over */
	LOOP_TESTS_AND_SETS, /* it ends once it has atomically changed a word from 0 to 1 */
	LOOP_MAY_LOCK, /* the address follows an atomic instruction that could be a try for a lock */
};

enum loop_kind elf_file_loop_at(struct elf_file *file, uint64_t address);

/* Whether the function that is at @address may go on to call the one named @callee, before it returns. */
bool elf_file_leads_to_call(struct elf_file *file, uint64_t address, const char *callee);
